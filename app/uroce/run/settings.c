/* SPDX-License-Identifier: BSD-3-Clause */
/* Only uroced knows the file's syntax, and `uroced --check` prints its settings in one form. */
#include "settings.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "options.h"
#include "uroce/dropins.h"

#define WORDS_MAX 1024

/* A pipe could be read only once. */
static bool names_regular_file(char *const *options)
{
	struct stat status;
	bool regular = false;

	for (; *options; options++) {
		const char *path = option_value(options, "--config");

		if (path)
			regular = *path == '~' ||
				  (stat(path, &status) == 0 && S_ISREG(status.st_mode));
	}
	return regular;
}

static bool run_check(char *const *options, int output)
{
	char path[PATH_MAX];
	char *argv[WORDS_MAX] = {path, "--check"};
	posix_spawn_file_actions_t actions;
	int status = -1;
	pid_t pid;

	for (size_t i = 2; *options && i < WORDS_MAX - 1; i++)
		argv[i] = *options++;
	dropins_find_daemon(path);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	if (!*options && posix_spawnp(&pid, path, &actions, NULL, argv, environ) == 0)
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	posix_spawn_file_actions_destroy(&actions);
	return status == 0;
}

/* Each line is `key = value`. `uroce run` chooses the socket, whatever the file says. */
static void read_flags(FILE *lines, char *flags[WORDS_MAX])
{
	char line[2 * PATH_MAX], key[32];
	size_t count = 0;

	while (count < WORDS_MAX - 1 && fgets(line, sizeof(line), lines)) {
		int start = 0;

		if (sscanf(line, " %31[a-z-] = %n", key, &start) == 1 &&
		    strcmp(key, "socket") != 0 &&
		    asprintf(&flags[count], "--%s=%.*s", key, (int)strcspn(line + start, "\n"),
			     line + start) > 0)
			count++;
	}
	flags[count] = NULL;
}

char **settings_expand(char **options)
{
	static char *flags[WORDS_MAX];
	FILE *lines = names_regular_file(options) ? tmpfile() : NULL;

	if (!lines)
		return options;
	if (run_check(options, fileno(lines)) && fseek(lines, 0, SEEK_SET) == 0)
		read_flags(lines, flags);
	fclose(lines);
	return *flags ? flags : options;
}
