/* SPDX-License-Identifier: BSD-3-Clause */
/* Names and formats are those of Linux's Documentation/ABI/stable/sysfs-class-infiniband. */
#include "observe/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "abi/sysfs.h"
#include "control/device.h"

#define STAGING "/staging"
#define WALK_FDS 8
#define GROUPS_TEXT_MAX sizeof("0000:0000:0000:0000:0000:0000:0000:0000")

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

static void write_port(struct cursor *at, const struct port_state *state, bool up)
{
	enter(at, STAGING "/ports/1");
	put(at, "state", up ? "4: ACTIVE" : "1: DOWN");
	put(at, "phys_state", up ? "5: LinkUp" : "3: Disabled");
	put(at, "link_layer", "Ethernet");
	enter(at, STAGING "/ports/1/pkeys");
	put(at, "0", "0xffff");
	for (unsigned int i = 0; i < PORT_GIDS; i++)
		write_gid(at, i, &state->gids[i]);
}

/* A device in software is as near to one CPU as to another. The mask is in words of 32 bits. */
static void write_locality(struct cursor *at)
{
	const int cpus = RTE_MIN(get_nprocs_conf(), CPU_SETSIZE);
	char mask[CPU_SETSIZE / 32 * sizeof("ffffffff")];
	int used = snprintf(mask, sizeof(mask), "%x", UINT32_MAX >> (-cpus & 31));

	for (int left = cpus - 32; left > 0; left -= 32)
		used += snprintf(mask + used, sizeof(mask) - (size_t)used, ",ffffffff");
	enter(at, STAGING "/device");
	put(at, "local_cpus", mask);
	put(at, "numa_node", "-1");
}

static void write_device(struct cursor *at, const struct device *device)
{
	struct abi_device description;
	char text[GROUPS_TEXT_MAX];
	char staging[PATH_MAX];
	const char *target;

	device_describe(device, &description);
	enter(at, STAGING);
	snprintf(staging, sizeof(staging), "%s", at->path);
	put(at, "node_type", "1: CA");
	put(at, "node_guid", in_groups(description.guid, sizeof(description.guid), text));
	put(at, "sys_image_guid", text);
	put(at, "fw_ver", UROCE_VERSION);
	put(at, "board_id", "uroce");
	write_locality(at);
	write_port(at, port_state(device->port), device->link_up);

	enter(at, ABI_SYSFS_DEVICES);
	target = path_of(at, description.name);
	/* The exchange fails the first time, and on file systems that lack it. */
	if (!at->error && renameat2(AT_FDCWD, staging, AT_FDCWD, target, RENAME_EXCHANGE) < 0) {
		remove_tree(target);
		note_failure(at, rename(staging, target) < 0);
	}
	remove_tree(staging);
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

/* A reader sees all of the old files or all of the new. */
static void update(const struct device *device)
{
	struct cursor at;

	cursor_init(&at, device->control);
	write_device(&at, device);
	if (at.error)
		log_error(&device->control->log, "can't update %.*s: %s", (int)at.root_len, at.path,
			  strerror(-at.error));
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
		control->on_port_change = update;

	for (unsigned int i = 0; i < control->device_count && !at.error; i++) {
		write_device(&at, control->devices[i]);
		write_node(&at, control->devices[i]);
	}
	if (at.error)
		return error_set(error, -at.error, "can't write %.*s (%s): choose another --socket",
				 (int)at.root_len, at.path, strerror(-at.error));
	return 0;
}

void sysfs_remove(struct control *control)
{
	struct cursor at;

	cursor_init(&at, control);
	if (control->on_port_change)
		remove_tree(at.path);
}
