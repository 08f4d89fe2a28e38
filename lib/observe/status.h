/* SPDX-License-Identifier: BSD-3-Clause */
/* The daemon's state, for `uroce status` and `uroce top`. */
#pragma once

#include "control/client.h"

void status_cmd_get(struct request *req);
