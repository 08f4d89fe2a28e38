/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/option_table.h"

#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "control/device.h"
#include "control/impair.h"
#include "engine/listener.h"
#include "net/host_if.h"
#include "observe/metrics.h"

#define CNP_INTERVAL_MAX_US 1000000U
#define QUOTA_BYTES_MIN (4ULL << 20)
#define BLANKS " \t"
#define FIELD(name) .offset = offsetof(struct engine_config, name)

/* `format` describes what the option takes. */
__attribute__((format(printf, 3, 4))) static int
bad_value(const struct setting *setting, struct error *error, const char *format, ...)
{
	char takes[128];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(takes, sizeof(takes), format, arguments);
	va_end(arguments);
	return error_set(error, EINVAL, "%s%s takes %s, not '%s'", setting->line ? "" : "--",
			 setting->option->name, takes, setting->value);
}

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

static bool read_cpu_list(const char *text, cpu_set_t *cpus)
{
	CPU_ZERO(cpus);
	for (;; text++) {
		unsigned int first;
		unsigned int last;

		text += strspn(text, BLANKS);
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

static int take_number(const struct setting *setting, unsigned int min, unsigned int max,
		       unsigned int *number, struct error *error)
{
	const char *rest = setting->value;

	if (read_number(&rest, max, number) && !*rest && *number >= min)
		return 0;
	return bad_value(setting, error, "a number from %u to %u", min, max);
}

static void *field_of(struct engine_config *config, const struct setting *setting)
{
	return (char *)config + setting->option->offset;
}

static int set_count(struct engine_config *config, const struct setting *setting,
		     struct error *error)
{
	unsigned int number = 0;
	const int result = take_number(setting, 1, setting->option->max, &number, error);

	*(uint64_t *)field_of(config, setting) = number;
	return result;
}

/* Takes "", "B", "M", "MB" and "MiB" alike. All are powers of 1024, as is usual for memory. */
static bool read_unit(const char *text, double *bytes)
{
	static const char prefixes[] = "kKmMgGtT";
	const char *prefix = *text ? strchr(prefixes, *text) : NULL;

	*bytes = prefix ? (double)(1ULL << (10 * ((prefix - prefixes) / 2 + 1))) : 1;
	text += prefix != NULL;
	return !*text || strcasecmp(text, "b") == 0 || (prefix && strcasecmp(text, "ib") == 0);
}

/* Not strtod(), which follows the locale of a program that embeds the engine. */
static double read_decimal(const char **text)
{
	double value = 0;
	double scale = 1;

	while (isdigit((unsigned char)**text))
		value = 10 * value + (*(*text)++ - '0');
	if (**text != '.')
		return value;
	for (++*text; isdigit((unsigned char)**text); ++*text) {
		value = 10 * value + (**text - '0');
		scale *= 10;
	}
	return value / scale;
}

static int set_size(struct engine_config *config, const struct setting *setting,
		    struct error *error)
{
	const char *rest = setting->value;
	const double count = read_decimal(&rest);
	double unit;

	if (!read_unit(rest + strspn(rest, BLANKS), &unit) ||
	    !(count * unit >= QUOTA_BYTES_MIN && count * unit < 0x1p63))
		return bad_value(setting, error, "a size from 4M up, as in 64M or 1.5G");
	*(uint64_t *)field_of(config, setting) = (uint64_t)(count * unit);
	return 0;
}

static int set_switch(struct engine_config *config, const struct setting *setting,
		      struct error *error)
{
	static const char *const words[] = {"no", "yes", "off", "on", "false", "true", "0", "1"};
	bool *on = field_of(config, setting);

	for (size_t i = 0; i < RTE_DIM(words); i++) {
		*on = i % 2;
		if (strcasecmp(setting->value, words[i]) == 0)
			return 0;
	}
	return bad_value(setting, error, "yes or no");
}

static struct device_config *last_device(struct engine_config *config)
{
	return &config->devices[config->device_count - 1];
}

static int add_port(struct engine_config *config, const struct setting *setting,
		    struct error *error)
{
	if (last_device(config)->port.spec) {
		if (config->device_count == LIMIT_DEVICES)
			return error_set(
				error, EINVAL,
				"a daemon takes at most %d ports: start another for the rest",
				LIMIT_DEVICES);
		config->device_count++;
	}
	last_device(config)->port.spec = setting->value;
	return 0;
}

static int add_address(struct engine_config *config, const struct setting *setting,
		       struct error *error)
{
	struct port_config *port = &last_device(config)->port;
	struct port_prefix prefix;

	if (!read_prefix(setting->value, &prefix))
		return bad_value(
			setting, error,
			"a unicast address and a prefix length, as in 192.0.2.1/24 or 2001:db8::1/64");
	for (unsigned int i = 0; i < port->address_count; i++) {
		if (ip_equal(&port->addresses[i].addr, &prefix.addr))
			return error_set(error, EINVAL, "this port has the address %s already",
					 setting->value);
	}
	if (port->address_count == PORT_CONFIG_ADDRESSES)
		return error_set(error, EINVAL, "a port takes at most %d addresses",
				 PORT_CONFIG_ADDRESSES);
	port->addresses[port->address_count++] = prefix;
	return 0;
}

static int set_mtu(struct engine_config *config, const struct setting *setting, struct error *error)
{
	return take_number(setting, PORT_MTU_MIN, PORT_MTU_MAX, &last_device(config)->port.mtu,
			   error);
}

static int set_host_if(struct engine_config *config, const struct setting *setting,
		       struct error *error)
{
	last_device(config)->port.host_if = setting->value;
	/* Only the name is checked here. The port finds out whether it can be created. */
	return host_if_check(setting->value, error) == -EINVAL ? -EINVAL : 0;
}

static int set_pfc(struct engine_config *config, const struct setting *setting, struct error *error)
{
	struct port_config *port = &last_device(config)->port;
	const char *rest = setting->value;
	unsigned int priority = 0;

	port->has_pfc = strcasecmp(rest, "off") != 0;
	if (port->has_pfc && (!read_number(&rest, PORT_PFC_PRIORITY_MAX, &priority) || *rest))
		return bad_value(setting, error, "a priority from 0 to %d, or off",
				 PORT_PFC_PRIORITY_MAX);
	port->pfc_priority = (uint8_t)priority;
	return 0;
}

static int set_device(struct engine_config *config, const struct setting *setting,
		      struct error *error)
{
	last_device(config)->name = setting->value;
	return device_check_name(setting->value, error);
}

static int set_impair(struct engine_config *config, const struct setting *setting,
		      struct error *error)
{
	last_device(config)->impairment = setting->value;
	return impairment_parse(&(struct impairment){0}, setting->value, error);
}

static int set_cores(struct engine_config *config, const struct setting *setting,
		     struct error *error)
{
	cpu_set_t cpus;

	if (!read_cpu_list(setting->value, &cpus) || CPU_COUNT(&cpus) > LIMIT_WORKERS)
		return bad_value(setting, error, "a list of at most %d CPUs, as in 2,4-6",
				 LIMIT_WORKERS);
	config->cpu_count = 0;
	for (unsigned int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &cpus))
			config->cpus[config->cpu_count++] = cpu;
	}
	return 0;
}

