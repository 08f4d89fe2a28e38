/* SPDX-License-Identifier: BSD-3-Clause */
/* Another process's memory, reached through the kernel. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

enum space_access {
	SPACE_UNREACHABLE,
	SPACE_PROCESS_VM,
	SPACE_MEM_FILE,
};

struct pager;

struct space {
	enum space_access access;
	pid_t pid;
	int mem_file;
	struct pager *pager; /* once the process has asked for one */
};

/* What the process says of itself, for space_open(). */
struct space_claim {
	pid_t pid;
	uid_t uid;
	int mem_file; /* its /proc/self/mem, or -1 */
	uint64_t probe_address;
	uint64_t probe_value;
};

/* Takes the fastest way that finds the probe value, if any does. Keeps no descriptor of the
 * caller's. */
void space_open(struct space *space, const struct space_claim *claim);
void space_close(struct space *space);
const char *space_access_name(const struct space *space);

/* Each moves the `len` bytes at `address` from or to pieces of our own memory, in order. */
bool space_read(const struct space *space, uint64_t address, size_t len, const struct iovec *pieces,
		unsigned int count);
bool space_write(const struct space *space, uint64_t address, size_t len,
		 const struct iovec *pieces, unsigned int count);
