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

enum address_space_direction {
	ADDRESS_SPACE_READ,
	ADDRESS_SPACE_WRITE,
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

/* True if the process is our user's, and yet the kernel forbids the fastest method, as Yama does.
 */
bool address_space_is_forbidden(const struct address_space_claim *claim);

/* Picks the fastest method that reads the probe value, if any. Duplicates `mem_file`. */
void address_space_open(struct address_space *space, const struct address_space_claim *claim);
void address_space_close(struct address_space *space);
const char *address_space_access_name(const struct address_space *space);

/*
 * Moves bytes between ranges of the process's memory and pieces of ours, in order. No piece spans
 * two ranges. Returns how many it had moved when it came to the end or to a fault.
 */
size_t address_space_move(const struct address_space *space, enum address_space_direction direction,
			  const struct iovec *ranges, unsigned int range_count,
			  const struct iovec *pieces, unsigned int piece_count);

/* Each moves the `len` bytes at `address`, and returns false at a fault. */
static inline bool address_space_read(const struct address_space *space, uint64_t address,
				      size_t len, const struct iovec *pieces, unsigned int count)
{
	const struct iovec range = {(void *)(uintptr_t)address, len};

	return address_space_move(space, ADDRESS_SPACE_READ, &range, 1, pieces, count) == len;
}

static inline bool address_space_write(const struct address_space *space, uint64_t address,
				       size_t len, const struct iovec *pieces, unsigned int count)
{
	const struct iovec range = {(void *)(uintptr_t)address, len};

	return address_space_move(space, ADDRESS_SPACE_WRITE, &range, 1, pieces, count) == len;
}
