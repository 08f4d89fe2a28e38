/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists of settings, and finding an option by the name that a user typed. */
#pragma once

#include "engine/option_table.h"

#define SETTINGS_MAX 512

struct settings {
	unsigned int count;
	struct setting list[SETTINGS_MAX];
};

int settings_add(struct settings *settings, const struct setting *setting, struct error *error);

/* Letter case does not matter, and '_' stands for '-'. Returns NULL if there is none. */
const struct option_row *option_find(const char *name, size_t len);

/* The option that the fewest edits make of `name`, among those with no trait in `excluded`. */
const struct option_row *option_nearest(const char *name, size_t len, unsigned int excluded);
