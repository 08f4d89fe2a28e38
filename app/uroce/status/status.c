/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce status: what a daemon holds, for people or as JSON. */
#include <stdlib.h>

#include "snapshot.h"
#include "table.h"
#include "uroce/commands.h"

#define ROWS_SHOWN 40

static const char usage[] =
	"Usage: uroce status [--json] [--all] [--pid PID] [--socket PATH]\n\n"
	"Shows a daemon's workers, clients, devices and queue pairs, the counters that are not 0,\n"
	"and why QPs have failed. The busiest QPs come first.\n\n"
	"  --json          Everything, as one JSON object\n"
	"  --all           Every row of a table, rather than the first 40\n"
	"  --pid PID       Only this process's queues, listeners and failures\n"
	"  --socket PATH   The daemon's socket (default: $UROCE_SOCKET, then this user's daemon,\n"
	"                  then the system's)\n\n"
	"Examples:\n"
	"  uroce status --pid \"$(pidof -s ib_write_bw)\"\n"
	"  uroce status --json | jq '.devices[].qps[] | select(.state == \"ERR\")'\n";

static const struct table workers = {
	.title = "Workers",
	.columns = {{"worker", "index", CELL_NUMBER},
		    {"cpu", "cpu", CELL_NUMBER},
		    {"busy", "busy_ns", CELL_DURATION},
		    {"idle", "idle_ns", CELL_DURATION},
		    {"rounds", "rounds", CELL_NUMBER},
		    {"sleeps", "sleeps", CELL_NUMBER},
		    {"loans", "loans", CELL_NUMBER}},
};

static const struct table clients = {
	.title = "Clients",
	.columns = {{"pid", "pid", CELL_NUMBER},
		    {"name", "name", CELL_TEXT},
		    {"uid", "uid", CELL_NUMBER},
		    {"device", "device", CELL_TEXT},
		    {"qps", "qp_count", CELL_NUMBER},
		    {"regions", "region_count", CELL_NUMBER},
		    {"memory access", "memory_access", CELL_TEXT}},
};

static const struct table listeners = {
	.title = "Listeners",
	.columns = {{"address", "address", CELL_TEXT},
		    {"port", "port", CELL_NUMBER},
		    {"type", "type", CELL_TEXT},
		    {"pid", "pid", CELL_NUMBER},
		    {"backlog", "backlog", CELL_NUMBER},
		    {"waiting", "waiting", CELL_NUMBER}},
};

static const struct table addresses = {
	.title = "Addresses",
	.columns = {{"gid", "index", CELL_NUMBER},
		    {"address", "address", CELL_TEXT},
		    {"interface", "interface", CELL_TEXT},
		    {"vlan", "vlan", CELL_NUMBER}},
};

static const struct table srqs = {
	.title = "Shared receive queues",
	.columns = {{"srq", "handle", CELL_NUMBER},
		    {"xrc srqn", "xrc_srqn", CELL_NUMBER},
		    {"pid", "pid", CELL_NUMBER},
		    {"recvs", "receives_available", CELL_NUMBER}},
};

static const struct table qps = {
	.title = "Queue pairs",
	.columns = {{"qpn", "qpn", CELL_NUMBER},
		    {"type", "type", CELL_TEXT},
		    {"state", "state", CELL_TEXT},
		    {"pid", "pid", CELL_NUMBER},
		    {"peer", "peer", CELL_TEXT},
		    {"peer qpn", "peer_qpn", CELL_NUMBER},
		    {"mtu", "mtu", CELL_NUMBER},
		    {"tx psn", "send_psn", CELL_NUMBER},
		    {"rx psn", "receive_psn", CELL_NUMBER},
		    {"replay", "replay_entries", CELL_NUMBER},
		    {"recvs", "receives_available", CELL_NUMBER},
		    {"srq", "srq", CELL_NUMBER},
		    {"window", "window_bytes", CELL_NUMBER},
		    {"rtt ns", "round_trip_ns", CELL_NUMBER},
		    {"resent", "retransmits", CELL_NUMBER},
		    {"rnr in", "rnr_waits", CELL_NUMBER},
		    {"rnr out", "rnr_refusals", CELL_NUMBER},
		    {"tx b/s", "tx_bits_per_second", CELL_RATE},
		    {"rx b/s", "rx_bits_per_second", CELL_RATE},
		    {"paced", "paced_bits_per_second", CELL_RATE}},
};

static const struct table counters = {
	.title = "Counters",
	.columns = {{"name", "name", CELL_TEXT},
		    {"count", "count", CELL_NUMBER},
		    {"meaning", "meaning", CELL_TEXT}},
};

static const struct table nic_counters = {
	.title = "The NIC's counters",
	.columns = {{"name", "name", CELL_TEXT}, {"count", "count", CELL_NUMBER}},
};

static const struct table failures = {
	.title = "Latest failures",
	.columns = {{"time", "time", CELL_TIME},
		    {"device", "device", CELL_TEXT},
		    {"qpn", "qpn", CELL_NUMBER},
		    {"pid", "pid", CELL_NUMBER},
		    {"name", "name", CELL_TEXT},
		    {"reason", "reason", CELL_TEXT}},
};

