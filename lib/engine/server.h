/* SPDX-License-Identifier: BSD-3-Clause */
/* Which function serves each control request. */
#pragma once

#include "control/client.h"

void requests_serve(struct request *req);
