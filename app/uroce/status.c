/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce status: what a daemon holds, for people or as JSON. */
#include <ctype.h>
#include <getopt.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli.h"

#define CELL_MAX 128
#define COLUMNS_MAX 16

static const char usage[] =
	"Usage: uroce status [--json] [--socket PATH]\n\n"
	"Shows a daemon's workers, clients, devices and queue pairs, and the counters that are not 0.\n\n"
	"  --json          Everything, as one JSON object\n"
	"  --socket PATH   The daemon's socket (default: $UROCE_SOCKET, then this user's daemon,\n"
	"                  then the system's)\n";

/* The members that a table shows, up to the first NULL. */
struct table {
	const char *member;
	const char *title;
	const char *columns[COLUMNS_MAX];
};

static const struct table daemon_tables[] = {
	{"workers", "Workers", {"index", "cpu", "rounds", "sleeps"}},
	{"clients", "Clients", {"pid", "name", "device", "memory_access"}},
	{"listeners", "Listeners", {"address", "port", "type", "pid", "backlog", "waiting"}},
};

static const struct table device_tables[] = {
	{"gids", "Addresses", {"index", "address", "interface", "vlan"}},
	{"srqs", "Shared receive queues", {"handle", "pid", "receives_available"}},
	{"qps",
	 "Queue pairs",
	 {"qpn", "type", "state", "pid", "peer", "peer_qpn", "mtu", "receives_available", "srq",
	  "retransmits", "rnr_waits"}},
};

/* A program picks its own name, which must not get to steer the terminal. */
static const char *cell(const json_t *object, const char *member, char text[CELL_MAX])
{
	const json_t *value = json_object_get(object, member);

	if (json_is_integer(value))
		snprintf(text, CELL_MAX, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else
		snprintf(text, CELL_MAX, "%s",
			 json_is_string(value) ? json_string_value(value) : "-");
	for (char *c = text; *c; c++)
		if (iscntrl((unsigned char)*c))
			*c = '?';
	return text;
}

/* With no `row`, prints the heading. */
static void print_row(const struct table *table, const int *widths, const json_t *row)
{
	char text[CELL_MAX];

	for (size_t i = 0; table->columns[i]; i++)
		printf("  %-*s", table->columns[i + 1] ? widths[i] : 0,
		       row ? cell(row, table->columns[i], text) : table->columns[i]);
	putchar('\n');
}

static void print_table(const struct table *table, const json_t *parent)
{
	const json_t *rows = json_object_get(parent, table->member);
	int widths[COLUMNS_MAX] = {0};
	char text[CELL_MAX];
	const json_t *row;
	size_t index;

	if (json_array_size(rows) == 0)
		return;
	for (size_t i = 0; table->columns[i]; i++) {
		widths[i] = (int)strlen(table->columns[i]);
		json_array_foreach(rows, index, row) {
			const int width = (int)strlen(cell(row, table->columns[i], text));

			widths[i] = width > widths[i] ? width : widths[i];
		}
	}
	printf("%s\n", table->title);
	print_row(table, widths, NULL);
	json_array_foreach(rows, index, row)
		print_row(table, widths, row);
}

static void print_counters(json_t *counters)
{
	const char *title = "Counters\n";
	const json_t *value;
	const char *name;

	json_object_foreach(counters, name, value) {
		if (json_integer_value(value) == 0)
			continue;
		printf("%s  %-28s %" JSON_INTEGER_FORMAT "\n", title, name,
		       json_integer_value(value));
		title = "";
	}
}

static void print_device(const json_t *device)
{
	char text[CELL_MAX];

	printf("\n%s: ", cell(device, "name", text));
	printf("port %s, ", cell(device, "port", text));
	printf("link %s, ", json_is_true(json_object_get(device, "link_up")) ? "up" : "down");
	printf("MAC %s, ", cell(device, "mac", text));
	printf("MTU %s ", cell(device, "mtu", text));
	printf("(RoCE %s)\n", cell(device, "roce_mtu", text));
	if (json_is_string(json_object_get(device, "impairment")))
		printf("Impaired: %s\n", cell(device, "impairment", text));
	for (size_t i = 0; i < COUNT_OF(device_tables); i++)
		print_table(&device_tables[i], device);
	print_counters(json_object_get(device, "counters"));
}

static void print_status(const json_t *status)
{
	const json_t *device;
	char text[CELL_MAX];
	size_t index;

	printf("uroced %s, ", cell(status, "version", text));
	printf("pid %s\n", cell(status, "pid", text));
	for (size_t i = 0; i < COUNT_OF(daemon_tables); i++)
		print_table(&daemon_tables[i], status);
	json_array_foreach(json_object_get(status, "devices"), index, device)
		print_device(device);
}

/* Returns NULL after reporting why. */
static json_t *fetch_status(const char *socket)
{
	struct abi_request request = {.op = ABI_STATUS};
	struct abi_reply reply;
	struct abi_fds fds;
	json_t *status = NULL;
	const int error = cli_call(socket, &request, &reply, &fds);
	FILE *file;

	if (error) {
		cli_call_failed(socket, error, &reply);
		return NULL;
	}
	file = fds.count ? fdopen(fds.list[0], "r") : NULL;
	if (file) {
		rewind(file);
		status = json_loadf(file, 0, NULL);
		fclose(file);
	}
	if (!status)
		cli_fail(EXIT_FAILURE, "cannot read the status that the daemon on %s sent", socket);
	return status;
}

static int show(const char *path, bool as_json)
{
	struct sockaddr_un socket;
	json_t *status = cli_socket(path, &socket) ? fetch_status(socket.sun_path) : NULL;

	if (!status)
		return EXIT_FAILURE;
	if (as_json) {
		json_dumpf(status, stdout, JSON_INDENT(2));
		putchar('\n');
	} else {
		print_status(status);
	}
	json_decref(status);
	return EXIT_SUCCESS;
}

int status_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"json", no_argument, NULL, 'j'},
		{"socket", required_argument, NULL, 's'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	const char *socket = NULL;
	bool as_json = false;
	int option;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == 'j') {
			as_json = true;
		} else if (option == 's') {
			socket = optarg;
		} else if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		} else {
			return cli_bad_option(option, argv);
		}
	}
	if (optind < argc)
		return cli_fail(EXIT_USAGE, "unexpected argument '%s': see `uroce status --help`",
				argv[optind]);
	return show(socket, as_json);
}
