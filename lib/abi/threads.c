/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TASKS "/proc/self/task"
/* Beside its threads, that folder has links for "." and "..", and for the first thread's zombie. */
#define OTHER_LINKS 3

static bool is_pager(const char *comm)
{
	const int fd = open(comm, O_RDONLY | O_CLOEXEC);
	char name[sizeof(ABI_PAGER_NAME "\n")] = {0};
	bool found;

	if (fd < 0)
		return false;
	found = read(fd, name, sizeof(name) - 1) > 0 && strcmp(name, ABI_PAGER_NAME "\n") == 0;
	close(fd);
	return found;
}

static int count_pagers(void)
{
	glob_t comms = {0};
	int count = 0;

	glob(TASKS "/*/comm", GLOB_NOSORT, NULL, &comms);
	for (size_t i = 0; i < comms.gl_pathc; i++)
		count += is_pager(comms.gl_pathv[i]);
	globfree(&comms);
	return count;
}

/* A listing can miss a thread that starts meanwhile, but the number of links is exact. */
int abi_count_surviving_threads(void)
{
	struct stat tasks;
	char link[1];
	int pagers;

	if (readlink("/proc/self/exe", link, sizeof(link)) >= 0 || errno != ENOENT)
		return -1;
	pagers = count_pagers();
	if (stat(TASKS, &tasks) < 0 || count_pagers() != pagers)
		return -1;
	return (int)tasks.st_nlink - OTHER_LINKS - pagers;
}
