/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/cli.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "client/connection/connection.h"

int cli_fail(int status, const char *format, ...)
{
	char line[2 * PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	abi_make_printable(line);
	fprintf(stderr, "uroce: %s\n", line);
	return status;
}

void cli_exit(int status)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		status = cli_fail(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
	exit(status);
}

const struct option *cli_next_option(int argc, char **argv, const char *letters,
				     const struct option *known, const char *usage)
{
	const int letter = getopt_long(argc, argv, letters, known, NULL);

	if (letter == 'h') {
		fputs(usage, stdout);
		cli_exit(EXIT_SUCCESS);
	}
	if (letter == ':' || letter == '?')
		exit(cli_fail(EXIT_USAGE, "%s '%s': see `uroce %s --help`",
			      letter == ':' ? "no value for" : "unknown option", argv[optind - 1],
			      argv[0]));
	while (known->name && known->val != letter)
		known++;
	return known->name ? known : NULL;
}

void cli_limit_arguments(int argc, char **argv, int most)
{
	if (argc - optind > most)
		exit(cli_fail(EXIT_USAGE, "unexpected argument '%s': see `uroce %s --help`",
			      argv[optind + most], argv[0]));
}

bool cli_number(const char *text, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && !*end && !errno;
}

uint64_t cli_count(const struct option *option, uint64_t most)
{
	uint64_t value;

	if (!cli_number(optarg, &value) || value < 1 || value > most)
		exit(cli_fail(EXIT_USAGE,
			      "--%s takes a whole number from 1 to %" PRIu64 ", not '%s'",
			      option->name, most, optarg));
	return value;
}

double cli_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

bool cli_socket(const char *path, struct sockaddr_un *address)
{
	if ((path ? abi_socket_address(address, path) : client_find_socket(address)) == 0)
		return true;
	cli_fail(EXIT_FAILURE, "the socket's path is longer than %zu bytes: choose a shorter one",
		 sizeof(address->sun_path) - 1);
	return false;
}

bool cli_is_absent(int error)
{
	return error == -ENOENT || error == -ECONNREFUSED;
}

int cli_call(const char *socket, struct abi_request *request, struct abi_reply *reply,
	     struct abi_fds *fds)
{
	struct client_connection connection;
	/* A command lists the devices in order to use one. */
	int error = request->op == ABI_LIST_DEVICES ? client_connect(&connection, socket)
						    : client_connect_untrusted(&connection, socket);

	reply->reason[0] = '\0';
	if (error)
		return error;
	error = client_call_fds(&connection, request, NULL, reply, fds);
	client_disconnect(&connection);
	return error;
}

int cli_call_failed(const char *socket, int error, const struct abi_reply *reply)
{
	if (cli_is_absent(error))
		return cli_fail(
			EXIT_FAILURE,
			"no daemon listens on %s: start uroced, or name its socket with --socket",
			socket);
	if (error == -CLIENT_UNTRUSTED && !reply->reason[0])
		return cli_fail(EXIT_FAILURE,
				"the daemon on %s is another user's, and would get the program's "
				"memory: set " ABI_TRUSTED_UID_VARIABLE
				" to that user's number to allow it",
				socket);
	if (error == -EPROTO)
		return cli_fail(EXIT_FAILURE,
				"the daemon on %s is of another version than uroce " UROCE_VERSION
				": restart it from this installation",
				socket);
	return cli_fail(EXIT_FAILURE, "cannot use the daemon on %s: %s", socket,
			reply->reason[0] ? reply->reason : strerror(-error));
}
