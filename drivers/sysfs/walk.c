/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The calls that list folders. The C library's glob(), ftw() and fts_read() reach the kernel
 * without passing our other wrappers, and the paths that they report must be those that the program
 * knows.
 */
#undef _FILE_OFFSET_BITS /* both sizes are wrapped */

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "abi/sysfs.h"
#include "sysfs/redirect.h"
#include "sysfs/wrap.h"

static const char *const classes[] = {ABI_SYSFS_DEVICES, ABI_SYSFS_VERBS};

/* The listing of /sys/class that this thread is adding to, and how far it has got. */
static _Thread_local const DIR *extended;
static _Thread_local size_t next_class;

/* After a listing's real entries, gives the names that it lacks. */
static const char *next_missing(DIR *dir, bool had_entry)
{
	if (had_entry) {
		if (dir == extended)
			extended = NULL;
		return NULL;
	}
	if (!is_class_folder(dirfd(dir)))
		return NULL;
	if (dir != extended)
		next_class = 0;
	extended = dir;
	while (next_class < sizeof(classes) / sizeof(classes[0])) {
		if (is_only_ours(classes[next_class++]))
			return classes[next_class - 1] + sizeof(CLASS_FOLDER);
	}
	return NULL;
}

static bool may_match_ours(const char *pattern)
{
	return strncmp(pattern, "/sys/", strlen("/sys/")) == 0 || strstr(pattern, "infiniband");
}

/* A walk's callback. One walk may start another. */
static _Thread_local void *visitor;

