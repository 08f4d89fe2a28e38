/* SPDX-License-Identifier: BSD-3-Clause */
#include "options.h"

#include "cli/cli.h"

int options_read(char **argv, struct run_options *options)
{
	static const char socket_is[] = "--socket=";
	const bool has_options = argv[1] && argv[1][0] == '-';
	char **next = argv + 1;
	char **kept = argv;

	*options = (struct run_options){.daemon = argv};
	for (; has_options && *next && strcmp(*next, "--") != 0; next++) {
		if (strcmp(*next, "--help") == 0 || (next == argv + 1 && strcmp(*next, "-h") == 0))
			options->help = true;
		else if (strcmp(*next, "--in-process") == 0)
			options->in_process = true;
		else if (strcmp(*next, "--require-rdma") == 0)
			options->requires_rdma = true;
		else if (strncmp(*next, socket_is, strlen(socket_is)) == 0)
			options->socket = *next + strlen(socket_is);
		else if (strcmp(*next, "--socket") != 0)
			*kept++ = *next;
		else if (next[1] && strcmp(next[1], "--") != 0)
			options->socket = *++next;
		else
			return cli_fail(EXIT_USAGE, "--socket needs a path");
	}
	options->program = has_options && *next ? next + 1 : next;
	*kept = NULL;
	if (!options->program[0] && !options->help)
		return cli_fail(EXIT_USAGE, "name a program after `--`: see `uroce run --help`");
	return 0;
}

const char *option_value(char *const *word, const char *flag)
{
	const size_t len = strlen(flag);

	if (strncmp(*word, flag, len) != 0)
		return NULL;
	if ((*word)[len] == '=')
		return *word + len + 1;
	return (*word)[len] ? NULL : word[1];
}
