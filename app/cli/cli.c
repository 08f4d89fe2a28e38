/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/cli.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

#define SILENCE_S 5

static pid_t stopped_daemon;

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
	const int error = path ? abi_socket_address(address, path) : client_find_socket(address);

	if (error == -ENOENT)
		return cli_fail(false,
				"the socket's path starts with a ~ that names no home folder");
	return !error ||
	       cli_fail(false, "the socket's path is longer than %zu bytes: choose a shorter one",
			sizeof(address->sun_path) - 1);
}

bool cli_is_absent(int error)
{
	return error == -ENOENT || error == -ECONNREFUSED;
}

pid_t cli_stopped_peer(int socket)
{
	const pid_t pid = abi_peer(socket).pid;
	char text[256] = "";
	const char *name_end;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);
	file = fopen(text, "re");
	if (!file)
		return 0;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	name_end = strrchr(text, ')');
	return name_end && strncmp(name_end, ") T", strlen(") T")) == 0 ? pid : 0;
}

static int while_late(int socket, unsigned int seconds)
{
	stopped_daemon = cli_stopped_peer(socket);
	if (stopped_daemon)
		return -CLI_STOPPED;
	if (seconds == SILENCE_S)
		cli_fail(0, "still waiting: the daemon (pid %d) has not answered for %d seconds",
			 abi_peer(socket).pid, SILENCE_S);
	return 0;
}

int cli_connect(struct client_connection *connection, const char *socket)
{
	return client_connect_untrusted(connection, socket, while_late);
}

int cli_call(const char *socket, struct abi_request *request, struct abi_reply *reply,
	     struct abi_fds *fds)
{
	struct client_connection connection;
	int error = cli_connect(&connection, socket);

	reply->reason[0] = '\0';
	if (error)
		return error;
	/* A command lists the devices in order to use one. */
	if (request->op == ABI_LIST_DEVICES && !abi_trusts_peer(connection.fd))
		error = -CLIENT_UNTRUSTED;
	else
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
	if (error == -CLI_STOPPED)
		return cli_fail(EXIT_FAILURE,
				"the daemon on %s is stopped: `kill -CONT %d` resumes it", socket,
				stopped_daemon);
	if (error == -EAGAIN)
		return cli_fail(EXIT_FAILURE,
				"the daemon on %s takes no connections: see if it is stopped",
				socket);
	if (error == -EACCES && access(socket, F_OK) < 0)
		return cli_fail(
			EXIT_FAILURE,
			"cannot look for a daemon on %s: this user may not enter its folder",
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
