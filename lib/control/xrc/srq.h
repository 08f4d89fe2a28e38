/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC SRQs: a client's own, but any target QP of the domain reaches one by its number. */
#pragma once

#include "control/client.h"

void xrc_srq_cmd_create(struct request *req);
