/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloading catches programs with a run path of their own, and the library path catches those that
 * dlopen("librdmacm.so") or are given an LD_PRELOAD of their own, so both are set.
 */
#include "uroce/dropins.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"

/* clang-format off */
static const struct dropin {
	const char *file;
	const char *build_dir;
} dropins[] = {
	{"libibverbs.so.1", "../../drivers/verbs"},
	{"librdmacm.so.1", "../../drivers/rdmacm"},
	{"liburoce-sysfs.so", "../../drivers/sysfs"},
	{"liburoce-alias.so", "../../drivers/standin"},
	{"libefa.so.1", "../../drivers/standin"},
	{"libhns.so.1", "../../drivers/standin"},
	{"libionic.so.1", "../../drivers/standin"},
	{"libmana.so.1", "../../drivers/standin"},
	{"libmlx4.so.1", "../../drivers/standin"},
	{"libmlx5.so.1", "../../drivers/standin"},
};
/* clang-format on */

/* Gives the full name of `dir`, which is relative to this program's folder, if `file` is in it. */
static bool find_dir(const char *dir, const char *file, char found[PATH_MAX])
{
	char self[PATH_MAX];
	char *path;
	bool there;

	if (!realpath("/proc/self/exe", self) ||
	    asprintf(&path, "%s/%s/%s", dirname(self), dir, file) < 0)
		return false;
	there = access(path, F_OK) == 0 && realpath(dirname(path), found);
	free(path);
	return there;
}

static bool find_dropin(const struct dropin *dropin, char dir[PATH_MAX])
{
	return find_dir(dropin->build_dir, dropin->file, dir) ||
	       find_dir(BIN_TO_DROPINS, dropin->file, dir);
}

static bool find_file(const char *dir, const char *name, char path[PATH_MAX])
{
	char found[PATH_MAX];

	return find_dir(dir, name, found) &&
	       snprintf(path, PATH_MAX, "%s/%s", found, name) < PATH_MAX;
}

void dropins_find_daemon(char path[PATH_MAX])
{
	static const char *const dirs[] = {"../uroced", ".", "../sbin"};

	for (size_t i = 0; i < COUNT_OF(dirs); i++)
		if (find_file(dirs[i], "uroced", path))
			return;
	snprintf(path, PATH_MAX, "uroced");
}

void dropins_become_helper(const char *command, char **argv)
{
	char build_dir[NAME_MAX], name[NAME_MAX], path[PATH_MAX];

	snprintf(build_dir, sizeof(build_dir), "../%s", command);
	snprintf(name, sizeof(name), "uroce-%s", command);
	if (!find_file(build_dir, name, path) && !find_file(BIN_TO_HELPERS, name, path)) {
		cli_fail(0, "cannot find %s in %s, seen from this program: install uroce again",
			 name, BIN_TO_HELPERS);
		return;
	}
	dropins_disable();
	execv(path, argv);
	cli_fail(0, "cannot run %s: %s", path, strerror(errno));
}

bool dropins_find_engine(char path[PATH_MAX])
{
	static const char file[] = "liburoce-engine.so";

	return find_file("../../lib/embed", file, path) || find_file(BIN_TO_DROPINS, file, path) ||
	       cli_fail(false, "cannot find %s: install uroce again, or leave out --in-process",
			file);
}

/* Takes `item` out of a variable that is a list with colons, and with `prepend` puts it first. */
static bool edit_list(const char *variable, const char *item, bool prepend)
{
	const char *rest = getenv(variable);
	const char *separator = prepend ? ":" : "";
	char *list = NULL;
	size_t size;
	FILE *out = open_memstream(&list, &size);
	bool done;

	if (!out)
		return false;
	if (prepend)
		fputs(item, out);
	while (rest && *rest) {
		const size_t len = strcspn(rest, ":");

		if (len != strlen(item) || strncmp(rest, item, len) != 0) {
			fprintf(out, "%s%.*s", separator, (int)len, rest);
			separator = ":";
		}
		rest += len + (rest[len] == ':');
	}
	done = fclose(out) == 0 && (size ? setenv(variable, list, 1) : unsetenv(variable)) == 0;
	free(list);
	return done;
}

static bool edit_environment(const struct dropin *dropin, const char *dir, bool enable)
{
	char path[2 * PATH_MAX];

	/* A space would split LD_PRELOAD. The loader finds a bare name through the library path. */
	snprintf(path, sizeof(path), "%s/%s", dir, dropin->file);
	return edit_list("LD_PRELOAD", strchr(dir, ' ') ? dropin->file : path, enable) &&
	       edit_list("LD_LIBRARY_PATH", dir, enable);
}

/*
 * Libraries built with AddressSanitizer need its runtime loaded before all else. A program that
 * brings the runtime must let ours come first; the user's own options follow this one, and win.
 */
static bool prepare_sanitizer(void)
{
	const void *symbol = dlsym(RTLD_DEFAULT, "__asan_init");
	Dl_info runtime;

	if (symbol && dladdr(symbol, &runtime))
		return edit_list("LD_PRELOAD", runtime.dli_fname, true);
	return edit_list("ASAN_OPTIONS", "verify_asan_link_order=0", true);
}

bool dropins_enable(void)
{
	char dir[PATH_MAX];
	bool done = true;

	if (!find_dropin(&dropins[0], dir))
		return cli_fail(false,
				"cannot find %s in %s, seen from this program: install uroce again",
				dropins[0].file, BIN_TO_DROPINS);
	if (strpbrk(dir, ":;"))
		return cli_fail(
			false,
			"the loader cannot search %s: move uroce to a path without ':' or ';'",
			dir);
	for (size_t i = COUNT_OF(dropins); done && i-- > 0;)
		if (find_dropin(&dropins[i], dir))
			done = edit_environment(&dropins[i], dir, true);
	if (!done || !prepare_sanitizer())
		return cli_fail(false, "cannot set the environment: %s", strerror(errno));
	return true;
}

void dropins_disable(void)
{
	char dir[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(dropins); i++)
		if (find_dropin(&dropins[i], dir))
			edit_environment(&dropins[i], dir, false);
}
