/* SPDX-License-Identifier: BSD-3-Clause */
#include "secret_dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

bool secret_dir_make(const char *parent, char path[PATH_MAX])
{
	uint64_t secret;

	if (getentropy(&secret, sizeof(secret)) < 0)
		return false;
	snprintf(path, PATH_MAX, "%s/%016" PRIx64, parent, secret);
	return mkdir(path, 0700) == 0 && chmod(path, 01777) == 0 && chmod(parent, 0711) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): the limit on descriptors bounds the depth. */
void secret_dir_remove(int parent_fd, const char *name)
{
	const int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	while (dir && (entry = readdir(dir))) {
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			secret_dir_remove(fd, entry->d_name);
	}
	unlinkat(parent_fd, name, dir ? AT_REMOVEDIR : 0);
	if (dir)
		closedir(dir);
}
