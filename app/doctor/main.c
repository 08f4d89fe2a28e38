/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce doctor: finds out what to examine. `uroce` runs it with the path of uroced as argv[0]. */
#include <errno.h>
#include <netinet/ether.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/cli.h"
#include "client/connection/connection.h"
#include "doctor.h"
#include "engine/options.h"
#include "net/netlink.h"

#define WATCH_S 1

static const char usage[] =
	"Usage: uroce doctor [PEER] [--socket PATH] [UROCED OPTIONS]\n\n"
	"Checks the running daemon's devices, and prints the cure for each problem. With --port, or\n"
	"with no daemon, checks what uroced would start with those options: huge pages, rights, the\n"
	"driver, the link, the MTU and other users of UDP port 4791. With a PEER, also checks the\n"
	"route, the neighbour, the path's MTU, firewalls and whether RoCE gets an answer.\n\n"
	"It needs no root and changes nothing. The status is 1 if a check failed.\n\n"
	"  --socket PATH   The daemon's socket (default: as for `uroce status`)\n"
	"  --port SPEC     A port to check; the other options of `uroced --help` may follow\n"
	"  --config FILE   A configuration file to check instead of the system's\n\n"
	"Examples:\n"
	"  uroce doctor\n"
	"  uroce doctor 192.0.2.2\n"
	"  uroce run --port udp -- uroce doctor 192.0.2.2\n"
	"  uroce doctor --port udp:eth0\n"
	"  uroce doctor --port pci:0000:3b:00.0 --ip 192.0.2.1/24 --cores 2,3\n";

struct doctor {
	const char *uroced;
	const char *peer;
	struct options options;
	struct sockaddr_un socket;
	json_t *status; /* NULL without a daemon */
	struct target targets[LIMIT_DEVICES];
	unsigned int count;
};

static bool takes_next_word(const char *flag)
{
	const char *name = flag + strspn(flag, "-");
	const struct option_row *option = option_find(name, strlen(name));

	return option && option->argument;
}

/* Takes the peer out of `words`, which leaves uroced's options. */
static const char *take_peer(char **words)
{
	const char *peer;

	while (*words && **words == '-' && strcmp(*words, "--") != 0)
		words += takes_next_word(*words) && words[1] ? 2 : 1;
	if (!*words || **words == '-')
		return NULL;
	for (peer = *words; *words; words++)
		words[0] = words[1];
	return peer;
}

static bool reads_system_file(const struct options *options)
{
	return options->file && strcmp(options->file, DEFAULT_CONFIG) == 0;
}

/* Whether the user has set it, by a flag or in a file of their own. */
static bool is_named(const struct options *options, const char *name)
{
	const struct settings *settings = &options->settings;

	for (unsigned int i = 0; i < settings->count; i++)
		if (strcmp(settings->list[i].option->name, name) == 0 &&
		    !(settings->list[i].line && reads_system_file(options)))
			return true;
	return false;
}

static int fetch_status(const struct doctor *doctor, json_t **status)
{
	struct abi_request request = {.op = ABI_STATUS};
	struct abi_reply reply;
	struct abi_fds fds;
	const int error = cli_call(doctor->socket.sun_path, &request, &reply, &fds);

	if (error)
		return error;
	if (fds.count && lseek(fds.list[0], 0, SEEK_SET) == 0)
		*status = json_loadfd(fds.list[0], 0, NULL);
	abi_fds_close(&fds);
	return *status ? 0 : -EPROTO;
}

/* Returns false if a daemon is there but can't be asked. */
static bool check_daemon(struct doctor *doctor)
{
	const char *socket = doctor->socket.sun_path;
	const int error = fetch_status(doctor, &doctor->status);
	const bool is_absent = cli_is_absent(error);

	report_heading("Daemon");
	if (!error)
		report(VERDICT_OK, "socket", "pid %" JSON_INTEGER_FORMAT " answers on %s",
		       member_number(doctor->status, "pid"), socket);
	else if (is_absent)
		report(VERDICT_NOTE, "socket", "none listens on %s", socket);
	else if (error == -CLI_STOPPED)
		report(VERDICT_FAIL, "socket", "the daemon on %s is stopped; send it SIGCONT",
		       socket);
	else if (error == -EACCES && access(socket, F_OK) < 0)
		report(VERDICT_FAIL, "socket",
		       "this user may not enter the folder of %s; name another socket", socket);
	else if (error == -EACCES)
		report(VERDICT_FAIL, "socket",
		       "this user may not open %s; join its group, or start uroced with --socket-group",
		       socket);
	else if (error == -EPROTO)
		report(VERDICT_FAIL, "socket",
		       "the daemon on %s is of another version; restart it from this installation",
		       socket);
	else
		report(VERDICT_FAIL, "socket", "can't use %s (%s); see the daemon's log", socket,
		       strerror(-error));
	return !error || is_absent;
}

