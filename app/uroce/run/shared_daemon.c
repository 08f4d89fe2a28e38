/* SPDX-License-Identifier: BSD-3-Clause */
#include "shared_daemon.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "net/route.h"
#include "port/drivers.h"
#include "shared_supervisor.h"

#define CONNECT_TIMEOUT_S 30
#define TRY_AGAIN (-1)

struct rendezvous {
	struct sockaddr_un name;
	socklen_t name_len;
	const char *socket;
	char **words;
	char port[128]; /* a word that we have rewritten */
	char options[SHARED_OPTIONS_MAX];
};

/* The value of the option at `word`, if that is `flag`. */
static const char *value_of(char *const *word, const char *flag)
{
	const size_t len = strlen(flag);

	if (strncmp(*word, flag, len) != 0)
		return NULL;
	if ((*word)[len] == '=')
		return *word + len + 1;
	return (*word)[len] ? NULL : word[1];
}

static char **find_socket_port(char **word)
{
	for (; *word; word++) {
		const char *spec = value_of(word, "--port");

		if (spec && port_driver_find(spec)->uses_sockets)
			return word;
	}
	return NULL;
}

bool shared_daemon_is_wanted(char **options)
{
	return find_socket_port(options);
}

/* Spells out the default interface, so that `udp` and `udp:eth0` share one daemon. */
static void fill_in_interface(struct rendezvous *rendezvous)
{
	char **word = find_socket_port(rendezvous->words);
	const char *spec = value_of(word, "--port"), *argument = port_argument(spec);
	char interface[IF_NAMESIZE];

	if (strcspn(argument, ",") || !if_indextoname(route_default_interface(), interface))
		return;
	snprintf(rendezvous->port, sizeof(rendezvous->port), "--port=%s:%s%s",
		 port_driver_find(spec)->name, interface, argument);
	if (strchr(*word, '='))
		word[0] = rendezvous->port;
	else
		word[1] = rendezvous->port + strlen("--port=");
}

/* Daemons that differ in their names but overlap in their addresses are refused by the kernel. */
static void choose_name(struct rendezvous *rendezvous)
{
	char **word = find_socket_port(rendezvous->words);
	const char *spec = value_of(word, "--port");
	char *name = rendezvous->name.sun_path + 1;
	const char *ip = NULL;

	for (word++; *word && !ip && !value_of(word, "--port"); word++)
		ip = value_of(word, "--ip");
	ip = ip ? ip : "";
	rendezvous->name.sun_family = AF_UNIX;
	snprintf(name, sizeof(rendezvous->name.sun_path) - 1, "uroce-run-%u/%u/%.*s/%.*s",
		 ABI_VERSION, geteuid(), (int)strcspn(spec, ","), spec, (int)strcspn(ip, "/"), ip);
	rendezvous->name_len = (socklen_t)(name + strlen(name) - (char *)&rendezvous->name);
}

/* Spells --flag=value as --flag value, so that the two compare equal. */
static bool normalize_options(struct rendezvous *rendezvous)
{
	char *text = rendezvous->options;
	size_t len = 0;

	for (char *const *word = rendezvous->words; *word && len < SHARED_OPTIONS_MAX; word++) {
		const int flag = (int)strcspn(*word, **word == '-' ? "=" : "");
		const bool has_value = (*word)[flag];

		len += (size_t)snprintf(text + len, SHARED_OPTIONS_MAX - len, " %.*s%s%s", flag,
					*word, has_value ? " " : "", *word + flag + has_value);
	}
	if (rendezvous->socket && len < SHARED_OPTIONS_MAX)
		len += (size_t)snprintf(text + len, SHARED_OPTIONS_MAX - len, " --socket %s",
					rendezvous->socket);
	return len < SHARED_OPTIONS_MAX;
}

