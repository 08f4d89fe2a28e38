/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps DPDK's messages from the user, and remembers the one that explains a failure. */
#pragma once

#include <stdbool.h>

/* Before DPDK starts. With `verbose` every message still goes to standard error. */
int eal_log_capture(bool verbose, bool owns_stdio);

/*
 * Between these, what EAL and the drivers' libraries print past the log is captured too, if the
 * process's stdout and stderr are ours to swap.
 */
void eal_log_mute(void);
void eal_log_unmute(void);

/* The first error since eal_log_mute(), or else the text of the errno `code`. */
const char *eal_log_cause(int code);
