/* SPDX-License-Identifier: BSD-3-Clause */
/* The /uroce commands of DPDK's telemetry socket. */
#pragma once

#include "base/error.h"

struct control;

/* Does nothing unless configured. Returns 0 or -ENOMEM; call telemetry_close() either way. */
int telemetry_open(struct control *control, struct error *error);
void telemetry_close(void);
