/* SPDX-License-Identifier: BSD-3-Clause */
#include "in_process.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "client/connection/embed.h"
#include "secret_dir.h"
#include "uroce/dropins.h"

/* The program may change its directory before the socket exists. */
static bool make_absolute(struct sockaddr_un *socket)
{
	char here[PATH_MAX];
	char full[2 * PATH_MAX];

	if (socket->sun_path[0] == '/' || !getcwd(here, sizeof(here)))
		return true;
	snprintf(full, sizeof(full), "%s/%s", here, socket->sun_path);
	return cli_socket(full, socket);
}

/* `first` goes before the options, unless it is NULL. */
static bool export_options(const char *first, char *const *options)
{
	for (unsigned int i = 0;; i++) {
		const char *word = first && i == 0 ? first : *options++;
		char name[32];

		snprintf(name, sizeof(name), ABI_EMBED_WORD_VARIABLE, i);
		if (!word)
			return unsetenv(name) == 0;
		if (setenv(name, word, 1) < 0)
			return false;
	}
}

int in_process_enable(struct daemon_paths *paths, char *const *options)
{
	struct sockaddr_un *socket = &paths->socket;
	const struct abi_embed *table;
	char path[PATH_MAX];
	const char *why;

	if (!make_absolute(socket) || !dropins_find_engine(path))
		return EXIT_FAILURE;
	if (setenv(ABI_EMBED_PATH_VARIABLE, path, 1) < 0 ||
	    setenv(ABI_EMBED_SOCKET_VARIABLE, socket->sun_path, 1) < 0 ||
	    !export_options(paths->is_secret ? SECRET_DIR_SOCKET_MODE : NULL, options))
		return cli_fail(EXIT_FAILURE, "cannot set the environment: %s", strerror(errno));
	table = client_load_engine(&why);
	return table ? table->check() : cli_fail(EXIT_FAILURE, "cannot load the engine: %s", why);
}
