/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps DPDK's messages from the user, and remembers the one that explains a failure. */
#pragma once

#include <stdbool.h>

/* Before DPDK starts. With `verbose` every message still goes to standard error. */
int eal_log_capture(bool verbose);

/* Before something that may fail. */
void eal_log_clear(void);

/* The first error since eal_log_clear(), or else the text of the errno `code`. */
const char *eal_log_cause(int code);
