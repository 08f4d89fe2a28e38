/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps DPDK's messages from the user, and remembers the one that explains a failure. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define SEE_DPDK_LOG "add `-- --log-level=debug` for DPDK's own account"

/* Before DPDK starts. With `verbose` every message still goes to standard error. */
int eal_log_capture(bool verbose);

/* Call this before an operation that may fail. */
void eal_log_clear(void);

/* The first error since eal_log_clear(), or else the text of the errno `code`. */
const char *eal_log_cause(int code);

/* Says that "DPDK could not `action`", and why. Returns a negative errno. */
int eal_error(struct error *error, int result, const char *action);
