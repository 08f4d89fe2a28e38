/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/words/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
	const char *name;
	const char *severity;
} kinds[] = {
#define X(name, severity) {#name, #severity},
	FINDING_KINDS(X)
#undef X
};

const char *finding_name(enum finding_kind kind)
{
	return kinds[kind].name;
}

const char *finding_severity(enum finding_kind kind)
{
	return kinds[kind].severity;
}

struct finding *findings_add(struct findings *findings, enum finding_kind kind,
			     struct finding_scope *scope, uint64_t frame, const char *format, ...)
{
	struct finding *finding = &findings->list[findings->count];
	va_list arguments;

	if (findings->listed[kind] == FINDINGS_PER_KIND ||
	    (scope && scope->listed[kind] == FINDINGS_PER_FLOW_AND_KIND)) {
		findings->omitted[kind]++;
		return NULL;
	}
	findings->count++;
	findings->listed[kind]++;
	if (scope)
		scope->listed[kind]++;

	*finding = (struct finding){.kind = kind, .frame = frame, .scope = scope};
	va_start(arguments, format);
	vsnprintf(finding->text, sizeof(finding->text), format, arguments);
	va_end(arguments);
	return finding;
}

void finding_locate(struct finding *finding, unsigned int seen, unsigned int usual,
		    const struct ip_addr *src, const struct ip_addr *dst)
{
	struct phrase where;
	size_t len;

	if (!finding || (seen < 2 && usual < 2))
		return;
	if (!seen) {
		finding->side = "before";
		where = phrase(
			"No capture point saw it, so the fault is before them, on the side of %s",
			phrase_host(src).text);
	} else if (seen < usual) {
		finding->side = "between";
		where = phrase("Only %u of %u capture points saw it, so the fault is between them",
			       seen, usual);
	} else {
		finding->side = "after";
		where = phrase(
			"Every capture point saw it, so the fault is after them, on the side of %s",
			phrase_host(dst).text);
	}
	len = strlen(finding->text);
	snprintf(finding->text + len, sizeof(finding->text) - len, ". %s", where.text);
}

static int compare(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (a->frame != b->frame)
		return a->frame < b->frame ? -1 : 1;
	return (int)a->kind - (int)b->kind;
}

void findings_sort(struct findings *findings)
{
	qsort(findings->list, findings->count, sizeof(findings->list[0]), compare);
}

struct phrase phrase_frames(const struct tally *tally)
{
	if (tally->count == 1)
		return phrase("frame %" PRIu64, tally->first_frame);
	return phrase("%" PRIu64 " frames, starting with frame %" PRIu64, tally->count,
		      tally->first_frame);
}
