/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints an array of JSON objects as a table, for people. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#define CELL_MAX 512
#define COLUMNS_MAX 24

enum cell_kind {
	CELL_TEXT,
	CELL_NUMBER,
	CELL_RATE,     /* 1.23k, 45.6M */
	CELL_DURATION, /* of nanoseconds */
	CELL_TIME,     /* of seconds since 1970 */
};

struct column {
	const char *heading;
	const char *member;
	enum cell_kind kind;
};

struct table {
	const char *title;		    /* or NULL */
	struct column columns[COLUMNS_MAX]; /* up to the first with no heading */
};

/* Prints the first `limit` rows. A column that is null in them all is left out. */
void table_print(FILE *out, const struct table *table, const json_t *rows, size_t limit);

/* The member as text that can't steer a terminal, or "-". Returns `text`. */
const char *table_cell(const json_t *row, const char *member, enum cell_kind kind,
		       char text[CELL_MAX]);