static void print_rows(const struct table *table, const json_t *rows, size_t total, size_t limit)
{
	table_print(stdout, table, rows, limit);
	if (total > limit)
		printf("  and %zu more: use --all or --pid\n", total - limit);
}

static void print_member(const struct table *table, const json_t *parent, const char *member,
			 size_t limit)
{
	const json_t *rows = json_object_get(parent, member);

	print_rows(table, rows, json_array_size(rows), limit);
}

static void print_counters(const struct table *table, json_t *values, const json_t *meanings)
{
	json_t *rows = json_array();
	const char *name;
	json_t *value;

	json_object_foreach(values, name, value) {
		if (json_integer_value(value))
			json_array_append_new(rows, json_pack("{s:s, s:O, s:O?}", "name", name,
							      "count", value, "meaning",
							      json_object_get(meanings, name)));
	}
	table_print(stdout, table, rows, SIZE_MAX);
	json_decref(rows);
}

static void print_device(const struct snapshot *snapshot, size_t index, const json_t *device,
			 size_t limit)
{
	char text[CELL_MAX];
	size_t total;
	json_t *rows = snapshot_list_qps(snapshot, index, limit, &total);

	printf("\n%s: ", table_cell(device, "name", CELL_TEXT, text));
	printf("port %s, ", table_cell(device, "port", CELL_TEXT, text));
	printf("link %s, ", json_is_true(json_object_get(device, "link_up")) ? "up" : "down");
	printf("MAC %s, ", table_cell(device, "mac", CELL_TEXT, text));
	printf("MTU %s ", table_cell(device, "mtu", CELL_NUMBER, text));
	printf("(RoCE %s)\n", table_cell(device, "roce_mtu", CELL_NUMBER, text));
	if (json_is_string(json_object_get(device, "impairment")))
		printf("Impaired: %s\n", table_cell(device, "impairment", CELL_TEXT, text));
	print_member(&addresses, device, "gids", limit);
	print_member(&srqs, device, "srqs", limit);
	print_rows(&qps, rows, total, limit);
	print_counters(&counters, json_object_get(device, "counters"),
		       json_object_get(snapshot->status, "counter_meanings"));
	print_counters(&nic_counters, json_object_get(device, "nic_counters"), NULL);
	json_decref(rows);
}

static void print_text(const struct snapshot *snapshot, size_t limit)
{
	const json_t *status = snapshot->status;
	const json_t *device;
	char text[CELL_MAX];
	size_t index;

	printf("uroced %s, ", table_cell(status, "version", CELL_TEXT, text));
	printf("pid %s\n", table_cell(status, "pid", CELL_NUMBER, text));
	print_member(&workers, status, "workers", limit);
	print_member(&clients, status, "clients", limit);
	print_member(&listeners, status, "listeners", limit);
	json_array_foreach(json_object_get(status, "devices"), index, device)
		print_device(snapshot, index, device, limit);
	print_member(&failures, status, "failures", limit);
}

static void print_json(const struct snapshot *snapshot)
{
	json_t *device;
	size_t index;

	json_array_foreach(json_object_get(snapshot->status, "devices"), index, device)
		json_object_set_new(device, "qps",
				    snapshot_list_qps(snapshot, index, SIZE_MAX, NULL));
	json_dumpf(snapshot->status, stdout, JSON_INDENT(2));
	putchar('\n');
}

static int show(const char *path, pid_t pid, bool as_json, size_t limit)
{
	struct sockaddr_un socket;
	struct snapshot snapshot;
	struct abi_reply reply;
	int error;

	if (!cli_socket(path, &socket))
		return EXIT_FAILURE;
	error = snapshot_take(&snapshot, socket.sun_path, &reply);
	if (error)
		return cli_call_failed(socket.sun_path, error, &reply);
	snapshot_keep_pid(&snapshot, pid);
	if (as_json)
		print_json(&snapshot);
	else
		print_text(&snapshot, limit);
	snapshot_free(&snapshot);
	return EXIT_SUCCESS;
}

int status_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"json", no_argument, NULL, 'j'},      {"all", no_argument, NULL, 'a'},
		{"pid", required_argument, NULL, 'p'}, {"socket", required_argument, NULL, 's'},
		{"help", no_argument, NULL, 'h'},      {0},
	};
	const char *socket = NULL;
	size_t limit = ROWS_SHOWN;
	uint64_t pid = ANY_PID;
	bool as_json = false;
	const struct option *option;

	while ((option = cli_next_option(argc, argv, ":h", options, usage))) {
		if (option->val == 'j')
			as_json = true;
		else if (option->val == 'a')
			limit = SIZE_MAX;
		else if (option->val == 'p')
			pid = cli_count(option, INT32_MAX);
		else
			socket = optarg;
	}
	cli_limit_arguments(argc, argv, 0);
	return show(socket, (pid_t)pid, as_json, limit);
}
