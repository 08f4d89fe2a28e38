/* SPDX-License-Identifier: BSD-3-Clause */
/* Another process's memory, reached through the kernel. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

enum address_space_access {
	ADDRESS_SPACE_UNREACHABLE,
	ADDRESS_SPACE_PROCESS_VM,
	ADDRESS_SPACE_MEM_FILE,
};

struct pager;

struct address_space {
	enum address_space_access access;
	pid_t pid;
	int mem_file;
	struct pager *pager; /* once the process has asked for one */
};

/* What the process says of itself, for address_space_open(). */
struct address_space_claim {
	pid_t pid;
	uid_t uid;
	int mem_file; /* its /proc/self/mem, or -1 */
	uint64_t probe_address;
	uint64_t probe_value;
};

/* Picks the fastest method that reads the probe value, if any. Duplicates `mem_file`. */
void address_space_open(struct address_space *space, const struct address_space_claim *claim);
void address_space_close(struct address_space *space);
const char *address_space_access_name(const struct address_space *space);

/* Each moves the `len` bytes at `address` from or to pieces of our own memory, in order. */
bool address_space_read(const struct address_space *space, uint64_t address, size_t len,
			const struct iovec *pieces, unsigned int count);
bool address_space_write(const struct address_space *space, uint64_t address, size_t len,
			 const struct iovec *pieces, unsigned int count);
