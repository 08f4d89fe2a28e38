/* SPDX-License-Identifier: BSD-3-Clause */
/* Names and formats are those of Linux's Documentation/ABI/stable/sysfs-class-infiniband. */
#include "observe/sysfs.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "abi/sysfs.h"
#include "control/device.h"
#include "observe/sysfs_counters.h"

#define STAGING "/staging"
#define PORT_FORMAT ABI_SYSFS_DEVICES "/%s/ports/1"
#define WALK_FDS 8
#define GROUPS_TEXT_MAX sizeof("0000:0000:0000:0000:0000:0000:0000:0000")

struct sysfs {
	struct event *timer;
	bool failing; /* to write the counters, which is logged once */
	struct {
		bool link_up;
		struct sysfs_counters counters;
	} devices[LIMIT_DEVICES];
};

/* A place in the tree. After a failure nothing more is written. */
struct cursor {
	char path[PATH_MAX];
	size_t root_len;
	size_t dir_len;
	int error; /* the first, as a negative errno */
};

static void cursor_init(struct cursor *at, const struct control *control)
{
	*at = (struct cursor){0};
	at->root_len = (size_t)snprintf(at->path, sizeof(at->path), "%s" ABI_SYSFS_SUFFIX,
					control->config.socket_path);
	at->dir_len = at->root_len;
}

static void note_failure(struct cursor *at, bool failed)
{
	if (failed && !at->error)
		at->error = -errno;
}

/* Goes to a folder, named from the root, and makes all of it that is missing. */
__attribute__((format(printf, 2, 3))) static void enter(struct cursor *at, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(at->path + at->root_len, sizeof(at->path) - at->root_len, format, arguments);
	va_end(arguments);
	at->dir_len = strlen(at->path);

	for (size_t end = at->root_len + 1; end <= at->dir_len; end++) {
		const char next = at->path[end];

		if (next != '/' && next != '\0')
			continue;
		at->path[end] = '\0';
		note_failure(at, mkdir(at->path, 0755) < 0 && errno != EEXIST);
		at->path[end] = next;
	}
}

static const char *path_of(struct cursor *at, const char *name)
{
	snprintf(at->path + at->dir_len, sizeof(at->path) - at->dir_len, "/%s", name);
	return at->path;
}

static void put(struct cursor *at, const char *name, const char *text)
{
	FILE *file = at->error ? NULL : fopen(path_of(at, name), "we");

	if (file)
		fprintf(file, "%s\n", text);
	note_failure(at, !file || fclose(file) != 0);
}

static int remove_entry(const char *path, const struct stat *status __rte_unused,
			int kind __rte_unused, struct FTW *walk __rte_unused)
{
	return remove(path);
}

static void remove_tree(const char *path)
{
	nftw(path, remove_entry, WALK_FDS, FTW_DEPTH | FTW_PHYS);
}

/* sysfs writes GUIDs and GIDs in groups of four hex digits, with no zeros left out. */
static const char *in_groups(const uint8_t *bytes, size_t len, char text[GROUPS_TEXT_MAX])
{
	size_t used = 0;

	for (size_t i = 0; i < len; i += 2)
		used += (size_t)snprintf(text + used, GROUPS_TEXT_MAX - used, "%s%02x%02x",
					 i ? ":" : "", bytes[i], bytes[i + 1]);
	return text;
}

static void write_gid(struct cursor *at, unsigned int index, const struct port_gid *gid)
{
	const struct ip_addr addr = gid->valid ? gid->addr : (struct ip_addr){0};
	char text[GROUPS_TEXT_MAX];
	char name[16];

	snprintf(name, sizeof(name), "%u", index);
	enter(at, STAGING "/ports/1/gids");
	put(at, name, in_groups(addr.bytes, sizeof(addr.bytes), text));
	if (!gid->valid)
		return;
	enter(at, STAGING "/ports/1/gid_attrs/types");
	put(at, name, "RoCE v2");
	if (!gid->ifindex)
		return;
	enter(at, STAGING "/ports/1/gid_attrs/ndevs");
	put(at, name, gid->ifname);
	if (!gid->vlan_id)
		enter(at, STAGING "/device/net/%s", gid->ifname);
}

