/* SPDX-License-Identifier: BSD-3-Clause */
/* The daemon's state as JSON, for `uroce status`. */
#pragma once

#include "engine/client.h"

void status_serve(struct call *call);
