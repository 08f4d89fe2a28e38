/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/setting.h"

#include <errno.h>
#include <rte_common.h>
#include <string.h>

#define TYPED_MAX 64U

int settings_add(struct settings *settings, const struct setting *setting, struct error *error)
{
	if (settings->count == SETTINGS_MAX)
		return error_set(error, E2BIG, "there are more than %d settings", SETTINGS_MAX);
	settings->list[settings->count++] = *setting;
	return 0;
}

/* Not tolower(), which follows the locale of a program that embeds the engine. */
static int fold(char c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A' + 'a';
	return c == '_' ? '-' : c;
}

/* Levenshtein's distance, a row at a time. Only the start of a long word counts. */
static size_t edits_between(const char *typed, size_t len, const char *name)
{
	size_t row[TYPED_MAX + 1];

	len = RTE_MIN(len, TYPED_MAX);
	for (size_t i = 0; i <= len; i++)
		row[i] = i;
	for (; *name; name++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= len; i++) {
			const size_t replaced = diagonal + (fold(typed[i - 1]) != *name);
			const size_t skipped = RTE_MIN(row[i], row[i - 1]) + 1;

			diagonal = row[i];
			row[i] = RTE_MIN(replaced, skipped);
		}
	}
	return row[len];
}

const struct option_row *option_nearest(const char *name, size_t len, unsigned int excluded)
{
	const struct option_row *nearest = option_table;
	size_t fewest = SIZE_MAX;

	for (const struct option_row *option = option_table; option->name; option++) {
		const size_t edits = edits_between(name, len, option->name);

		if (edits < fewest && !(option->traits & excluded)) {
			fewest = edits;
			nearest = option;
		}
	}
	return nearest;
}

const struct option_row *option_find(const char *name, size_t len)
{
	const struct option_row *nearest = option_nearest(name, len, 0);

	return edits_between(name, len, nearest->name) == 0 ? nearest : NULL;
}
