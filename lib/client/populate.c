/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/populate.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

int client_check_mapped(uintptr_t address, size_t length, bool writable)
{
	const uintptr_t end = address + length;
	FILE *maps = fopen("/proc/thread-self/maps", "re");
	char *line = NULL;
	size_t size = 0;

	if (!maps)
		return -errno;
	/* The lines are in order of address, and start "FIRST-PAST rw". */
	while (address < end && getline(&line, &size, maps) > 0) {
		char *rest;
		const uintptr_t first = strtoul(line, &rest, 16);
		const uintptr_t past = strtoul(rest + 1, &rest, 16);

		if (past <= address)
			continue;
		if (first > address || (writable ? rest[2] != 'w' : rest[1] != 'r'))
			break;
		address = past;
	}
	free(line);
	fclose(maps);
	return address < end ? -EFAULT : 0;
}

int client_populate(uintptr_t address, size_t length, bool writable)
{
	const int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	const uintptr_t first = address & -(uintptr_t)getpagesize();

	if (address + length < address)
		return -EINVAL;
	if (length == 0 ||
	    TEMP_FAILURE_RETRY(madvise((void *)first, address + length - first, advice)) == 0)
		return 0;
	/* EINVAL means missing rights or unknown advice; only the second fails on no bytes too. */
	if (errno == EINVAL && madvise(NULL, 0, advice) < 0)
		return client_check_mapped(address, length, writable);
	return -EFAULT;
}