/* A device in software is as near to one CPU as to another. The mask is in words of 32 bits. */
static void write_locality(struct cursor *at)
{
	const int cpus = RTE_MIN(get_nprocs_conf(), CPU_SETSIZE);
	char mask[CPU_SETSIZE / 32 * sizeof("ffffffff")];
	int used = snprintf(mask, sizeof(mask), "%x", UINT32_MAX >> (-cpus & 31));

	for (int left = cpus - 32; left > 0; left -= 32)
		used += snprintf(mask + used, sizeof(mask) - (size_t)used, ",ffffffff");
	put(at, "local_cpus", mask);
	put(at, "numa_node", "-1");
}

/* Moves a staged file or folder into the device's, so that a reader sees the old or the new. */
static void install(struct cursor *at, const struct device *device, const char *name)
{
	char staged[PATH_MAX];
	const char *target;

	enter(at, STAGING);
	snprintf(staged, sizeof(staged), "%s", path_of(at, name));
	enter(at, ABI_SYSFS_DEVICES "/%s", device->config->name);
	target = path_of(at, name);
	/* The exchange fails the first time, and on file systems that lack it. */
	if (!at->error && renameat2(AT_FDCWD, staged, AT_FDCWD, target, RENAME_EXCHANGE) < 0) {
		remove_tree(target);
		note_failure(at, rename(staged, target) < 0);
	}
}

/* Writes all that follows the port's state. A GID's attributes are there before it is. */
static void write_link(struct cursor *at, const struct device *device)
{
	static const char *const staged[] = {
		"node_guid",	"sys_image_guid", "device",	   "ports/1/gid_attrs",
		"ports/1/gids", "ports/1/rate",	  "ports/1/state", "ports/1/phys_state",
	};
	const struct port_state *state = port_state(device->port);
	struct abi_device description;
	char text[GROUPS_TEXT_MAX];

	device_describe(device, &description);
	enter(at, STAGING);
	put(at, "node_guid", in_groups(description.guid, sizeof(description.guid), text));
	put(at, "sys_image_guid", text);
	enter(at, STAGING "/device");
	write_locality(at);
	enter(at, STAGING "/ports/1");
	put(at, "state", device->link_up ? "4: ACTIVE" : "1: DOWN");
	put(at, "phys_state", device->link_up ? "5: LinkUp" : "3: Disabled");
	put(at, "rate", abi_rate_of(state->speed_mbps)->text);
	enter(at, STAGING "/ports/1/gid_attrs");
	for (unsigned int i = 0; i < PORT_GIDS; i++)
		write_gid(at, i, &state->gids[i]);

	for (size_t i = 0; i < RTE_DIM(staged); i++)
		install(at, device, staged[i]);
	enter(at, STAGING);
	remove_tree(at->path);
}

/* Ethernet has no LIDs and no subnet manager, but libibumad insists on their files. */
static void write_constants(struct cursor *at, const struct device *device)
{
	const char *name = device->config->name;
	char mask[sizeof("0x00000000")];

	enter(at, ABI_SYSFS_DEVICES "/%s", name);
	put(at, "node_type", "1: CA");
	put(at, "node_desc", name);
	put(at, "hca_type", "uroce");
	put(at, "board_id", "uroce");
	put(at, "hw_rev", "0");
	put(at, "fw_ver", UROCE_VERSION);
	enter(at, PORT_FORMAT, name);
	put(at, "link_layer", "Ethernet");
	put(at, "lid", "0x0");
	put(at, "lid_mask_count", "0");
	put(at, "sm_lid", "0x0");
	put(at, "sm_sl", "0");
	snprintf(mask, sizeof(mask), "0x%08x", ABI_PORT_CAPABILITIES);
	put(at, "cap_mask", mask);
	enter(at, PORT_FORMAT "/pkeys", name);
	put(at, "0", "0xffff");
	enter(at, PORT_FORMAT "/counters", name);
	enter(at, PORT_FORMAT "/hw_counters", name);
}

