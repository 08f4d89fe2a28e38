/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <grp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi/message.h"
#include "port/impairment.h"
#include "wire/layout.h"

#define MTU_MIN (ROCE_MTU_MIN + ROCE_OVERHEAD)
#define MTU_MAX 65535U
#define CNP_INTERVAL_MAX_US 1000000U
#define QUOTA_BYTES_MIN (4ULL << 20)

const char options_help[] =
	"Usage: uroced [OPTION]... [-- EAL ARGUMENTS]\n"
	"An RDMA NIC in software. Programs reach it with `uroce run`.\n"
	"\n"
	"  --port SPEC     loop (the default), memif:PATH, af_packet:IFACE, pci:ADDRESS or\n"
	"                  vdev:DEVARGS. Each further --port starts another device, and the\n"
	"                  next five options belong to the --port before them.\n"
	"  --ip ADDR/LEN   an IPv4 or IPv6 address of the device; may be repeated\n"
	"  --mtu BYTES     the Ethernet MTU, from which the RoCE MTU follows\n"
	"  --host-if NAME  a TAP interface that holds the addresses and gets other traffic\n"
	"  --device NAME   the verbs device's name (uroce0, uroce1, ...)\n"
	"  --impair SPEC   faults to inject, as in loss=1%,seed=7 (see uroce impair --help)\n"
	"  --socket PATH   where programs connect (UROCE_SOCKET, or this user's default)\n"
	"  --cores LIST    a worker pinned to each of these CPUs, as in 2,4-6\n"
	"  --busy-poll     never sleep\n"
	"  --congestion dcqcn|none      how to answer congestion notifications (dcqcn)\n"
	"  --cnp-interval MICROSECONDS  the least time between those that one QP sends (50)\n"
	"  --socket-mode OCTAL, --socket-group GROUP\n"
	"                  who may connect (660, and the daemon's group)\n"
	"  --client-qps N, --client-regions N, --client-registered SIZE, --client-memory SIZE\n"
	"                  what one process may hold of a device: QPs, regions, bytes in its\n"
	"                  regions, and bytes shared with the daemon, as in 64M (all there is)\n"
	"  --help, --version\n"
	"\n"
	"Examples:\n"
	"  uroced --port af_packet:eth0\n"
	"  uroced --port memif:/tmp/link --ip 192.0.2.1/24 --socket /tmp/a.sock\n";

enum flag {
	FLAG_PORT = 256,
	FLAG_IP,
	FLAG_MTU,
	FLAG_HOST_IF,
	FLAG_DEVICE,
	FLAG_IMPAIR,
	FLAG_SOCKET,
	FLAG_CORES,
	FLAG_BUSY_POLL,
	FLAG_CONGESTION,
	FLAG_CNP_INTERVAL,
	FLAG_SOCKET_MODE,
	FLAG_SOCKET_GROUP,
	FLAG_CLIENT_QPS,
	FLAG_CLIENT_REGIONS,
	FLAG_CLIENT_REGISTERED,
	FLAG_CLIENT_MEMORY,
	FLAG_VERSION,
	FLAG_HELP = 'h',
};

static const struct option flags[] = {
	{"port", required_argument, NULL, FLAG_PORT},
	{"ip", required_argument, NULL, FLAG_IP},
	{"mtu", required_argument, NULL, FLAG_MTU},
	{"host-if", required_argument, NULL, FLAG_HOST_IF},
	{"device", required_argument, NULL, FLAG_DEVICE},
	{"impair", required_argument, NULL, FLAG_IMPAIR},
	{"socket", required_argument, NULL, FLAG_SOCKET},
	{"cores", required_argument, NULL, FLAG_CORES},
	{"busy-poll", no_argument, NULL, FLAG_BUSY_POLL},
	{"congestion", required_argument, NULL, FLAG_CONGESTION},
	{"cnp-interval", required_argument, NULL, FLAG_CNP_INTERVAL},
	{"socket-mode", required_argument, NULL, FLAG_SOCKET_MODE},
	{"socket-group", required_argument, NULL, FLAG_SOCKET_GROUP},
	{"client-qps", required_argument, NULL, FLAG_CLIENT_QPS},
	{"client-regions", required_argument, NULL, FLAG_CLIENT_REGIONS},
	{"client-registered", required_argument, NULL, FLAG_CLIENT_REGISTERED},
	{"client-memory", required_argument, NULL, FLAG_CLIENT_MEMORY},
	{"help", no_argument, NULL, FLAG_HELP},
	{"version", no_argument, NULL, FLAG_VERSION},
	{0},
};

/* Reads decimal digits and moves `text` past them. */
static bool read_number(const char **text, unsigned int max, unsigned int *number)
{
	char *end;
	unsigned long value;

	if (!isdigit((unsigned char)**text))
		return false;
	value = strtoul(*text, &end, 10);
	*text = end;
	*number = (unsigned int)value;
	return value <= max;
}

