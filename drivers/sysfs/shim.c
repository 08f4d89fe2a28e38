/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends the C library's calls on /sys/class/infiniband and /dev/infiniband to the daemon's files.
 *
 * The wrappers take their symbols' names through asm labels, which keeps them clear of the headers'
 * fortified and large-file variants. They never look into a struct, so each is a void pointer here.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "abi/sysfs.h"
#include "client/connection/connection.h"

#define REDIRECT_MAX 512

static bool is_under(const char *path, const char *dir)
{
	const size_t len = strlen(dir);

	return strncmp(path, dir, len) == 0 && (path[len] == '/' || path[len] == '\0');
}

/* Returns `path`, or for a file of an RDMA device its real name in `buffer`. Preserves errno. */
static const char *redirect(const char *path, char buffer[REDIRECT_MAX])
{
	struct sockaddr_un daemon;
	int saved_errno;

	if (!path || !(is_under(path, ABI_SYSFS_DEVICES) || is_under(path, ABI_SYSFS_VERBS) ||
		       is_under(path, ABI_SYSFS_NODES)))
		return path;
	saved_errno = errno;
	if (client_find_socket(&daemon) == 0 &&
	    snprintf(buffer, REDIRECT_MAX, "%s" ABI_SYSFS_SUFFIX "%s", daemon.sun_path, path) <
		    REDIRECT_MAX)
		path = buffer;
	errno = saved_errno;
	return path;
}

/* The definition that ours hides. Other libraries' constructors may call before ours could run. */
#define NEXT(name, wrapper)                                                       \
	({                                                                        \
		static void *_Atomic cached;                                      \
		void *next = atomic_load_explicit(&cached, memory_order_relaxed); \
		if (!next)                                                        \
			cached = next = dlsym(RTLD_NEXT, name);                   \
		(typeof(&(wrapper)))next;                                         \
	})

#define REDIRECTED redirect(path, (char[REDIRECT_MAX]){0})

/* NOLINTBEGIN(bugprone-macro-parentheses): types and lists of parameters take none. */
#define DEFINE(type, name, parameters)              \
	type shim_##name parameters __asm__(#name); \
	type shim_##name parameters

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
WRAP_OPEN(openat, (int dir, const char *path, int flags, ...), dir, REDIRECTED)
WRAP_OPEN(openat64, (int dir, const char *path, int flags, ...), dir, REDIRECTED)
WRAP(int, __open_2, (const char *path, int flags), REDIRECTED, flags)
WRAP(int, __open64_2, (const char *path, int flags), REDIRECTED, flags)
WRAP(int, __openat_2, (int dir, const char *path, int flags), dir, REDIRECTED, flags)
WRAP(int, __openat64_2, (int dir, const char *path, int flags), dir, REDIRECTED, flags)
WRAP(void *, fopen, (const char *path, const char *mode), REDIRECTED, mode)
WRAP(void *, fopen64, (const char *path, const char *mode), REDIRECTED, mode)

WRAP(int, chdir, (const char *path), REDIRECTED)
WRAP(void *, opendir, (const char *path), REDIRECTED)
WRAP(int, scandir, (const char *path, void *list, void *filter, void *order),
     REDIRECTED, list, filter, order)
WRAP(int, scandir64, (const char *path, void *list, void *filter, void *order),
     REDIRECTED, list, filter, order)

WRAP(int, access, (const char *path, int mode), REDIRECTED, mode)
WRAP(int, eaccess, (const char *path, int mode), REDIRECTED, mode)
WRAP(int, euidaccess, (const char *path, int mode), REDIRECTED, mode)
WRAP(int, faccessat, (int dir, const char *path, int mode, int flags), dir, REDIRECTED, mode, flags)

WRAP(int, stat, (const char *path, void *file), REDIRECTED, file)
WRAP(int, stat64, (const char *path, void *file), REDIRECTED, file)
WRAP(int, lstat, (const char *path, void *file), REDIRECTED, file)
WRAP(int, lstat64, (const char *path, void *file), REDIRECTED, file)
WRAP(int, fstatat, (int dir, const char *path, void *file, int flags), dir, REDIRECTED, file, flags)
WRAP(int, fstatat64, (int dir, const char *path, void *file, int flags),
     dir, REDIRECTED, file, flags)
WRAP(int, statx, (int dir, const char *path, int flags, unsigned int mask, void *file),
     dir, REDIRECTED, flags, mask, file)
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
#endif

WRAP(ssize_t, readlink, (const char *path, char *target, size_t size), REDIRECTED, target, size)
WRAP(ssize_t, readlinkat, (int dir, const char *path, char *target, size_t size),
     dir, REDIRECTED, target, size)
WRAP(ssize_t, __readlink_chk, (const char *path, char *target, size_t size, size_t room),
     REDIRECTED, target, size, room)
WRAP(char *, __realpath_chk, (const char *path, char *resolved, size_t room),
     REDIRECTED, resolved, room)
WRAP(char *, canonicalize_file_name, (const char *path), REDIRECTED)

/* dlsym() may find the old version of realpath(), which does not allocate. */
DEFINE(char *, realpath, (const char *path, char *resolved))
{
	return resolved ? NEXT("realpath", shim_realpath)(REDIRECTED, resolved)
			: shim_canonicalize_file_name(path);
}
/* clang-format on */
