/* SPDX-License-Identifier: BSD-3-Clause */
/* The HTTP server for /metrics, on the control thread. */
#pragma once

#include "base/error.h"

struct control;
struct metrics;

/* IPV4:PORT or [IPV6]:PORT. This and the next return 0 or a negative errno. */
int metrics_check_address(const char *address, struct error *error);

/* Does nothing without a `metrics_address`. Call metrics_close() either way. */
int metrics_open(struct control *control, struct metrics **metrics, struct error *error);
void metrics_close(struct metrics *metrics);