static bool read_prefix(const char *text, struct port_prefix *prefix)
{
	const char *rest = strchr(text, '/');
	char address[IP_TEXT_MAX];
	unsigned int len;

	if (!rest || rest - text >= IP_TEXT_MAX)
		return false;
	snprintf(address, sizeof(address), "%.*s", (int)(rest - text), text);
	rest++;
	if (!ip_parse(address, &prefix->addr) ||
	    !read_number(&rest, ip_is_v4(&prefix->addr) ? 32 : 128, &len))
		return false;
	prefix->len = (uint8_t)len;
	return *rest == '\0' && !ip_is_multicast(&prefix->addr) &&
	       !ip_is_unspecified(&prefix->addr);
}

static int add_address(struct port_config *port, const char *text, struct error *error)
{
	if (port->address_count == PORT_CONFIG_ADDRESSES)
		return error_set(error, EINVAL, "a port takes at most %d --ip options",
				 PORT_CONFIG_ADDRESSES);
	if (!read_prefix(text, &port->addresses[port->address_count++]))
		return error_set(
			error, EINVAL,
			"--ip takes a unicast address and a prefix length, as in 192.0.2.1/24 or 2001:db8::1/64, not '%s'",
			text);
	return 0;
}

static int set_mtu(struct port_config *port, const char *text, struct error *error)
{
	const char *rest = text;

	if (!read_number(&rest, MTU_MAX, &port->mtu) || *rest || port->mtu < MTU_MIN)
		return error_set(error, EINVAL,
				 "--mtu takes the Ethernet MTU, from %u to %u bytes, not '%s'",
				 MTU_MIN, MTU_MAX, text);
	return 0;
}

static bool read_cpu_list(const char *text, cpu_set_t *cpus)
{
	CPU_ZERO(cpus);
	for (;; text++) {
		unsigned int first;
		unsigned int last;

		if (!read_number(&text, CPU_SETSIZE - 1, &first))
			return false;
		last = first;
		if (*text == '-') {
			text++;
			if (!read_number(&text, CPU_SETSIZE - 1, &last) || last < first)
				return false;
		}
		while (first <= last)
			CPU_SET(first++, cpus);
		if (*text != ',')
			return *text == '\0';
	}
}

static int set_cores(struct engine_config *config, const char *text, struct error *error)
{
	cpu_set_t cpus;

	if (!read_cpu_list(text, &cpus) || CPU_COUNT(&cpus) > LIMIT_WORKERS)
		return error_set(error, EINVAL,
				 "--cores takes a list of at most %d CPUs, as in 2,4-6, not '%s'",
				 LIMIT_WORKERS, text);
	config->cpu_count = 0;
	for (unsigned int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &cpus))
			config->cpus[config->cpu_count++] = cpu;
	}
	return 0;
}

static int set_congestion(struct engine_config *config, const char *text, struct error *error)
{
	config->ignores_cnps = strcmp(text, "none") == 0;
	if (config->ignores_cnps || strcmp(text, "dcqcn") == 0)
		return 0;
	return error_set(error, EINVAL, "--congestion takes dcqcn or none, not '%s'", text);
}

static int set_count(const char *flag, const char *text, unsigned int max, unsigned int *count,
		     struct error *error)
{
	const char *rest = text;

	if (read_number(&rest, max, count) && !*rest && *count)
		return 0;
	return error_set(error, EINVAL, "%s takes a number from 1 to %u, not '%s'", flag, max,
			 text);
}

static int set_object_quota(const char *flag, const char *text, unsigned int max, uint64_t *quota,
			    struct error *error)
{
	unsigned int count = 0;
	const int result = set_count(flag, text, max, &count, error);

	*quota = count;
	return result;
}

static int set_byte_quota(const char *flag, const char *text, uint64_t *quota, struct error *error)
{
	const char *rest = text;
	unsigned int count;

	if (read_number(&rest, UINT32_MAX, &count) && (!strcmp(rest, "M") || !strcmp(rest, "G"))) {
		*quota = (uint64_t)count << (*rest == 'M' ? 20 : 30);
		if (*quota >= QUOTA_BYTES_MIN)
			return 0;
	}
	return error_set(error, EINVAL, "%s takes a size from 4M up, as in 64M or 2G, not '%s'",
			 flag, text);
}

static int set_socket_mode(struct engine_config *config, const char *text, struct error *error)
{
	char *end;
	const unsigned long mode = strtoul(text, &end, 8);

	config->socket_mode = (unsigned int)mode;
	if (isdigit((unsigned char)*text) && !*end && mode > 0 && mode <= 0777)
		return 0;
	return error_set(error, EINVAL, "--socket-mode takes an octal mode, as in 660, not '%s'",
			 text);
}

