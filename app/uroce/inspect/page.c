/* SPDX-License-Identifier: BSD-3-Clause */
/* The page is page.html, whose script draws the JSON that is put into it here. */
#include "inspect.h"
#include "inspect_page_text.h"

/* With no "<" in it, nothing in the JSON can end the script element that holds it. */
static int write_escaped(const char *json, size_t len, void *out)
{
	for (size_t i = 0; i < len; i++) {
		if (json[i] == '<')
			fputs("\\u003c", out);
		else
			fputc(json[i], out);
	}
	return ferror(out) ? -1 : 0;
}

bool inspect_write_page(FILE *out, const struct analysis *analysis, json_t *report,
			const json_t *plots)
{
	return fputs(PAGE_BEFORE_DATA "{\"report\":", out) >= 0 &&
	       report_dump(analysis, report, false, write_escaped, out) &&
	       fputs(",\"plots\":", out) >= 0 &&
	       json_dump_callback(plots, write_escaped, out, JSON_COMPACT | REPORT_JSON_FLAGS) ==
		       0 &&
	       fputs("}" PAGE_AFTER_DATA, out) >= 0 && fflush(out) == 0;
}