static int receive_hello(struct shared_daemon *daemon, const struct rendezvous *rendezvous)
{
	const struct abi_fds our_stderr = {.count = 1, .list = {STDERR_FILENO}};
	struct hello hello;

	if (TEMP_FAILURE_RETRY(recv(daemon->lifeline, &hello, sizeof(hello), 0)) != sizeof(hello))
		return TRY_AGAIN;
	if (strcmp(hello.options, rendezvous->options) != 0)
		return cli_fail(
			EXIT_FAILURE,
			"your other programs share a daemon on this address, with the options `%s`: give the same, or wait until they have ended",
			hello.options + 1);
	if (hello.is_full)
		return cli_fail(
			EXIT_FAILURE,
			"too many programs share the daemon on this address: start uroced yourself, and leave out its options here");
	daemon->socket = hello.paths.socket;
	if (!supervisor_is_listening(&daemon->socket))
		return cli_fail(
			EXIT_FAILURE,
			"your other programs share a daemon on this address, but its socket %s is out of reach: give them all a --socket in a folder that they share",
			daemon->socket.sun_path);
	abi_message_send(daemon->lifeline, "", 1, &our_stderr);
	return 0;
}

/* Not in TMPDIR, which may be one job's and go with it. */
static bool choose_socket(struct daemon_paths *paths, const char *socket)
{
	char folder[PATH_MAX];
	int error;

	abi_user_folder(folder);
	error = socket ? 0 : abi_make_folder(folder);
	if (error)
		return cli_fail(false, "cannot use the folder %s (%s): choose a --socket", folder,
				error == -EPERM ? "it is not yours alone" : strerror(-error));
	return supervisor_choose_socket(paths, socket, folder);
}

static int start(struct shared_daemon *daemon, const struct rendezvous *rendezvous, int listener)
{
	struct hello hello = {0};
	int ends[2], status;
	pid_t supervisor = -1;

	memcpy(hello.options, rendezvous->options, sizeof(hello.options));
	if (!choose_socket(&hello.paths, rendezvous->socket))
		return EXIT_FAILURE;
	if (listen(listener, SOMAXCONN) == 0 &&
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
		supervisor = fork();
	if (supervisor < 0) {
		cli_fail(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
		supervisor_remove_dir(&hello.paths);
		return EXIT_FAILURE;
	}
	if (supervisor == 0)
		shared_supervisor_run(listener, ends[1], &hello, rendezvous->words);
	close(listener);
	close(ends[1]);
	daemon->lifeline = ends[0];
	status = receive_hello(daemon, rendezvous);
	if (status != TRY_AGAIN)
		return status;
	TEMP_FAILURE_RETRY(waitpid(supervisor, &status, 0));
	return supervisor_failure(status);
}

static int connect_or_start(struct shared_daemon *daemon, const struct rendezvous *rendezvous)
{
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int status;

	if (fd < 0)
		return cli_fail(EXIT_FAILURE, "cannot make a socket: %s", strerror(errno));
	if (bind(fd, &rendezvous->name, rendezvous->name_len) == 0)
		return start(daemon, rendezvous, fd);
	daemon->lifeline = fd;
	if (connect(fd, &rendezvous->name, rendezvous->name_len) < 0)
		status = TRY_AGAIN;
	else if (abi_peer(fd).uid == geteuid()) /* anyone may bind an abstract name */
		status = receive_hello(daemon, rendezvous);
	else
		status = cli_fail(EXIT_FAILURE,
				  "another user holds the socket @%s: see who with `ss -xlp`",
				  rendezvous->name.sun_path + 1);
	if (status)
		close(fd);
	return status;
}

int shared_daemon_join(struct shared_daemon *daemon, const char *socket, char **options)
{
	struct rendezvous rendezvous = {.socket = socket, .words = options};
	const double deadline = cli_now() + CONNECT_TIMEOUT_S;
	int status;

	fill_in_interface(&rendezvous);
	if (!normalize_options(&rendezvous))
		return cli_fail(EXIT_USAGE, "the options are longer than %d bytes: use --config",
				SHARED_OPTIONS_MAX - 1);
	choose_name(&rendezvous);
	while ((status = connect_or_start(daemon, &rendezvous)) == TRY_AGAIN) {
		if (cli_now() > deadline)
			return cli_fail(
				EXIT_FAILURE,
				"no answer from the socket @%s: see who holds it with `ss -xap`",
				rendezvous.name.sun_path + 1);
		poll(NULL, 0, SUPERVISOR_READY_POLL_MS);
	}
	return status;
}

void shared_daemon_leave(struct shared_daemon *daemon)
{
	char nothing;

	if (shutdown(daemon->lifeline, SHUT_WR) == 0)
		TEMP_FAILURE_RETRY(recv(daemon->lifeline, &nothing, sizeof(nothing), 0));
	close(daemon->lifeline);
}