static int set_socket_group(struct engine_config *config, const char *text, struct error *error)
{
	const struct group *group = getgrnam(text);
	const char *rest = text;

	config->has_socket_group = true;
	if (group)
		config->socket_group = group->gr_gid;
	else if (!read_number(&rest, UINT32_MAX - 1, &config->socket_group) || *rest)
		return error_set(
			error, EINVAL,
			"there is no group '%s': give --socket-group a group's name or number",
			text);
	return 0;
}

static int add_port(struct engine_config *config, const char *spec, struct error *error)
{
	if (config->devices[config->device_count - 1].port.spec) {
		if (config->device_count == LIMIT_DEVICES)
			return error_set(
				error, EINVAL,
				"a daemon takes at most %d ports: start another for the rest",
				LIMIT_DEVICES);
		config->device_count++;
	}
	config->devices[config->device_count - 1].port.spec = spec;
	return 0;
}

static int apply(struct options *options, enum flag flag, const char *value, struct error *error)
{
	struct engine_config *config = &options->engine;
	struct device_config *device = &config->devices[config->device_count - 1];

	switch (flag) {
	case FLAG_PORT:
		return add_port(config, value, error);
	case FLAG_IP:
		return add_address(&device->port, value, error);
	case FLAG_MTU:
		return set_mtu(&device->port, value, error);
	case FLAG_CORES:
		return set_cores(config, value, error);
	case FLAG_CONGESTION:
		return set_congestion(config, value, error);
	case FLAG_CNP_INTERVAL:
		return set_count("--cnp-interval", value, CNP_INTERVAL_MAX_US,
				 &config->cnp_interval_us, error);
	case FLAG_SOCKET_MODE:
		return set_socket_mode(config, value, error);
	case FLAG_SOCKET_GROUP:
		return set_socket_group(config, value, error);
	case FLAG_CLIENT_QPS:
		return set_object_quota("--client-qps", value, LIMIT_QP,
					&config->quota[ABI_RESOURCE_QPS], error);
	case FLAG_CLIENT_REGIONS:
		return set_object_quota("--client-regions", value, LIMIT_MR,
					&config->quota[ABI_RESOURCE_REGIONS], error);
	case FLAG_CLIENT_REGISTERED:
		return set_byte_quota("--client-registered", value,
				      &config->quota[ABI_RESOURCE_REGISTERED], error);
	case FLAG_CLIENT_MEMORY:
		return set_byte_quota("--client-memory", value, &config->quota[ABI_RESOURCE_SHARED],
				      error);
	case FLAG_HOST_IF:
		device->port.host_if = value;
		break;
	case FLAG_DEVICE:
		device->name = value;
		break;
	case FLAG_IMPAIR:
		device->impairment = value;
		return impairment_parse(&(struct impairment){0}, value, error);
	case FLAG_SOCKET:
		config->socket_path = value;
		return *value ? 0 : error_set(error, EINVAL, "--socket needs a path");
	case FLAG_BUSY_POLL:
		config->busy_poll = true;
		break;
	case FLAG_HELP:
		options->action = ACTION_HELP;
		break;
	case FLAG_VERSION:
		options->action = ACTION_VERSION;
		break;
	}
	return 0;
}

static int fill_defaults(struct options *options, struct error *error)
{
	struct engine_config *config = &options->engine;

	for (unsigned int i = 0; i < config->device_count; i++) {
		struct device_config *device = &config->devices[i];

		snprintf(options->default_names[i], ABI_NAME_MAX, "uroce%u", i);
		if (!device->name)
			device->name = options->default_names[i];
		if (!device->port.spec)
			device->port.spec = "loop";
	}
	if (config->socket_path)
		return 0;
	if (abi_default_socket(&options->default_socket))
		return error_set(error, ENAMETOOLONG,
				 "the default socket's path is too long: choose one with --socket");
	config->socket_path = options->default_socket.sun_path;
	return 0;
}

int options_parse(struct options *options, int argc, char **argv, struct error *error)
{
	int word = optind;
	int flag;

	*options = (struct options){.engine.device_count = 1};
	for (; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) != -1; word = optind) {
		int result;

		if (flag == ':')
			return error_set(error, EINVAL, "%s needs a value: see uroced --help",
					 argv[word]);
		if (flag == '?')
			return error_set(error, EINVAL, "unknown option '%s': see uroced --help",
					 argv[word]);
		result = apply(options, (enum flag)flag, optarg, error);
		if (result)
			return result;
	}
	if (optind == word && word < argc)
		return error_set(error, EINVAL,
				 "unexpected argument '%s': arguments for DPDK go after --",
				 argv[word]);
	options->engine.eal_arguments = argv + optind;
	options->engine.eal_argument_count = (unsigned int)(argc - optind);
	return fill_defaults(options, error);
}

void options_report(const char *who, const char *line)
{
	char plain[1024];

	snprintf(plain, sizeof(plain), "%s", line);
	for (char *c = plain; *c; c++) {
		if ((unsigned char)*c < ' ')
			*c = '?';
	}
	fprintf(stderr, "%s: %s\n", who, plain);
}
