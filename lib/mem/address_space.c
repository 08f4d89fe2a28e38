/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/address_space.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "mem/pager.h"

/* Only the file reaches a process that is no longer dumpable, or whose first thread has ended. */
static bool needs_file(const struct address_space *space, ssize_t moved)
{
	return space->access != ADDRESS_SPACE_PROCESS_VM ||
	       (moved < 0 && (errno == EPERM || errno == ESRCH));
}

/* A file takes one range at a time. */
static size_t move_through_file(int file, enum address_space_direction direction,
				const struct iovec *ranges, unsigned int range_count,
				const struct iovec *pieces)
{
	size_t total = 0;

	for (const struct iovec *range = ranges; range < ranges + range_count; range++) {
		int count = 0;
		ssize_t moved;

		for (size_t len = 0; len < range->iov_len; count++)
			len += pieces[count].iov_len;
		moved = (direction == ADDRESS_SPACE_WRITE ? pwritev : preadv)(
			file, pieces, count, (off_t)(uintptr_t)range->iov_base);
		total += moved > 0 ? (size_t)moved : 0;
		if (moved != (ssize_t)range->iov_len)
			break;
		pieces += count;
	}
	return total;
}

size_t address_space_move(const struct address_space *space, enum address_space_direction direction,
			  const struct iovec *ranges, unsigned int range_count,
			  const struct iovec *pieces, unsigned int piece_count)
{
	ssize_t moved = -1;

	if (space->access == ADDRESS_SPACE_PROCESS_VM)
		moved = (direction == ADDRESS_SPACE_WRITE ? process_vm_writev : process_vm_readv)(
			space->pid, pieces, piece_count, ranges, range_count, 0);
	if (needs_file(space, moved))
		return move_through_file(space->mem_file, direction, ranges, range_count, pieces);
	return moved > 0 ? (size_t)moved : 0;
}

/* Any other file could block a worker, or act on a write with the daemon's rights. */
static bool is_mem_file(int fd)
{
	char link[48];
	char target[PATH_MAX] = {0};
	struct statfs filesystem;
	const char *name;

	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
	if (fstatfs(fd, &filesystem) < 0 || filesystem.f_type != PROC_SUPER_MAGIC ||
	    readlink(link, target, sizeof(target) - 1) < 0)
		return false;
	name = strrchr(target, '/');
	return name && strcmp(name, "/mem") == 0;
}

static bool finds_probe(const struct address_space *space, const struct address_space_claim *claim)
{
	uint64_t value;
	const struct iovec piece = {.iov_base = &value, .iov_len = sizeof(value)};

	return address_space_read(space, claim->probe_address, sizeof(value), &piece, 1) &&
	       value == claim->probe_value;
}

bool address_space_is_forbidden(const struct address_space_claim *claim)
{
	char byte;
	const struct iovec ours = {&byte, 1}, theirs = {(void *)(uintptr_t)claim->probe_address, 1};

	return claim->uid == geteuid() &&
	       process_vm_readv(claim->pid, &ours, 1, &theirs, 1, 0) < 0 && errno == EPERM;
}

void address_space_open(struct address_space *space, const struct address_space_claim *claim)
{
	/*
	 * process_vm is twice as fast, but a pid outlives exec: a client with fewer rights than
	 * ours could aim us at a setuid program. The file goes dead at exec.
	 */
	*space = (struct address_space){
		.access = ADDRESS_SPACE_PROCESS_VM, .pid = claim->pid, .mem_file = -1};
	if (claim->uid != geteuid() || claim->pid <= 0 || !finds_probe(space, claim))
		space->access = ADDRESS_SPACE_MEM_FILE;
	if (claim->mem_file >= 0 && is_mem_file(claim->mem_file))
		space->mem_file = fcntl(claim->mem_file, F_DUPFD_CLOEXEC, 0);
	if (!finds_probe(space, claim))
		address_space_close(space);
}

void address_space_close(struct address_space *space)
{
	if (space->access != ADDRESS_SPACE_UNREACHABLE && space->mem_file >= 0)
		close(space->mem_file);
	pager_destroy(space->pager);
	*space = (struct address_space){.access = ADDRESS_SPACE_UNREACHABLE, .mem_file = -1};
}

const char *address_space_access_name(const struct address_space *space)
{
	static const char *const names[] = {
		[ADDRESS_SPACE_UNREACHABLE] = "none",
		[ADDRESS_SPACE_PROCESS_VM] = "process_vm",
		[ADDRESS_SPACE_MEM_FILE] = "proc_mem",
	};

	return names[space->access];
}
