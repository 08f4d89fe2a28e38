/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds uroce's other files relative to this program, in a build tree or under a prefix. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Sets the environment so that programs load our libraries. Reports a failure. */
bool dropins_enable(void);

/* Takes them out again: DPDK's own drivers for RDMA hardware would bind to them. */
void dropins_disable(void);

/* Finds the engine that programs load. Reports a failure. */
bool dropins_find_engine(char path[PATH_MAX]);

/* Finds uroced, or else gives its bare name for a search of PATH. */
void dropins_find_daemon(char path[PATH_MAX]);

/* Executes the program behind a command that needs DPDK. Returns only after reporting a failure. */
void dropins_become_helper(const char *command, char **argv);