/*
 * A port with no interface may name one that merely has the same address, but not the same MAC. A
 * udp port always has one, which need not have a MAC.
 */
static unsigned int own_interface(const json_t *device)
{
	const char *name =
		member_text(json_array_get(json_object_get(device, "gids"), 0), "interface");
	const struct ether_addr *mac = ether_aton(member_text(device, "mac"));
	struct link link;

	if (!name || !mac || netlink_get_link(if_nametoindex(name), &link) < 0)
		return 0;
	if (port_driver_find(member_text(device, "port"))->uses_sockets)
		return link.ifindex;
	return memcmp(link.mac, mac, MAC_LEN) == 0 ? link.ifindex : 0;
}

static struct target running_target(const json_t *device)
{
	return (struct target){
		.name = member_text(device, "name"),
		.spec = member_text(device, "port"),
		.driver = port_driver_find(member_text(device, "port")),
		.ifindex = own_interface(device),
		.mtu = (uint32_t)member_number(device, "mtu"),
		.link_up = json_is_true(json_object_get(device, "link_up")),
		.impairment = member_text(device, "impairment"),
	};
}

/* A port that the daemon already runs is examined as it is. */
static struct target named_target(struct options *options, unsigned int number,
				  const json_t *devices)
{
	const struct device_config *config = &options->engine.devices[number];
	struct target target = {
		.name = config->name,
		.spec = config->port.spec,
		.driver = port_driver_find(config->port.spec),
		.planned = &config->port,
		.is_for_service = !is_named(options, "port"),
	};
	const json_t *device;
	size_t index;

	target.refusal = options_check_device(options, number, &target.why);
	json_array_foreach(devices, index, device)
		if (strcmp(member_text(device, "port"), config->port.spec) == 0)
			return running_target(device);
	return target;
}

static void choose_targets(struct doctor *doctor)
{
	const json_t *devices = json_object_get(doctor->status, "devices");
	const bool as_named = is_named(&doctor->options, "port") || !devices;

	doctor->count = as_named ? doctor->options.engine.device_count : json_array_size(devices);
	doctor->count = MIN(doctor->count, (unsigned int)LIMIT_DEVICES);
	for (unsigned int i = 0; i < doctor->count; i++)
		doctor->targets[i] = as_named ? named_target(&doctor->options, i, devices)
					      : running_target(json_array_get(devices, i));
}

static void check_huge_pages(struct doctor *doctor)
{
	bool are_needed = false;
	struct error error;

	for (unsigned int i = 0; i < doctor->count; i++)
		are_needed |= doctor->targets[i].planned && doctor->targets[i].driver->drives_nic;
	if (!are_needed)
		report(VERDICT_OK, "huge pages", "none need be reserved");
	else if (engine_check_memory(&doctor->options.engine, &error))
		report(VERDICT_FAIL, "huge pages", "%s", error.text);
	else
		report(VERDICT_OK, "huge pages", "enough are free, or DPDK is told what to use");
}

/* Checking a peer has made traffic. Otherwise this waits a moment for the programs' own. */
static void check_counters(const struct doctor *doctor)
{
	const json_t *before = json_object_get(doctor->status, "devices");
	const json_t *device;
	bool any_drops = false;
	json_t *status = NULL;
	size_t index;

	json_array_foreach(before, index, device)
		any_drops |= has_drops(device);
	if (any_drops && !doctor->peer)
		sleep(WATCH_S);
	if (fetch_status(doctor, &status))
		return;
	json_array_foreach(json_object_get(status, "devices"), index, device)
		check_drops(json_array_get(before, index), device);
	json_decref(status);
}

static int examine(struct doctor *doctor)
{
	if (check_daemon(doctor) || is_named(&doctor->options, "port")) {
		choose_targets(doctor);
		check_huge_pages(doctor);
		for (unsigned int i = 0; i < doctor->count; i++)
			check_device(&doctor->targets[i], doctor->uroced);
		if (doctor->peer)
			check_path(doctor->peer, doctor->targets, doctor->count,
				   doctor->socket.sun_path);
		check_counters(doctor);
	}
	json_decref(doctor->status);
	return report_end();
}

int main(int argc, char **argv)
{
	static struct doctor doctor;
	struct error error;

	if (argc < 1)
		return EXIT_USAGE;
	doctor.uroced = argv[0];
	doctor.peer = take_peer(argv + 1);
	if (options_parse(&doctor.options, argv + 1, DEFAULT_CONFIG, &error)) {
		options_report("uroce: ", error.text);
		return EXIT_USAGE;
	}
	if (doctor.options.action > ACTION_CHECK) {
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	}
	if (is_named(&doctor.options, "socket")
		    ? abi_socket_address(&doctor.socket, doctor.options.engine.socket_path)
		    : client_find_socket(&doctor.socket)) {
		options_report("uroce: ", "the socket's path is too long: choose a shorter one");
		return EXIT_USAGE;
	}
	return examine(&doctor);
}
