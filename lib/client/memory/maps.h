/* SPDX-License-Identifier: BSD-3-Clause */
/* This process's mappings, in order of address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct maps {
	FILE *file;
	char *line;
	size_t size;
};

struct vma {
	uintptr_t start;
	uintptr_t end;
	uint64_t offset;
	bool readable;
	bool writable;
	bool shared;
	char *path; /* starts with a slash for a file; good until the next call */
};

/* Returns 0 or a negative errno. */
int maps_open(struct maps *maps);
bool maps_next(struct maps *maps, struct vma *vma);
void maps_close(struct maps *maps);
