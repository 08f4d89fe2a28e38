/* SPDX-License-Identifier: BSD-3-Clause */
/* Every option, once. A row gives a flag, a key of the configuration file, and lines of --help. */
#pragma once

#include "base/error.h"

struct options;
struct setting;

/* Of several, the last in this list is done. */
enum action {
	ACTION_RUN,
	ACTION_CHECK,
	ACTION_VERSION,
	ACTION_HELP,
};

enum option_trait {
	OPTION_STARTS_DEVICE = 1 << 0,
	OPTION_OF_DEVICE = 1 << 1, /* belongs to the device that was started last */
	OPTION_REPEATS = 1 << 2,
	OPTION_FLAG_ONLY = 1 << 3,
};

struct option_row {
	const char *name;
	const char *argument; /* as --help names it; NULL where the bare name means "yes" */
	/* Returns 0 or a negative errno. NULL for a flag that only chooses an `action`. */
	int (*apply)(struct options *options, const struct setting *setting, struct error *error);
	unsigned int traits;
	enum action action;
	const char *heading; /* in --help, for the rows from this one on */
	const char *help;
};

/* Ends with a row that has no name. */
extern const struct option_row option_table[];
