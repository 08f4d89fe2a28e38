/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/cli.h"
#include "inspect.h"
#include "trace/phrase.h"

static uint64_t number(const json_t *object, const char *member)
{
	return (uint64_t)member_number(object, member);
}

static struct phrase microseconds(const json_t *object, const char *member)
{
	return phrase_duration((uint64_t)(member_real(object, member) * 1e3));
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

static void print_summary(const json_t *report)
{
	printf("%s in %s: %" PRIu64 " RoCEv2", phrase_count(number(report, "frames"), "frame").text,
	       phrase_duration((uint64_t)(member_real(report, "seconds") * 1e9)).text,
	       number(report, "roce_v2_frames"));
	print_if_any(" (", report, "cut_frames", " cut short)");
	print_if_any(", ", report, "roce_v1_frames", " RoCEv1");
	print_if_any(", ", report, "malformed_frames", " malformed");
	print_if_any(", ", report, "other_frames", " other");
	printf("\nICRC: %" PRIu64 " good, %" PRIu64 " bad\n", number(report, "good_icrc"),
	       number(report, "bad_icrc"));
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

static void print_direction(const json_t *direction, bool is_reliable)
{
	const json_t *delay = json_object_get(direction, "ack_delay_us");

	printf("  Requests from %s: %s", member_text(direction, "requester"),
	       phrase_count(number(direction, "packets"), "packet").text);
	print_if_any(", ", direction, "missing_packets", " missing from the capture");
	putchar('\n');
	print_operations(json_object_get(direction, "operations"));
	if (member_real(direction, "goodput_bps") > 0)
		printf("    goodput          %s\n",
		       rate(member_real(direction, "goodput_bps")).text);
	if (!is_reliable)
		return;
	if (json_is_object(delay))
		printf("    ACK delay        %s on average, from %s to %s\n",
		       microseconds(delay, "mean").text, microseconds(delay, "min").text,
		       microseconds(delay, "max").text);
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

static void print_connection(const json_t *connection)
{
	const json_t *ends = json_object_get(connection, "ends"), *each;
	const char *type = member_text(connection, "type");
	size_t i;

	printf("\nConnection %" PRIu64 ": %s and %s%s%s", number(connection, "id"),
	       name_end(json_array_get(ends, 0)).text, name_end(json_array_get(ends, 1)).text,
	       type ? ", " : "", type ? type : "");
	print_if_any(", MTU ", connection, "mtu", "");
	print_if_any(", VLAN ", connection, "vlan", "");
	putchar('\n');
	json_array_foreach(json_object_get(connection, "directions"), i, each)
		print_direction(each, type && strcmp(type, "RC") == 0);
	json_array_foreach(ends, i, each) {
		if (number(each, "ce_marks") || number(each, "cnps"))
			printf("  From %s: %s, %s\n", member_text(each, "address"),
			       phrase_count(number(each, "ce_marks"), "CE mark").text,
			       phrase_count(number(each, "cnps"), "CNP").text);
	}
}

static void print_exchanges(const json_t *exchanges)
{
	const json_t *exchange;
	size_t i;

	json_array_foreach(exchanges, i, exchange) {
		printf("%s  frame %" PRIu64 ": %s to %s", i ? "" : "\nCM exchanges\n",
		       number(exchange, "frame"), member_text(exchange, "client"),
		       member_text(exchange, "server"));
		print_if_any(" port ", exchange, "port", "");
		print_if_any(", connection ", exchange, "connection", "");
		printf(": %s (", member_text(exchange, "outcome"));
		print_counts(json_object_get(exchange, "messages"));
		puts(")");
	}
}

static void print_findings(const json_t *report)
{
	const json_t *findings = json_object_get(report, "findings"), *finding;
	json_t *omitted = json_object_get(report, "findings_omitted");
	size_t i;

	if (json_array_size(findings))
		puts("\nFindings");
	else
		puts(number(report, "roce_v2_frames") ? "\nNo findings."
						      : "\nThe capture holds no RoCEv2 traffic.");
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

void inspect_print_text(const json_t *report)
{
	const json_t *connection;
	size_t i;

	print_summary(report);
	json_array_foreach(json_object_get(report, "connections"), i, connection)
		print_connection(connection);
	print_exchanges(json_object_get(report, "cm_exchanges"));
	print_findings(report);
}