static int set_congestion(struct engine_config *config, const struct setting *setting,
			  struct error *error)
{
	config->ignores_cnps = strcasecmp(setting->value, "none") == 0;
	if (config->ignores_cnps || strcasecmp(setting->value, "dcqcn") == 0)
		return 0;
	return bad_value(setting, error, "dcqcn or none");
}

static int set_cnp_interval(struct engine_config *config, const struct setting *setting,
			    struct error *error)
{
	return take_number(setting, 1, CNP_INTERVAL_MAX_US, &config->cnp_interval_us, error);
}

static int add_eal(struct engine_config *config, const struct setting *setting, struct error *error)
{
	if (config->eal_argument_count == EAL_ARGUMENTS_MAX)
		return error_set(error, EINVAL, "there are more than %d arguments for DPDK",
				 EAL_ARGUMENTS_MAX);
	config->eal_arguments[config->eal_argument_count++] = (char *)setting->value;
	return 0;
}

static int set_socket(struct engine_config *config, const struct setting *setting,
		      struct error *error)
{
	config->socket_path = setting->value;
	return listener_check_path(setting->value, error);
}

static int set_socket_mode(struct engine_config *config, const struct setting *setting,
			   struct error *error)
{
	char *end;
	const unsigned long mode = strtoul(setting->value, &end, 8);

	config->socket_mode = (unsigned int)mode;
	if (isdigit((unsigned char)*setting->value) && !*end && mode > 0 && mode <= 0777)
		return 0;
	return bad_value(setting, error, "an octal mode, as in 660");
}

static int set_socket_group(struct engine_config *config, const struct setting *setting,
			    struct error *error)
{
	const struct group *group = getgrnam(setting->value);
	const char *rest = setting->value;

	config->has_socket_group = true;
	if (group)
		config->socket_group = group->gr_gid;
	else if (!read_number(&rest, UINT32_MAX - 1, &config->socket_group) || *rest)
		return bad_value(setting, error, "a group of this machine, or a number");
	return 0;
}

static int set_log_level(struct engine_config *config, const struct setting *setting,
			 struct error *error)
{
	if (log_level_parse(setting->value, &config->log_level))
		return 0;
	return bad_value(setting, error, "error, warning, info or debug");
}

