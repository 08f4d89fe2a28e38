/* SPDX-License-Identifier: BSD-3-Clause */
#include "top_view.h"

#include "table.h"

/* More would push the QPs off a small screen. */
#define EVENTS_SHOWN 6

static const struct table devices = {
	.columns = {{"device", "name", CELL_TEXT},
		    {"link", "link", CELL_TEXT},
		    {"qps", "qp_count", CELL_NUMBER},
		    {"tx b/s", "tx_bits", CELL_RATE},
		    {"rx b/s", "rx_bits", CELL_RATE},
		    {"tx frames/s", "tx_packets", CELL_RATE},
		    {"rx frames/s", "rx_packets", CELL_RATE}},
};

static const struct table events = {
	.columns = {{"device", "device", CELL_TEXT},
		    {"counter", "name", CELL_TEXT},
		    {"a second", "rate", CELL_RATE},
		    {"meaning", "meaning", CELL_TEXT}},
};

static const struct table qps = {
	.columns = {{"qpn", "qpn", CELL_NUMBER},
		    {"state", "state", CELL_TEXT},
		    {"pid", "pid", CELL_NUMBER},
		    {"name", "name", CELL_TEXT},
		    {"tx b/s", "tx_bits_per_second", CELL_RATE},
		    {"rx b/s", "rx_bits_per_second", CELL_RATE},
		    {"paced", "paced_bits_per_second", CELL_RATE},
		    {"replay", "replay_entries", CELL_NUMBER},
		    {"recvs", "receives_available", CELL_NUMBER},
		    {"resent", "retransmits", CELL_NUMBER},
		    {"rnr in", "rnr_waits", CELL_NUMBER},
		    {"rnr out", "rnr_refusals", CELL_NUMBER},
		    {"type", "type", CELL_TEXT},
		    {"peer", "peer", CELL_TEXT}},
};

static json_t *element(const struct snapshot *snapshot, const char *list, size_t index)
{
	return json_array_get(json_object_get(snapshot->status, list), index);
}

/* A daemon that has been restarted counts from 0 again. */
static double growth(const json_t *before, const json_t *now, const char *member)
{
	const json_int_t grown = member_number(now, member) - member_number(before, member);

	return grown > 0 ? (double)grown : 0;
}

static void print_summary(FILE *out, const struct snapshot *before, const struct snapshot *now)
{
	const json_t *worker;
	char text[CELL_MAX];
	size_t index;

	fprintf(out, "uroced %s, ", table_cell(now->status, "version", CELL_TEXT, text));
	fprintf(out, "pid %s, ", table_cell(now->status, "pid", CELL_NUMBER, text));
	fprintf(out, "clients: %zu, workers busy:",
		json_array_size(json_object_get(now->status, "clients")));
	json_array_foreach(json_object_get(now->status, "workers"), index, worker) {
		const double busy = growth(element(before, "workers", index), worker, "busy_ns");
		const double idle = growth(element(before, "workers", index), worker, "idle_ns");

		fprintf(out, " %.0f%%", busy > 0 ? 100 * busy / (busy + idle) : 0);
	}
	fputc('\n', out);
	if (element(now, "failures", 0)) {
		const json_t *failure = element(now, "failures", 0);

		fprintf(out, "%s: ", table_cell(failure, "time", CELL_TIME, text));
		fprintf(out, "QP %s failed: ", table_cell(failure, "qpn", CELL_NUMBER, text));
		fprintf(out, "%s\n", table_cell(failure, "reason", CELL_TEXT, text));
	}
}

/* True for the counters that any traffic moves, which the table of devices stands for. */
static bool counts_traffic(const char *name)
{
	const char *unit = strrchr(name, '_');

	return unit && (strcmp(unit, "_bytes") == 0 || strcmp(unit, "_packets") == 0);
}

/* Losses go first, since not every row may be shown. Takes the row. */
static void add_event(json_t *rows, json_t *row)
{
	const char *meaning = member_text(row, "meaning");
	const bool is_loss =
		meaning && (strstr(meaning, "Dropped:") || strstr(meaning, "Refused:"));

	json_array_insert_new(rows, is_loss ? 0 : json_array_size(rows), row);
}

static void print_devices(FILE *out, const struct snapshot *before, const struct snapshot *now,
			  double seconds)
{
	const json_t *meanings = json_object_get(now->status, "counter_meanings");
	json_t *device_rows = json_array();
	json_t *event_rows = json_array();
	const json_t *device;
	size_t index;

	json_array_foreach(json_object_get(now->status, "devices"), index, device) {
		const json_t *old = json_object_get(element(before, "devices", index), "counters");
		json_t *new = json_object_get(device, "counters");
		json_t *device_name = json_object_get(device, "name");
		const json_t *value;
		const char *name;

		json_array_append_new(
			device_rows,
			json_pack("{s:O, s:s, s:I, s:f, s:f, s:f, s:f}", "name", device_name,
				  "link",
				  json_is_true(json_object_get(device, "link_up")) ? "up" : "down",
				  "qp_count", member_number(device, "qp_count"), "tx_bits",
				  8 * growth(old, new, "tx_bytes") / seconds, "rx_bits",
				  8 * growth(old, new, "rx_bytes") / seconds, "tx_packets",
				  growth(old, new, "tx_packets") / seconds, "rx_packets",
				  growth(old, new, "rx_packets") / seconds));
		json_object_foreach(new, name, value) {
			if (growth(old, new, name) > 0 && !counts_traffic(name))
				add_event(event_rows,
					  json_pack("{s:O, s:s, s:f, s:O?}", "device", device_name,
						    "name", name, "rate",
						    growth(old, new, name) / seconds, "meaning",
						    json_object_get(meanings, name)));
		}
	}
	table_print(out, &devices, device_rows, SIZE_MAX);
	table_print(out, &events, event_rows, EVENTS_SHOWN);
	if (json_array_size(event_rows) > EVENTS_SHOWN)
		fprintf(out, "  and %zu more: see `uroce status`\n",
			json_array_size(event_rows) - EVENTS_SHOWN);
	json_decref(device_rows);
	json_decref(event_rows);
}

static json_t *name_of(const struct snapshot *snapshot, json_int_t pid)
{
	const json_t *client;
	size_t index;

	json_array_foreach(json_object_get(snapshot->status, "clients"), index, client) {
		if (member_number(client, "pid") == pid)
			return json_object_get(client, "name");
	}
	return NULL;
}

void top_view_print(FILE *out, const struct snapshot *before, const struct snapshot *now,
		    double seconds, size_t qp_limit)
{
	json_t *rows = snapshot_list_qps(now, ANY_DEVICE, qp_limit, NULL);
	json_t *row;
	size_t index;

	json_array_foreach(rows, index, row)
		json_object_set(row, "name", name_of(now, member_number(row, "pid")));
	print_summary(out, before, now);
	print_devices(out, before, now, seconds);
	table_print(out, &qps, rows, qp_limit);
	json_decref(rows);
}
