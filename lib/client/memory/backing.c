/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/memory/backing.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "client/memory/maps.h"

#define PAGEMAP_FILE_OR_SHARED (1ULL << 61)
#define PAGEMAP_BURST 512U

/* Much quicker than reading the list of mappings. False also if it can't be found out. */
static bool is_anonymous(uintptr_t address, size_t length)
{
	const uintptr_t page = (uintptr_t)getpagesize();
	const uintptr_t end = (address + length - 1) / page + 1;
	const int pagemap = open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t entries[PAGEMAP_BURST];
	bool anonymous = true;

	if (pagemap < 0)
		return false;
	for (uintptr_t next = address / page; anonymous && next < end; next += PAGEMAP_BURST) {
		const size_t count = MIN(end - next, PAGEMAP_BURST);

		anonymous = pread(pagemap, entries, count * sizeof(*entries),
				  (off_t)(next * sizeof(*entries))) ==
			    (ssize_t)(count * sizeof(*entries));
		for (size_t i = 0; anonymous && i < count; i++)
			anonymous = !(entries[i] & PAGEMAP_FILE_OR_SHARED);
	}
	close(pagemap);
	return anonymous;
}

/* The file may have been deleted, so its folder is asked. */
static bool is_in_memory(char *path)
{
	static const char *const kernels_own[] = {"/dev/zero", "/memfd:", "/SYSV",
						  "/anon_hugepage"};
	struct statfs filesystem;

	for (size_t i = 0; i < sizeof(kernels_own) / sizeof(*kernels_own); i++) {
		if (strncmp(path, kernels_own[i], strlen(kernels_own[i])) == 0)
			return true;
	}
	return path[0] != '/' ||
	       (statfs(dirname(path), &filesystem) == 0 &&
		(filesystem.f_type == TMPFS_MAGIC || filesystem.f_type == HUGETLBFS_MAGIC));
}

struct backing backing_of(uintptr_t address, size_t length, bool written)
{
	struct backing backing = {.shared = true};
	struct maps maps;
	struct vma vma;

	if (!length || is_anonymous(address, length) || maps_open(&maps))
		return (struct backing){0};
	while (maps_next(&maps, &vma) && vma.start < address + length) {
		if (vma.end <= address)
			continue;
		backing.shared &= vma.shared;
		/* Writing has given a private mapping anonymous copies of the file's pages. */
		backing.pageable |= (vma.shared || !written) && !is_in_memory(vma.path);
	}
	maps_close(&maps);
	return backing;
}
