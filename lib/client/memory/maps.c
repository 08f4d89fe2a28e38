/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/memory/maps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int maps_open(struct maps *maps)
{
	*maps = (struct maps){.file = fopen("/proc/thread-self/maps", "rce")};
	return maps->file ? 0 : -errno;
}

/* A line is "START-END rwxs OFFSET DEVICE INODE PATH". */
bool maps_next(struct maps *maps, struct vma *vma)
{
	char *rest;

	if (getline(&maps->line, &maps->size, maps->file) <= 0)
		return false;
	vma->start = strtoul(maps->line, &rest, 16);
	vma->end = strtoul(rest + 1, &rest, 16);
	vma->readable = rest[1] == 'r';
	vma->writable = rest[2] == 'w';
	vma->shared = rest[4] == 's';
	vma->offset = strtoull(rest + 5, &rest, 16);
	vma->path = rest + strcspn(rest, "/[\n");
	return true;
}

void maps_close(struct maps *maps)
{
	free(maps->line);
	fclose(maps->file);
}