static int set_metrics(struct engine_config *config, const struct setting *setting,
		       struct error *error)
{
	const bool off = strcasecmp(setting->value, "off") == 0;

	config->metrics_address = off ? NULL : setting->value;
	return off ? 0 : metrics_check_address(setting->value, error);
}

const struct option_row option_table[] = {
	{"port", "SPEC", add_port, OPTION_STARTS_DEVICE | OPTION_REPEATS | OPTION_PATH,
	 .heading = "Devices. Each --port starts another, to which the next six options belong",
	 .help = "loop (the default); udp:IFACE for other hosts, or udp\n"
		 "for the default route's interface; memif:PATH,\n"
		 "af_packet:IFACE, pci:ADDRESS, vmbus:UUID or\n"
		 "vdev:DEVARGS"},
	{"ip", "ADDR/LEN", add_address, OPTION_OF_DEVICE | OPTION_REPEATS,
	 .help = "an IPv4 or IPv6 address; may be repeated"},
	{"mtu", "BYTES", set_mtu, OPTION_OF_DEVICE,
	 .help = "the Ethernet MTU, from which the RoCE MTU follows"},
	{"host-if", "NAME", set_host_if, OPTION_OF_DEVICE,
	 .help = "a TAP interface that holds the addresses and gets\nall other traffic"},
	{"pfc", "PRIORITY", set_pfc, OPTION_OF_DEVICE,
	 .help = "a NIC's priority flow control, for 0 to 7 (off)"},
	{"device", "NAME", set_device, OPTION_OF_DEVICE,
	 .help = "the verbs device's name (uroce0, uroce1, ...)"},
	{"impair", "SPEC", set_impair, OPTION_OF_DEVICE,
	 .help = "faults to inject, as in loss=1%,seed=7\n(see uroce impair --help)"},

	{"cores", "LIST", set_cores, OPTION_SPACED, .heading = "The engine",
	 .help = "a worker pinned to each of these CPUs, as in 2,4-6"},
	{"busy-poll", NULL, set_switch, FIELD(busy_poll),
	 .help = "never sleep; --busy-poll=no undoes it"},
	{"congestion", "dcqcn|none", set_congestion,
	 .help = "how to answer congestion notifications (dcqcn)"},
	{"cnp-interval", "MICROSECONDS", set_cnp_interval,
	 .help = "the least time between those that one QP sends (50)"},
	{"eal", "WORD", add_eal, OPTION_REPEATS,
	 .help = "one argument for DPDK, as is each word after --"},

	{"socket", "PATH", set_socket, OPTION_PATH, .heading = "Programs",
	 .help = "where they connect (UROCE_SOCKET, or a default for\nthis user)"},
	{"socket-mode", "OCTAL", set_socket_mode, .help = "the socket's permissions (660)"},
	{"socket-group", "GROUP", set_socket_group, .help = "the socket's group (the daemon's)"},
	{"client-qps", "N", set_count, FIELD(quota[ABI_RESOURCE_QPS]), .max = LIMIT_QP,
	 .help = "the most QPs that one process holds of a device"},
	{"client-regions", "N", set_count, FIELD(quota[ABI_RESOURCE_REGIONS]), .max = LIMIT_MR,
	 .help = "the most memory regions"},
	{"client-registered", "SIZE", set_size, OPTION_SPACED,
	 FIELD(quota[ABI_RESOURCE_REGISTERED]),
	 .help = "the most bytes in those regions, as in 64M or 1.5G"},
	{"client-memory", "SIZE", set_size, OPTION_SPACED, FIELD(quota[ABI_RESOURCE_SHARED]),
	 .help = "the most bytes shared with the daemon"},

	{"log-level", "LEVEL", set_log_level, .heading = "Monitoring",
	 .help = "error, warning, info (the default) or debug"},
	{"metrics", "ADDRESS:PORT", set_metrics,
	 .help = "serve OpenMetrics there, as in 127.0.0.1:9479 (off)"},
	{"telemetry", NULL, set_switch, FIELD(telemetry),
	 .help = "answer on DPDK's telemetry socket"},

	{"config", "FILE", .traits = OPTION_FLAG_ONLY, .heading = "On the command line only",
	 .help = "read this configuration file; /dev/null for none"},
	{"check", .traits = OPTION_FLAG_ONLY, .action = ACTION_CHECK,
	 .help = "check the settings and print them; start nothing"},
	{"help", .traits = OPTION_FLAG_ONLY, .action = ACTION_HELP, .help = "print this"},
	{"version", .traits = OPTION_FLAG_ONLY, .action = ACTION_VERSION,
	 .help = "print the version"},
	{0},
};
