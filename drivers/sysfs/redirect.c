/* SPDX-License-Identifier: BSD-3-Clause */
#include "sysfs/redirect.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "abi/sysfs.h"
#include "client/connection/connection.h"
#include "sysfs/wrap.h"

/* The dot tells our redirection from a program that names the daemon's folder itself. */
#define MARK ABI_SYSFS_SUFFIX "/."
#define KEYWORD "infiniband"

static const struct root {
	const char *parent, *path;
} roots[] = {
	{CLASS_FOLDER, ABI_SYSFS_DEVICES},
	{CLASS_FOLDER, ABI_SYSFS_VERBS},
	{"/dev", ABI_SYSFS_NODES},
};

static bool stat_real(int dir, const char *path, struct stat64 *file)
{
	return NEXT("fstatat64", fstatat64)(dir, path, file, AT_EMPTY_PATH) == 0;
}

static bool is_same(int dir, const char *path, const char *other)
{
	struct stat64 a, b;

	return stat_real(dir, path, &a) && stat_real(AT_FDCWD, other, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static bool in_tree(const char *parent, const char *rest, char buffer[REDIRECT_MAX])
{
	struct sockaddr_un daemon;

	return client_find_socket(&daemon) == 0 &&
	       snprintf(buffer, REDIRECT_MAX, "%s" MARK "%s/%s", daemon.sun_path, parent, rest) <
		       REDIRECT_MAX;
}

/* The kernel says what folder `name` is in, so that every way to spell that is the same. */
static bool find_root(int dir, const char *path, const char *name, char buffer[REDIRECT_MAX])
{
	const size_t len = strcspn(name, "/");

	if ((name != path && name[-1] != '/') ||
	    snprintf(buffer, REDIRECT_MAX, "%.*s", (int)(name - path), path) >= REDIRECT_MAX)
		return false;
	for (size_t i = 0; i < sizeof(roots) / sizeof(roots[0]); i++) {
		const struct root *root = &roots[i];
		const char *last = root->path + strlen(root->parent) + 1;

		/* A container may have no /sys at all. */
		if (strlen(last) == len && strncmp(name, last, len) == 0 &&
		    (strncmp(path, root->path, name - path + len) == 0 ||
		     is_same(dir, buffer, root->parent)))
			return in_tree(root->parent, name, buffer);
	}
	return false;
}

/* Between requests the daemon renews the counters only once a second. */
static void refresh_counters(void)
{
	struct client_connection connection;
	struct abi_reply reply;

	if (client_connect(&connection, NULL) == 0) {
		client_call(&connection, &(struct abi_request){.op = ABI_REFRESH_SYSFS}, &reply);
		client_disconnect(&connection);
	}
}

static const char *find(int dir, const char *path, char buffer[REDIRECT_MAX])
{
	/* A walk that has come down from /sys/class must get back there. */
	if (strcmp(path, "..") == 0)
		return in_tree(CLASS_FOLDER, "", buffer) && is_same(dir, path, buffer)
			       ? CLASS_FOLDER
			       : path;
	for (const char *name = path; (name = strstr(name, KEYWORD)); name++) {
		if (!find_root(dir, path, name, buffer))
			continue;
		if (strstr(name, "counters"))
			refresh_counters();
		return buffer;
	}
	return path;
}

const char *redirect(int dir, const char *path, char buffer[REDIRECT_MAX])
{
	const int saved_errno = errno;

	path = path ? find(dir, path, buffer) : NULL;
	errno = saved_errno;
	return path;
}

size_t redirect_prefix(const char *path)
{
	const char *mark = strstr(path, MARK "/");

	return mark ? (size_t)(mark - path) + strlen(MARK) : 0;
}

bool is_class_folder(int dir)
{
	const int saved_errno = errno;
	const bool same = is_same(dir, "", CLASS_FOLDER);

	errno = saved_errno;
	return same;
}

bool is_only_ours(const char *path)
{
	const int saved_errno = errno;
	struct stat64 file;
	const bool only =
		!stat_real(AT_FDCWD, path, &file) && stat_real(AT_FDCWD, REDIRECTED, &file);

	errno = saved_errno;
	return only;
}
