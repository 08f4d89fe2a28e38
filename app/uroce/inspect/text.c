/* SPDX-License-Identifier: BSD-3-Clause */
#include <math.h>

#include "cli/cli.h"
#include "inspect.h"
#include "trace/words/phrase.h"

#define TIMELINE_LINES_MAX 20

static uint64_t number(const json_t *object, const char *member)
{
	return (uint64_t)member_number(object, member);
}

static struct phrase microseconds(const json_t *object, const char *member)
{
	const double us = member_real(object, member);

	return phrase("%s%s", us < 0 ? "-" : "", phrase_duration((uint64_t)(fabs(us) * 1e3)).text);
}

static struct phrase seconds(const json_t *object, const char *member)
{
	return phrase_duration((uint64_t)(member_real(object, member) * 1e9));
}

static struct phrase delays(const json_t *delay)
{
	return phrase("%s on average, from %s to %s", microseconds(delay, "mean").text,
		      microseconds(delay, "min").text, microseconds(delay, "max").text);
}

/* Prints the member's value between two texts, unless it is 0 or null. */
static void print_if_any(const char *before, const json_t *object, const char *member,
			 const char *after)
{
	if (number(object, member))
		printf("%s%" PRIu64 "%s", before, number(object, member), after);
}

/* Prints "2 REP, 1 RTU" from the members that are not 0. */
static void print_counts(json_t *counts)
{
	const char *name, *separator = "";
	const json_t *count;

	json_object_foreach(counts, name, count) {
		if (json_integer_value(count)) {
			printf("%s%" JSON_INTEGER_FORMAT " %s", separator,
			       json_integer_value(count), name);
			separator = ", ";
		}
	}
	fputs(*separator ? "" : "none", stdout);
}

static void print_counts_if_any(const char *title, const json_t *report, const char *member)
{
	if (json_object_size(json_object_get(report, member))) {
		fputs(title, stdout);
		print_counts(json_object_get(report, member));
		putchar('\n');
	}
}

static void print_summary(const json_t *report)
{
	printf("%s in %s: %" PRIu64 " RoCEv2", phrase_count(number(report, "frames"), "frame").text,
	       seconds(report, "seconds").text, number(report, "roce_v2_frames"));
	print_if_any(" (", report, "cut_frames", " cut short)");
	print_if_any(", ", report, "roce_v1_frames", " RoCEv1");
	print_if_any(", ", report, "malformed_frames", " malformed");
	print_if_any(", ", report, "other_frames", " other");
	if (number(report, "roce_v2_packets") != number(report, "roce_v2_frames"))
		print_if_any("; they hold ", report, "roce_v2_packets", " RoCEv2 packets");
	printf("\nICRC: %" PRIu64 " good, %" PRIu64 " bad\n", number(report, "good_icrc"),
	       number(report, "bad_icrc"));
	print_counts_if_any("Wrapped: ", report, "encapsulations");
	print_counts_if_any("Other traffic: ", report, "other_traffic");
}

static struct phrase rate(double bits_per_second)
{
	static const char *const prefixes[] = {"", "k", "M", "G", "T"};
	size_t step = 0;

	for (; bits_per_second >= 999.5 && step < 4; step++)
		bits_per_second /= 1000;
	return phrase("%.3g %sbit/s", bits_per_second, prefixes[step]);
}

static void print_operations(json_t *operations)
{
	const json_t *operation;
	const char *name;

	json_object_foreach(operations, name, operation) {
		if (number(operation, "messages") || number(operation, "bytes"))
			printf("    %-17s%s, %s\n", name,
			       phrase_count(number(operation, "messages"), "message").text,
			       phrase_count(number(operation, "bytes"), "byte").text);
	}
}

static void print_srqs(const json_t *srqns)
{
	const json_t *srqn;
	size_t i;

	json_array_foreach(srqns, i, srqn)
		printf("%s0x%llx%s", i ? ", " : "    to SRQ           ", json_integer_value(srqn),
		       i + 1 == json_array_size(srqns) ? "\n" : "");
}

static void print_direction(const json_t *direction, bool is_reliable)
{
	const json_t *delay = json_object_get(direction, "ack_delay_us");

	printf("  Requests from %s: %s", member_text(direction, "requester"),
	       phrase_count(number(direction, "packets"), "packet").text);
	print_if_any(", ", direction, "missing_packets", " missing from the capture");
	putchar('\n');
	print_operations(json_object_get(direction, "operations"));
	print_srqs(json_object_get(direction, "xrc_srqns"));
	if (member_real(direction, "goodput_bps") > 0)
		printf("    goodput          %s\n",
		       rate(member_real(direction, "goodput_bps")).text);
	if (!is_reliable)
		return;
	if (json_is_object(delay))
		printf("    ACK delay        %s\n", delays(delay).text);
	printf("    retransmissions  %" PRIu64 "\n    NAKs             ",
	       number(direction, "retransmissions"));
	print_counts(json_object_get(direction, "naks"));
	putchar('\n');
	if (number(direction, "rnr_wait_us"))
		printf("    RNR waits        %s in all\n",
		       microseconds(direction, "rnr_wait_us").text);
}

static struct phrase name_end(const json_t *end)
{
	if (json_is_null(json_object_get(end, "qpn")))
		return phrase("%s", member_text(end, "address"));
	return phrase("%s QP 0x%" PRIx64, member_text(end, "address"), number(end, "qpn"));
}

