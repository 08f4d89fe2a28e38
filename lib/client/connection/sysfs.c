/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/connection/sysfs.h"

#include <stdio.h>

#include "client/connection/connection.h"

static bool is_under(const char *path, const char *dir)
{
	const size_t len = strlen(dir);

	return strncmp(path, dir, len) == 0 && (path[len] == '/' || path[len] == '\0');
}

const char *client_sysfs_path(const char *path, char buffer[CLIENT_SYSFS_PATH_MAX])
{
	struct sockaddr_un daemon;
	int saved_errno;

	if (!path || !(is_under(path, ABI_SYSFS_DEVICES) || is_under(path, ABI_SYSFS_VERBS) ||
		       is_under(path, ABI_SYSFS_NODES)))
		return path;
	saved_errno = errno;
	if (client_find_socket(&daemon) == 0 &&
	    snprintf(buffer, CLIENT_SYSFS_PATH_MAX, "%s" ABI_SYSFS_SUFFIX "%s", daemon.sun_path,
		     path) < CLIENT_SYSFS_PATH_MAX)
		path = buffer;
	errno = saved_errno;
	return path;
}
