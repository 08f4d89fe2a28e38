/* SPDX-License-Identifier: BSD-3-Clause */
#include "table.h"

#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

static void copy_harmless(char *text, const char *from)
{
	snprintf(text, CELL_MAX, "%s", from);
	text_clean_name(text);
}

static void format_rate(char *text, double rate)
{
	static const char *const prefixes[] = {"", "k", "M", "G", "T"};
	size_t step = 0;

	for (; rate >= 999.5 && prefixes[step][0] != 'T'; step++)
		rate /= 1000;
	snprintf(text, CELL_MAX, "%.3g%s", rate, prefixes[step]);
}

static void format_time(char *text, time_t time)
{
	struct tm local;

	if (localtime_r(&time, &local))
		strftime(text, CELL_MAX, "%b %e %T", &local);
}

const char *table_cell(const json_t *row, const char *member, enum cell_kind kind,
		       char text[CELL_MAX])
{
	const json_t *value = json_object_get(row, member);

	copy_harmless(text, json_is_string(value) ? json_string_value(value) : "-");
	if (!json_is_number(value))
		return text;
	if (kind == CELL_RATE)
		format_rate(text, json_number_value(value));
	else if (kind == CELL_DURATION)
		snprintf(text, CELL_MAX, "%.1fs", json_number_value(value) / 1e9);
	else if (kind == CELL_TIME)
		format_time(text, (time_t)json_integer_value(value));
	else
		snprintf(text, CELL_MAX, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	return text;
}

/* 0 for a column with nothing to show. */
static int measure(const struct column *column, const json_t *rows, size_t count)
{
	size_t width = strlen(column->heading);
	char text[CELL_MAX];
	bool empty = true;

	for (size_t i = 0; i < count; i++) {
		const json_t *row = json_array_get(rows, i);
		const json_t *value = json_object_get(row, column->member);
		const size_t len = text_width(table_cell(row, column->member, column->kind, text));

		empty &= !value || json_is_null(value);
		width = len > width ? len : width;
	}
	return empty ? 0 : (int)width;
}

/* With no `row`, prints the headings. Padding waits for the next cell, so no line ends in it. */
static void print_row(FILE *out, const struct column *columns, const int *widths, const json_t *row)
{
	char buffer[CELL_MAX];
	int owed = 0;

	for (size_t i = 0; i < COLUMNS_MAX && columns[i].heading; i++) {
		const struct column *column = &columns[i];
		const char *text = row ? table_cell(row, column->member, column->kind, buffer)
				       : column->heading;
		const int padding = widths[i] - (int)text_width(text);
		const bool left = column->kind == CELL_TEXT || column->kind == CELL_TIME;

		if (!widths[i])
			continue;
		fprintf(out, "%*s%s", owed + 2 + (left ? 0 : padding), "", text);
		owed = left ? padding : 0;
	}
	fputc('\n', out);
}

void table_print(FILE *out, const struct table *table, const json_t *rows, size_t limit)
{
	const size_t count = json_array_size(rows) < limit ? json_array_size(rows) : limit;
	int widths[COLUMNS_MAX] = {0};

	if (!count)
		return;
	for (size_t i = 0; i < COLUMNS_MAX && table->columns[i].heading; i++)
		widths[i] = measure(&table->columns[i], rows, count);
	fputc('\n', out);
	if (table->title)
		fprintf(out, "%s\n", table->title);
	print_row(out, table->columns, widths, NULL);
	for (size_t i = 0; i < count; i++)
		print_row(out, table->columns, widths, json_array_get(rows, i));
}
