/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

int abi_memory_create(const char *name, size_t size)
{
	const int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int error;

	if (fd < 0)
		return -errno;
	if (ftruncate(fd, (off_t)size) == 0 &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
		return fd;
	error = -errno;
	close(fd);
	return error;
}

int abi_memory_create_huge(const char *name, size_t *size, void **base)
{
	const int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_HUGETLB);
	struct stat file;
	int error = ENOMEM;

	if (fd < 0)
		return -errno;
	if (fstat(fd, &file) == 0 && *size >= (size_t)file.st_blksize / 2) {
		*size = roundup(*size, (size_t)file.st_blksize);
		*base = fallocate(fd, 0, 0, (off_t)*size) == 0 &&
					fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0
				? mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
				: MAP_FAILED;
		if (*base != MAP_FAILED)
			return fd;
		error = errno;
	}
	close(fd);
	return -error;
}

int abi_memory_publish(const char *name, size_t size, void **base)
{
	const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL;
	const int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int error;

	if (fd < 0)
		return -errno;
	*base = ftruncate(fd, (off_t)size) == 0
			? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
			: MAP_FAILED;
	if (*base != MAP_FAILED && fcntl(fd, F_ADD_SEALS, seals) == 0)
		return fd;
	error = -errno;
	if (*base != MAP_FAILED)
		munmap(*base, size);
	close(fd);
	return error;
}

/*
 * A hole in a file of huge pages raises SIGBUS when none is left to fill it. The seal refuses new
 * holes, and later mappings for writing, and then those that are there are filled.
 */
static bool rule_out_holes(int fd, size_t size)
{
	return fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) == 0 &&
	       fallocate(fd, 0, 0, (off_t)size) == 0;
}

int abi_memory_map(int fd, void **base, size_t *size)
{
	const int seals = fcntl(fd, F_GET_SEALS);
	struct statfs filesystem;
	struct stat file;

	if (fstat(fd, &file) < 0 || fstatfs(fd, &filesystem) < 0)
		return -errno;
	if (seals < 0 || !(seals & F_SEAL_SHRINK) ||
	    (filesystem.f_type != TMPFS_MAGIC && filesystem.f_type != HUGETLBFS_MAGIC))
		return -EPERM;

	*size = (size_t)file.st_size;
	*base = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (*base == MAP_FAILED)
		return -errno;
	if (filesystem.f_type == TMPFS_MAGIC || rule_out_holes(fd, *size))
		return 0;
	munmap(*base, *size);
	return -EPERM;
}
