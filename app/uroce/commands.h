/* SPDX-License-Identifier: BSD-3-Clause */
/* The subcommands. Each takes its own name as argv[0], and returns an exit status. */
#pragma once

#include "cli/cli.h"

int bench_main(int argc, char **argv);
int capture_main(int argc, char **argv);
int impair_main(int argc, char **argv);
int inspect_main(int argc, char **argv);
int run_main(int argc, char **argv);
int status_main(int argc, char **argv);
int top_main(int argc, char **argv);

/* If no daemon runs by itself, sets UROCE_SOCKET to the one that plain runs share, if any. */
void run_default_to_shared_loop(void);
