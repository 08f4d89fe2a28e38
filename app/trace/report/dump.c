/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/report/dump.h"

#define INDENT 2

struct dumper {
	json_dump_callback_t write;
	void *out;
	bool is_indented;
	size_t depth;
	bool is_first; /* in its object or array */
	bool has_failed;
};

static void emit(struct dumper *dumper, const char *text, size_t len)
{
	dumper->has_failed = dumper->has_failed || dumper->write(text, len, dumper->out) != 0;
}

static void new_line(struct dumper *dumper)
{
	if (dumper->is_indented)
		emit(dumper, "\n    ", 1 + INDENT * dumper->depth);
}

/* jansson writes each line break by itself. */
static int emit_deeper(const char *text, size_t len, void *cookie)
{
	struct dumper *dumper = cookie;

	if (len == 1 && *text == '\n')
		new_line(dumper);
	else
		emit(dumper, text, len);
	return -dumper->has_failed;
}

static void emit_value(struct dumper *dumper, const json_t *value)
{
	const size_t flags = dumper->is_indented ? JSON_INDENT(INDENT) : JSON_COMPACT;

	if (json_dump_callback(value, emit_deeper, dumper,
			       flags | JSON_ENCODE_ANY | REPORT_JSON_FLAGS))
		dumper->has_failed = true;
}

static void begin(struct dumper *dumper, const char *bracket)
{
	emit(dumper, bracket, 1);
	dumper->depth++;
	dumper->is_first = true;
}

static void separate(struct dumper *dumper)
{
	if (!dumper->is_first)
		emit(dumper, ",", 1);
	dumper->is_first = false;
	new_line(dumper);
}

static void end(struct dumper *dumper, const char *bracket)
{
	dumper->depth--;
	if (!dumper->is_first)
		new_line(dumper);
	dumper->is_first = false;
	emit(dumper, bracket, 1);
}

static void emit_element(const json_t *element, void *dumper)
{
	separate(dumper);
	emit_value(dumper, element);
}

bool report_dump(const struct analysis *analysis, json_t *report, bool is_indented,
		 json_dump_callback_t write, void *out)
{
	struct dumper dumper = {.write = write, .out = out, .is_indented = is_indented};
	const json_t *value;
	const char *name;

	begin(&dumper, "{");
	json_object_foreach(report, name, value) {
		const bool is_connections = strcmp(name, "connections") == 0;
		const struct phrase label = phrase("\"%s\":%s", name, is_indented ? " " : "");

		separate(&dumper);
		emit(&dumper, label.text, strlen(label.text));
		if (!is_connections && strcmp(name, "cm_exchanges") != 0) {
			emit_value(&dumper, value);
			continue;
		}
		begin(&dumper, "[");
		if (!(is_connections ? report_connections
				     : report_exchanges)(analysis, emit_element, &dumper))
			return false;
		end(&dumper, "]");
	}
	end(&dumper, "}");
	return !dumper.has_failed;
}