/* NOLINTBEGIN(bugprone-macro-parentheses): types take none. */
#define WRAP_READDIR(bits)                                                              \
	DEFINE(struct dirent##bits *, readdir##bits, (DIR * dir))                       \
	{                                                                               \
		static _Thread_local struct dirent##bits added;                         \
		struct dirent##bits *entry = NEXT("readdir" #bits, readdir##bits)(dir); \
		const char *name = next_missing(dir, entry);                            \
                                                                                        \
		if (!name)                                                              \
			return entry;                                                   \
		added = (struct dirent##bits){                                          \
			.d_ino = 1, .d_reclen = sizeof(added), .d_type = DT_DIR};       \
		memcpy(added.d_name, name, strlen(name));                               \
		return &added;                                                          \
	}

#define WRAP_GLOB(bits)                                                                         \
	DEFINE(int, glob##bits,                                                                 \
	       (const char *pattern, int flags, int (*on_error)(const char *, int),             \
		glob##bits##_t *found))                                                         \
	{                                                                                       \
		const int ours = pattern && found && may_match_ours(pattern)                    \
					 ? GLOB_ALTDIRFUNC & ~flags                             \
					 : 0;                                                   \
                                                                                                \
		if (ours) {                                                                     \
			found->gl_opendir = (void *)opendir;                                    \
			found->gl_readdir = (void *)shim_readdir##bits;                         \
			found->gl_closedir = (void *)closedir;                                  \
			found->gl_stat = stat##bits;                                            \
			found->gl_lstat = lstat##bits;                                          \
		}                                                                               \
                                                                                                \
		const int result =                                                              \
			NEXT("glob" #bits, glob##bits)(pattern, flags | ours, on_error, found); \
                                                                                                \
		if (ours)                                                                       \
			found->gl_flags &= ~ours;                                               \
		return result;                                                                  \
	}

/* Runs `call` with `visitor` set, and with `real` for the root. */
#define WALK(call)                             \
	({                                     \
		const char *real = REDIRECTED; \
		void *outer = visitor;         \
                                               \
		visitor = visit;               \
		const int result = call;       \
		visitor = outer;               \
		result;                        \
	})

#define WRAP_FTW(bits)                                                                            \
	static int visit_ftw##bits(const char *path, const struct stat##bits *file, int kind)     \
	{                                                                                         \
		return ((__ftw##bits##_func_t)visitor)(path + redirect_prefix(path), file, kind); \
	}                                                                                         \
                                                                                                  \
	static int visit_nftw##bits(const char *path, const struct stat##bits *file, int kind,    \
				    struct FTW *at)                                               \
	{                                                                                         \
		const int prefix = (int)redirect_prefix(path);                                    \
                                                                                                  \
		return ((__nftw##bits##_func_t)visitor)(                                          \
			path + prefix, file, kind, &(struct FTW){at->base - prefix, at->level});  \
	}                                                                                         \
                                                                                                  \
	DEFINE(int, ftw##bits, (const char *path, __ftw##bits##_func_t visit, int fds))           \
	{                                                                                         \
		return WALK(NEXT("ftw" #bits,                                                     \
				 ftw##bits)(real, real == path ? visit : visit_ftw##bits, fds));  \
	}                                                                                         \
                                                                                                  \
	DEFINE(int, nftw##bits,                                                                   \
	       (const char *path, __nftw##bits##_func_t visit, int fds, int flags))               \
	{                                                                                         \
		return WALK(NEXT("nftw" #bits, nftw##bits)(                                       \
			real, real == path ? visit : visit_nftw##bits, fds, flags));              \
	}

/*
 * All entries share one buffer for their paths. The current one is moved past our prefix while the
 * program has it, and back before the C library looks at it again.
 */
#define WRAP_FTS(bits)                                                                           \
	static void restore_path##bits(FTS##bits *fts)                                           \
	{                                                                                        \
		FTSENT##bits *entry = fts->fts_cur;                                              \
                                                                                                 \
		if (entry && entry->fts_info != FTS_INIT) {                                      \
			entry->fts_pathlen += entry->fts_path - fts->fts_path;                   \
			entry->fts_path = fts->fts_path;                                         \
		}                                                                                \
	}                                                                                        \
                                                                                                 \
	static FTSENT##bits *shorten_path##bits(FTSENT##bits *entry)                             \
	{                                                                                        \
		if (entry && entry->fts_info != FTS_INIT) {                                      \
			const size_t prefix = redirect_prefix(entry->fts_path);                  \
                                                                                                 \
			entry->fts_path += prefix;                                               \
			entry->fts_pathlen -= prefix;                                            \
		}                                                                                \
		return entry;                                                                    \
	}                                                                                        \
                                                                                                 \
	DEFINE(FTS##bits *, fts##bits##_open, (char *const *paths, int options, void *order))    \
	{                                                                                        \
		char **real = redirect_all(paths);                                               \
		FTS##bits *fts =                                                                 \
			real ? NEXT("fts" #bits "_open", fts##bits##_open)(real, options, order) \
			     : NULL;                                                             \
                                                                                                 \
		free(real);                                                                      \
		return fts;                                                                      \
	}                                                                                        \
                                                                                                 \
	DEFINE(FTSENT##bits *, fts##bits##_read, (FTS##bits * fts))                              \
	{                                                                                        \
		restore_path##bits(fts);                                                         \
		return shorten_path##bits(NEXT("fts" #bits "_read", fts##bits##_read)(fts));     \
	}                                                                                        \
                                                                                                 \
	DEFINE(FTSENT##bits *, fts##bits##_children, (FTS##bits * fts, int options))             \
	{                                                                                        \
		restore_path##bits(fts);                                                         \
                                                                                                 \
		FTSENT##bits *children =                                                         \
			NEXT("fts" #bits "_children", fts##bits##_children)(fts, options);       \
                                                                                                 \
		shorten_path##bits(fts->fts_cur);                                                \
		return children;                                                                 \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* The list and the names that it needs are one allocation. */
static char **redirect_all(char *const *paths)
{
	size_t count = 0;

	while (paths[count])
		count++;

	char **real = calloc(count + 1, sizeof(*real) + REDIRECT_MAX);

	for (size_t i = 0; real && i < count; i++)
		real[i] = (char *)redirect(AT_FDCWD, paths[i],
					   (char *)(real + count + 1) + i * REDIRECT_MAX);
	return real;
}

WRAP_READDIR()
WRAP_READDIR(64)
WRAP_GLOB()
WRAP_GLOB(64)
WRAP_FTW()
WRAP_FTW(64)
WRAP_FTS()
WRAP_FTS(64)
