/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds a device's files with each of the C library's calls. Built with and without large files. */
#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cm_steps.h"

#define CLASS "/sys/class/infiniband"
#define STATE_IN_CLASS "infiniband/uroce0/ports/1/state"
#define STATE "/sys/class/" STATE_IN_CLASS
#define NODE "/dev/infiniband/uverbs0"

static int found;

static int visit(const char *path, const struct stat *file, int kind)
{
	MUST(strncmp(path, CLASS, strlen(CLASS)) == 0);
	found += strcmp(path, STATE) == 0 && kind == FTW_F && S_ISREG(file->st_mode);
	return 0;
}

static int visit_at(const char *path, const struct stat *file, int kind, struct FTW *at)
{
	MUST(path + at->base == strrchr(path, '/') + 1);
	return visit(path, file, kind);
}

static void walk_with_fts(int options)
{
	FTS *fts = fts_open((char *[]){CLASS, CLASS "/uroce0", NULL}, options, NULL);

	MUST(fts && fts_children(fts, 0));
	for (FTSENT *entry; (entry = fts_read(fts));) {
		MUST(entry->fts_pathlen == strlen(entry->fts_path));
		MUST(access(entry->fts_accpath, R_OK) == 0);
		visit(entry->fts_path, entry->fts_statp, entry->fts_info == FTS_F ? FTW_F : FTW_D);
		if (entry->fts_info == FTS_D && entry->fts_level == 1)
			fts_children(fts, 0);
	}
	MUST(fts_close(fts) == 0);
}

static void walks(void)
{
	glob_t matches;

	MUST(ftw(CLASS, visit, 4) == 0 && found == 1);
	MUST(nftw(CLASS "/", visit_at, 4, FTW_PHYS | FTW_CHDIR) == 0 && found == 2);
	walk_with_fts(FTS_PHYSICAL);
	walk_with_fts(FTS_LOGICAL);
	MUST(found == 6);
	MUST(glob("/sys/class/infini*/*/ports/?/state", 0, NULL, &matches) == 0);
	MUST(glob(NODE, GLOB_APPEND, NULL, &matches) == 0 && matches.gl_pathc == 2);
	MUST(strcmp(matches.gl_pathv[0], STATE) == 0 && !(matches.gl_flags & GLOB_ALTDIRFUNC));
	globfree(&matches);
}

static void expect_listing(int count, struct dirent ***entries)
{
	MUST(count == 3 && strcmp((*entries)[2]->d_name, "uroce0") == 0);
	while (count)
		free((*entries)[--count]);
	free(*entries);
}

static void expect_state(int fd)
{
	char text[16] = "";

	MUST(read(fd, text, sizeof(text) - 1) > 0 && strcmp(text, "4: ACTIVE\n") == 0);
}

int main(void)
{
	/* What the compiler can't know makes it call the checking variants. */
	volatile int flags = O_RDONLY;
	volatile size_t room = PATH_MAX;
	const int classes = open("/sys/class", O_RDONLY), root = open("/", O_PATH);
	struct dirent **entries;
	struct statvfs system;
	struct statx extended;
	struct stat file;
	char path[PATH_MAX];

	expect_state(open(STATE, flags));
	expect_state(open("//sys/class/../class//" STATE_IN_CLASS, O_RDONLY));
	expect_state(openat(classes, STATE_IN_CLASS, flags));
	expect_state(openat(root, &STATE[1], O_RDONLY));
	expect_state(fileno(freopen(STATE, "r", stdin)));
	expect_listing(scandir(CLASS, &entries, NULL, alphasort), &entries);
	expect_listing(scandirat(classes, "infiniband", &entries, NULL, alphasort), &entries);
	MUST(stat(STATE, &file) == 0 && lstat(STATE, &file) == 0 && statvfs(STATE, &system) == 0);
	MUST(fstatat(classes, STATE_IN_CLASS, &file, 0) == 0);
	MUST(statx(classes, STATE_IN_CLASS, 0, STATX_TYPE, &extended) == 0);
	MUST(access(STATE, R_OK) == 0 && faccessat(classes, STATE_IN_CLASS, R_OK, 0) == 0);
	MUST(readlink(NODE, path, room) > 0 && readlinkat(root, &NODE[1], path, room) > 0);
	MUST(realpath(CLASS "/./uroce0/ports/1/state", path) && strcmp(path, STATE) == 0);
	MUST(openat(root, STATE_IN_CLASS, O_RDONLY) == -1 && errno == ENOENT);
	walks();
	MUST(chdir("/sys/class") == 0);
	expect_state(open(STATE_IN_CLASS, O_RDONLY));
	return 0;
}
