/* SPDX-License-Identifier: BSD-3-Clause */
/* An option with a value, from a flag or from a line of the configuration file. */
#pragma once

#include <stddef.h>

#include "engine/option_table.h"

#define SETTINGS_MAX 512

struct setting {
	const struct option_row *option;
	const char *value;
	unsigned int line; /* 0 for a flag */
};

struct settings {
	unsigned int count;
	struct setting list[SETTINGS_MAX];
};

int settings_add(struct settings *settings, const struct setting *setting, struct error *error);

/* Letter case does not matter, and '_' stands for '-'. Returns NULL if there is none. */
const struct option_row *option_find(const char *name, size_t len);

/* The option that the fewest edits make of `name`, among those with no trait in `excluded`. */
const struct option_row *option_nearest(const char *name, size_t len, unsigned int excluded);
