/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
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

int abi_memory_map(int fd, void **base, size_t *size)
{
	const int seals = fcntl(fd, F_GET_SEALS);
	struct statfs filesystem;
	struct stat file;

	if (fstat(fd, &file) < 0 || fstatfs(fd, &filesystem) < 0)
		return -errno;
	/* A hole in a file of huge pages raises SIGBUS when none is left to fill it. */
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || filesystem.f_type != TMPFS_MAGIC)
		return -EPERM;

	*size = (size_t)file.st_size;
	*base = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return *base == MAP_FAILED ? -errno : 0;
}
