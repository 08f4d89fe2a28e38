/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line of `uroce run`. */
#pragma once

#include <stdbool.h>

struct run_options {
	bool help;
	bool in_process;
	bool requires_rdma;
	const char *socket; /* or NULL */
	char **daemon;	    /* uroced's options, which end in NULL */
	char **program;
};

/*
 * Options that are not ours are for uroced, and are gathered at the front of `argv`. Returns 0, or
 * a status to exit with after the cause has been reported.
 */
int options_read(char **argv, struct run_options *options);

/* The value of the option at `word` if that is `flag`, and otherwise NULL. */
const char *option_value(char *const *word, const char *flag);
