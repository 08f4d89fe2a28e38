/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends the C library's calls on /sys/class/infiniband and /dev/infiniband to the daemon's files.
 * These wrappers never look into a struct, so each is a void pointer here.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/types.h>

#include "abi/sysfs.h"
#include "sysfs/redirect.h"
#include "sysfs/wrap.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): types and lists of parameters take none. */
#define WRAP(type, name, parameters, ...)                     \
	DEFINE(type, name, parameters)                        \
	{                                                     \
		return NEXT(#name, shim_##name)(__VA_ARGS__); \
	}

/* The mode is there only when the flags say that a file may be made. */
#define WRAP_OPEN(name, parameters, ...)                                   \
	DEFINE(int, name, parameters)                                      \
	{                                                                  \
		mode_t mode = 0;                                           \
		va_list rest;                                              \
                                                                           \
		va_start(rest, flags);                                     \
		if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE) \
			mode = va_arg(rest, mode_t);                       \
		va_end(rest);                                              \
		return NEXT(#name, shim_##name)(__VA_ARGS__, flags, mode); \
	}

/* Programs built before glibc 2.33 call these, which dlsym() no longer finds. */
#define WRAP_OLD_STAT(name, parameters, ...)        \
	DEFINE(int, name, parameters)               \
	{                                           \
		(void)version;                      \
		return shim_fstatat64(__VA_ARGS__); \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP_OPEN(open, (const char *path, int flags, ...), REDIRECTED)
WRAP_OPEN(open64, (const char *path, int flags, ...), REDIRECTED)
WRAP_OPEN(openat, (int dir, const char *path, int flags, ...), dir, REDIRECTED_AT(dir))
WRAP_OPEN(openat64, (int dir, const char *path, int flags, ...), dir, REDIRECTED_AT(dir))
WRAP(int, __open_2, (const char *path, int flags), REDIRECTED, flags)
WRAP(int, __open64_2, (const char *path, int flags), REDIRECTED, flags)
WRAP(int, __openat_2, (int dir, const char *path, int flags), dir, REDIRECTED_AT(dir), flags)
WRAP(int, __openat64_2, (int dir, const char *path, int flags), dir, REDIRECTED_AT(dir), flags)
WRAP(void *, fopen, (const char *path, const char *mode), REDIRECTED, mode)
WRAP(void *, fopen64, (const char *path, const char *mode), REDIRECTED, mode)
WRAP(void *, freopen, (const char *path, const char *mode, void *file), REDIRECTED, mode, file)
WRAP(void *, freopen64, (const char *path, const char *mode, void *file), REDIRECTED, mode, file)

WRAP(int, chdir, (const char *path), REDIRECTED)
WRAP(void *, opendir, (const char *path), REDIRECTED)
WRAP(int, scandir, (const char *path, void *list, void *filter, void *order),
     REDIRECTED, list, filter, order)
WRAP(int, scandir64, (const char *path, void *list, void *filter, void *order),
     REDIRECTED, list, filter, order)
WRAP(int, scandirat, (int dir, const char *path, void *list, void *filter, void *order),
     dir, REDIRECTED_AT(dir), list, filter, order)
WRAP(int, scandirat64, (int dir, const char *path, void *list, void *filter, void *order),
     dir, REDIRECTED_AT(dir), list, filter, order)

WRAP(int, access, (const char *path, int mode), REDIRECTED, mode)
WRAP(int, eaccess, (const char *path, int mode), REDIRECTED, mode)
WRAP(int, euidaccess, (const char *path, int mode), REDIRECTED, mode)
WRAP(int, faccessat, (int dir, const char *path, int mode, int flags),
     dir, REDIRECTED_AT(dir), mode, flags)

WRAP(int, stat, (const char *path, void *file), REDIRECTED, file)
WRAP(int, stat64, (const char *path, void *file), REDIRECTED, file)
WRAP(int, lstat, (const char *path, void *file), REDIRECTED, file)
WRAP(int, lstat64, (const char *path, void *file), REDIRECTED, file)
WRAP(int, fstatat, (int dir, const char *path, void *file, int flags),
     dir, REDIRECTED_AT(dir), file, flags)
WRAP(int, fstatat64, (int dir, const char *path, void *file, int flags),
     dir, REDIRECTED_AT(dir), file, flags)
WRAP(int, statx, (int dir, const char *path, int flags, unsigned int mask, void *file),
     dir, REDIRECTED_AT(dir), flags, mask, file)
WRAP(int, statfs, (const char *path, void *system), REDIRECTED, system)
WRAP(int, statfs64, (const char *path, void *system), REDIRECTED, system)
WRAP(int, statvfs, (const char *path, void *system), REDIRECTED, system)
WRAP(int, statvfs64, (const char *path, void *system), REDIRECTED, system)
WRAP(long, pathconf, (const char *path, int name), REDIRECTED, name)
WRAP(ssize_t, listxattr, (const char *path, char *names, size_t size), REDIRECTED, names, size)
WRAP(ssize_t, llistxattr, (const char *path, char *names, size_t size), REDIRECTED, names, size)
WRAP(ssize_t, getxattr, (const char *path, const char *name, void *value, size_t size),
     REDIRECTED, name, value, size)
WRAP(ssize_t, lgetxattr, (const char *path, const char *name, void *value, size_t size),
     REDIRECTED, name, value, size)

/* Where pointers have 64 bits, every version of struct stat is the same. */
#ifdef __LP64__
WRAP_OLD_STAT(__xstat, (int version, const char *path, void *file), AT_FDCWD, path, file, 0)
WRAP_OLD_STAT(__xstat64, (int version, const char *path, void *file), AT_FDCWD, path, file, 0)
WRAP_OLD_STAT(__lxstat, (int version, const char *path, void *file),
	      AT_FDCWD, path, file, AT_SYMLINK_NOFOLLOW)
WRAP_OLD_STAT(__lxstat64, (int version, const char *path, void *file),
	      AT_FDCWD, path, file, AT_SYMLINK_NOFOLLOW)
WRAP_OLD_STAT(__fxstatat, (int version, int dir, const char *path, void *file, int flags),
	      dir, path, file, flags)
WRAP_OLD_STAT(__fxstatat64, (int version, int dir, const char *path, void *file, int flags),
	      dir, path, file, flags)
#endif

WRAP(ssize_t, readlink, (const char *path, char *target, size_t size), REDIRECTED, target, size)
WRAP(ssize_t, readlinkat, (int dir, const char *path, char *target, size_t size),
     dir, REDIRECTED_AT(dir), target, size)
WRAP(ssize_t, __readlink_chk, (const char *path, char *target, size_t size, size_t room),
     REDIRECTED, target, size, room)
WRAP(ssize_t, __readlinkat_chk, (int dir, const char *path, char *target, size_t size, size_t room),
     dir, REDIRECTED_AT(dir), target, size, room)
/* clang-format on */

/* Takes the daemon's folder off the front of what a redirected path has resolved to. */
static char *as_known(char *resolved, bool redirected)
{
	const char *rest = resolved && redirected ? strstr(resolved, ABI_SYSFS_SUFFIX "/") : NULL;

	if (!rest)
		return resolved;
	rest += strlen(ABI_SYSFS_SUFFIX);
	return memmove(resolved, rest, strlen(rest) + 1);
}

#define RESOLVE(name, ...)                                                             \
	({                                                                             \
		const char *real = REDIRECTED;                                         \
		as_known(NEXT(#name, shim_##name)(real, ##__VA_ARGS__), real != path); \
	})

DEFINE(char *, __realpath_chk, (const char *path, char *resolved, size_t room))
{
	return RESOLVE(__realpath_chk, resolved, room);
}

DEFINE(char *, canonicalize_file_name, (const char *path))
{
	return RESOLVE(canonicalize_file_name);
}

/* dlsym() may find the old version of realpath(), which does not allocate. */
DEFINE(char *, realpath, (const char *path, char *resolved))
{
	return resolved ? RESOLVE(realpath, resolved) : shim_canonicalize_file_name(path);
}