/* Makes no folder, so that it costs no system call while nothing is counted. */
static void write_counters(struct cursor *at, struct device *device)
{
	struct sysfs *sysfs = device->control->sysfs;

	snprintf(at->path + at->root_len, sizeof(at->path) - at->root_len, PORT_FORMAT,
		 device->config->name);
	if (!at->error)
		at->error = sysfs_counters_write(&sysfs->devices[device->index].counters, device,
						 at->path);
}

/* Programs check that the node is a character device which they may use, but never open it. */
static void write_node(struct cursor *at, const struct device *device)
{
	char node[ABI_NAME_MAX];

	snprintf(node, sizeof(node), ABI_SYSFS_NODE_FORMAT, (int)device->index);
	enter(at, ABI_SYSFS_VERBS "/%s", node);
	put(at, "ibdev", device->config->name);
	enter(at, ABI_SYSFS_NODES);
	note_failure(at, symlink("/dev/null", path_of(at, node)) < 0);
}

static void log_failure(struct control *control, const struct cursor *at)
{
	log_error(&control->log, "can't update %.*s: %s", (int)at->root_len, at->path,
		  strerror(-at->error));
}

static void update_link(const struct device *device)
{
	struct sysfs *sysfs = device->control->sysfs;
	bool *was_up = &sysfs->devices[device->index].link_up;
	struct cursor at;

	sysfs->devices[device->index].counters.link_downed += *was_up && !device->link_up;
	*was_up = device->link_up;
	cursor_init(&at, device->control);
	write_link(&at, device);
	if (at.error)
		log_failure(device->control, &at);
}

static void update_counters(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	struct control *control = arg;
	struct cursor at;

	cursor_init(&at, control);
	for (unsigned int i = 0; i < control->device_count; i++)
		write_counters(&at, control->devices[i]);
	if (at.error && !control->sysfs->failing)
		log_failure(control, &at);
	control->sysfs->failing = at.error;
}

void sysfs_cmd_refresh(struct request *req)
{
	update_counters(-1, 0, req->client->control);
}

/* From here on the folder is ours to remove. */
static int follow_changes(struct control *control)
{
	static const struct timeval period = {.tv_sec = SYSFS_COUNTERS_LIFESPAN_MS / 1000};
	struct sysfs *sysfs = control->sysfs = calloc(1, sizeof(*sysfs));

	if (!sysfs)
		return -ENOMEM;
	control->on_port_change = update_link;
	sysfs->timer = event_new(control->events, -1, EV_PERSIST, update_counters, control);
	return sysfs->timer && event_add(sysfs->timer, &period) == 0 ? 0 : -ENOMEM;
}

int sysfs_create(struct control *control, struct error *error)
{
	struct stat status;
	struct cursor at;

	cursor_init(&at, control);
	/* Reuse only our own folder: the owner of any other could redirect our writes. */
	if (lstat(at.path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid())
		remove_tree(at.path);
	note_failure(&at, mkdir(at.path, 0755) < 0);
	if (!at.error)
		at.error = follow_changes(control);

	for (unsigned int i = 0; i < control->device_count && !at.error; i++) {
		struct device *device = control->devices[i];

		control->sysfs->devices[i].link_up = device->link_up;
		write_constants(&at, device);
		write_link(&at, device);
		write_counters(&at, device);
		write_node(&at, device);
	}
	if (at.error)
		return error_set(error, -at.error, "can't write %.*s (%s): choose another --socket",
				 (int)at.root_len, at.path, strerror(-at.error));
	return 0;
}

void sysfs_remove(struct control *control)
{
	struct cursor at;

	if (!control->sysfs)
		return;
	if (control->sysfs->timer)
		event_free(control->sysfs->timer);
	free(control->sysfs);
	cursor_init(&at, control);
	remove_tree(at.path);
}
