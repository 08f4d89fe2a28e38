/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/descriptors.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

unsigned int descriptors_find(descriptor_test_fn *test, const void *arg, int *found,
			      unsigned int room)
{
	DIR *all = opendir("/proc/thread-self/fd");
	const struct dirent *entry;
	unsigned int count = 0;

	if (!all)
		return 0;
	while (count < room && (entry = readdir(all))) {
		const int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && test(fd, arg))
			found[count++] = fd;
	}
	closedir(all);
	return count;
}

void descriptor_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