static void print_connection(const json_t *connection, void *unused)
{
	const json_t *ends = json_object_get(connection, "ends"), *each;
	const char *type = member_text(connection, "type");
	size_t i;

	(void)unused;
	printf("\nConnection %" PRIu64 ": %s and %s%s%s", number(connection, "id"),
	       name_end(json_array_get(ends, 0)).text, name_end(json_array_get(ends, 1)).text,
	       type ? ", " : "", type ? type : "");
	print_if_any(", MTU ", connection, "mtu", "");
	print_if_any(", VLAN ", connection, "vlan", "");
	putchar('\n');
	json_array_foreach(json_object_get(connection, "directions"), i, each)
		print_direction(each, type && strstr(type, "RC"));
	json_array_foreach(ends, i, each) {
		if (number(each, "ce_marks") || number(each, "cnps"))
			printf("  From %s: %s, %s\n", member_text(each, "address"),
			       phrase_count(number(each, "ce_marks"), "CE mark").text,
			       phrase_count(number(each, "cnps"), "CNP").text);
	}
}

static void print_exchange(const json_t *exchange, void *printed)
{
	printf("%s  frame %" PRIu64 ": %s to %s", (*(size_t *)printed)++ ? "" : "\nCM exchanges\n",
	       number(exchange, "frame"), member_text(exchange, "client"),
	       member_text(exchange, "server"));
	print_if_any(" port ", exchange, "port", "");
	print_if_any(", connection ", exchange, "connection", "");
	printf(": %s (", member_text(exchange, "outcome"));
	print_counts(json_object_get(exchange, "messages"));
	puts(")");
}

static void print_paths(const json_t *paths)
{
	const json_t *path;
	size_t i;

	json_array_foreach(paths, i, path) {
		printf("%s  %s to %s: %s",
		       i ? ""
			 : "\nPath delay between the capture points (one way, with any clock offset)\n",
		       member_text(path, "from"), member_text(path, "to"),
		       delays(json_object_get(path, "delay_us")).text);
		if (json_is_real(json_object_get(path, "round_trip_us")))
			printf("; round trip %s", microseconds(path, "round_trip_us").text);
		putchar('\n');
	}
}

static struct phrase name_pauser(const json_t *pauser)
{
	const char *address = member_text(pauser, "address"), *mac = member_text(pauser, "mac");

	return phrase("%s paused %s", address ? phrase("%s (%s)", address, mac).text : mac,
		      json_is_null(json_object_get(pauser, "priority"))
			      ? "its whole link"
			      : phrase("priority %" PRIu64, number(pauser, "priority")).text);
}

static void print_pauses(const json_t *pauses)
{
	const json_t *pauser;
	size_t i;

	json_array_foreach(pauses, i, pauser) {
		printf("%s  %s: %s, for %s in all and %s at most",
		       i ? "" : "\nPFC and pause frames\n", name_pauser(pauser).text,
		       phrase_count(number(pauser, "pauses"), "time").text,
		       microseconds(pauser, "paused_us").text,
		       microseconds(pauser, "longest_us").text);
		if (number(pauser, "expired"))
			printf("; %" PRIu64 " ran out, timed as at %s", number(pauser, "expired"),
			       rate(member_real(pauser, "link_bps")).text);
		putchar('\n');
	}
}

static struct phrase name_event(const json_t *event)
{
	const char *kind = member_text(event, "kind");
	const uint64_t count = number(event, "count");

	if (strcmp(kind, "pause") == 0)
		return phrase("%s%s", name_pauser(event).text,
			      count > 1 ? phrase(", %" PRIu64 " times", count).text : "");
	if (strcmp(kind, "cnp") == 0)
		return phrase_count(count, "CNP");
	return phrase_count(count, strcmp(kind, "stall") == 0 ? "stall" : "CE mark");
}

static void print_timeline(const json_t *timeline)
{
	const json_t *event;
	size_t i;

	puts("\nTimeline");
	json_array_foreach(timeline, i, event) {
		if (i == TIMELINE_LINES_MAX) {
			printf("  %zu more are in --json and --html.\n",
			       json_array_size(timeline) - i);
			break;
		}
		printf("  %.6f s, frame %" PRIu64 ": %s", member_real(event, "start"),
		       number(event, "frame"), name_event(event).text);
		if (member_real(event, "seconds") > 0)
			printf(" %s %s", number(event, "count") > 1 ? "within" : "for",
			       seconds(event, "seconds").text);
		putchar('\n');
	}
}

static void print_findings(const json_t *report, const char *contents)
{
	const json_t *findings = json_object_get(report, "findings"), *finding;
	json_t *omitted = json_object_get(report, "findings_omitted");
	size_t i;

	if (!number(report, "roce_v2_frames"))
		printf("\nThe capture holds no RoCEv2 traffic%s%s.\n", *contents ? ", but " : "",
		       contents);
	if (json_array_size(findings))
		puts("\nFindings");
	else if (number(report, "roce_v2_frames"))
		puts("\nNo findings.");
	json_array_foreach(findings, i, finding) {
		printf("  %s", member_text(finding, "severity"));
		print_if_any(", connection ", finding, "connection", "");
		printf(": %s.\n", member_text(finding, "text"));
	}
	if (json_object_size(omitted)) {
		fputs("  More of the same, not listed: ", stdout);
		print_counts(omitted);
		puts(".");
	}
}

bool inspect_print_text(const struct analysis *analysis, const json_t *report)
{
	const json_t *pauses = json_object_get(report, "pauses");
	const json_t *timeline = json_object_get(report, "timeline");
	size_t exchanges = 0;

	print_summary(report);
	if (!report_connections(analysis, print_connection, NULL) ||
	    !report_exchanges(analysis, print_exchange, &exchanges))
		return false;
	print_paths(json_object_get(report, "paths"));
	print_pauses(pauses);
	if (json_array_size(pauses) && json_array_size(timeline))
		print_timeline(timeline);
	print_findings(report, phrase_contents(&analysis->contents).text);
	return true;
}
