/* SPDX-License-Identifier: BSD-3-Clause */
/* Every option, once. A row gives a flag, a key of the configuration file, and lines of --help. */
#pragma once

#include "control/control.h"

/* If flags ask for several, the one that is latest in this list wins. */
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
	OPTION_PATH = 1 << 4,	/* its value is a path, or is one after "memif:" */
	OPTION_SPACED = 1 << 5, /* in a file, its value may have spaces without quotes */
};

/* An option with a value, from a flag or from a line of the configuration file. */
struct setting {
	const struct option_row *option;
	const char *value;
	unsigned int line; /* 0 for a flag */
};

struct option_row {
	const char *name;
	const char *argument; /* as --help names it; NULL where the bare name means "yes" */
	/* Returns 0 or a negative errno. NULL if the option is OPTION_FLAG_ONLY. */
	int (*apply)(struct engine_config *config, const struct setting *setting,
		     struct error *error);
	unsigned int traits;
	size_t offset;	  /* in struct engine_config, for an `apply` that several rows share */
	unsigned int max; /* of a count */
	enum action action;
	const char *heading; /* in --help, for the rows from this one on */
	const char *help;
};

/* Ends with a row that has no name. */
extern const struct option_row option_table[];
