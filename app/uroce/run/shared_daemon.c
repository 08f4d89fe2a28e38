/* SPDX-License-Identifier: BSD-3-Clause */
#include "shared_daemon.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "net/route.h"
#include "port/drivers.h"

#define CONNECT_TIMEOUT_S 30
#define PORT_NAME_MAX 80
#define TRY_AGAIN LEASE_NO_HELLO

struct rendezvous {
	struct sockaddr_un name;
	socklen_t name_len;
	const struct run_options *run;
	char **words;
	char folder[PATH_MAX]; /* the user's */
	char port[128];	       /* a word that we have rewritten */
	char options[SHARED_OPTIONS_MAX];
};

static char **find_socket_port(char **word)
{
	for (; *word; word++) {
		const char *spec = option_value(word, "--port");

		if (spec && port_driver_find(spec)->uses_sockets)
			return word;
	}
	return NULL;
}

bool shared_daemon_is_wanted(char **settings)
{
	return find_socket_port(settings);
}

/* Spells out the default interface, so that `udp` and `udp:eth0` share one daemon. */
static void fill_in_interface(struct rendezvous *rendezvous)
{
	char **word = find_socket_port(rendezvous->words);
	const char *spec = option_value(word, "--port"), *argument = port_argument(spec);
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

static void set_name(struct rendezvous *rendezvous, const char *port)
{
	char *name = rendezvous->name.sun_path + 1;

	rendezvous->name.sun_family = AF_UNIX;
	snprintf(name, sizeof(rendezvous->name.sun_path) - 1, "uroce-run-%u/%u/%s", ABI_VERSION,
		 geteuid(), port);
	rendezvous->name_len = (socklen_t)(name + strlen(name) - (char *)&rendezvous->name);
}

/* Daemons that differ in their names but overlap in their addresses are refused by the kernel. */
static void name_after_address(struct rendezvous *rendezvous, char **word)
{
	const char *spec = option_value(word, "--port");
	const char *ip = NULL;
	char port[PORT_NAME_MAX];

	for (word++; *word && !ip && !option_value(word, "--port"); word++)
		ip = option_value(word, "--ip");
	ip = ip ? ip : "";
	snprintf(port, sizeof(port), "%.*s/%.*s", (int)strcspn(spec, ","), spec,
		 (int)strcspn(ip, "/"), ip);
	set_name(rendezvous, port);
}

/* Containers may share a network but not their files, and then can't share a socket. */
static void name_after_folder(struct rendezvous *rendezvous)
{
	struct stat status = {0};
	char port[PORT_NAME_MAX];

	stat(rendezvous->folder, &status);
	snprintf(port, sizeof(port), "loop/%jx/%jx", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	set_name(rendezvous, port);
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
	if (rendezvous->run->socket && len < SHARED_OPTIONS_MAX)
		len += (size_t)snprintf(text + len, SHARED_OPTIONS_MAX - len, " --socket %s",
					rendezvous->run->socket);
	return len < SHARED_OPTIONS_MAX;
}

static int join(struct lease *lease, const struct rendezvous *rendezvous)
{
	const struct hello *hello = &lease->hello;

	if (lease_receive_hello(lease))
		return TRY_AGAIN;
	if (strcmp(hello->options, rendezvous->options) != 0)
		return cli_fail(
			EXIT_FAILURE,
			"your other programs share a daemon on this address, with the options `%s`: give the same, or wait until they have ended",
			hello->options + 1);
	if (hello->is_full)
		return cli_fail(
			EXIT_FAILURE,
			"too many programs share the daemon on this address: start uroced yourself, and leave out its options here");
	if (!daemon_is_listening(&hello->paths.socket))
		return cli_fail(
			EXIT_FAILURE,
			"your other programs share a daemon on this address, but its socket %s is out of reach: give them all a --socket in a folder that they share",
			hello->paths.socket.sun_path);
	lease_lend_stderr(lease);
	return 0;
}

static int start(struct lease *lease, const struct rendezvous *rendezvous, int listener)
{
	lease->hello = (struct hello){0};
	memcpy(lease->hello.options, rendezvous->options, sizeof(rendezvous->options));
	return daemon_choose_socket(&lease->hello.paths, rendezvous->run->socket,
				    rendezvous->folder)
		       ? lease_start(lease, listener, rendezvous->run)
		       : EXIT_FAILURE;
}

static int connect_or_start(struct lease *lease, const struct rendezvous *rendezvous)
{
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int status;

	if (fd < 0)
		return cli_fail(EXIT_FAILURE, "cannot make a socket: %s", strerror(errno));
	if (bind(fd, &rendezvous->name, rendezvous->name_len) == 0)
		return start(lease, rendezvous, fd);
	lease->fd = fd;
	if (connect(fd, &rendezvous->name, rendezvous->name_len) < 0)
		status = TRY_AGAIN;
	else if (abi_peer(fd).uid == geteuid()) /* anyone may bind an abstract name */
		status = join(lease, rendezvous);
	else
		status = cli_fail(EXIT_FAILURE,
				  "another user holds the socket @%s: see who with `ss -xlp`",
				  rendezvous->name.sun_path + 1);
	if (status)
		close(fd);
	return status;
}

/* Not in TMPDIR, which may be one job's and go with it. */
static bool make_folder(struct rendezvous *rendezvous)
{
	int error;

	abi_user_folder(rendezvous->folder);
	error = rendezvous->run->socket ? 0 : abi_make_folder(rendezvous->folder);
	return !error || cli_fail(false, "cannot use the folder %s (%s): %s", rendezvous->folder,
				  error == -EPERM ? "it is not yours alone" : strerror(-error),
				  *rendezvous->words ? "choose a --socket"
						     : "give --port loop for a private daemon");
}

int shared_daemon_join(struct lease *lease, const struct run_options *options, char **settings)
{
	struct rendezvous rendezvous = {.run = options, .words = settings};
	const double deadline = cli_now() + CONNECT_TIMEOUT_S;
	char **port;
	int status;

	if (!make_folder(&rendezvous))
		return EXIT_FAILURE;
	if (*settings)
		fill_in_interface(&rendezvous);
	port = find_socket_port(rendezvous.words);
	if (port)
		name_after_address(&rendezvous, port);
	else
		name_after_folder(&rendezvous);
	if (!normalize_options(&rendezvous))
		return cli_fail(EXIT_USAGE,
				"the settings are longer than %d bytes: start uroced yourself",
				SHARED_OPTIONS_MAX - 1);
	while ((status = connect_or_start(lease, &rendezvous)) == TRY_AGAIN) {
		if (cli_now() > deadline)
			return cli_fail(
				EXIT_FAILURE,
				"no answer from the socket @%s: see who holds it with `ss -xap`",
				rendezvous.name.sun_path + 1);
		poll(NULL, 0, DAEMON_POLL_MS);
	}
	return status;
}

bool shared_daemon_find_loop(struct sockaddr_un *address)
{
	struct lease lease = {.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
	struct rendezvous rendezvous = {0};
	bool found;

	abi_user_folder(rendezvous.folder);
	name_after_folder(&rendezvous);
	found = connect(lease.fd, &rendezvous.name, rendezvous.name_len) == 0 &&
		abi_peer(lease.fd).uid == geteuid() && lease_receive_hello(&lease) == 0;
	close(lease.fd);
	*address = lease.hello.paths.socket;
	return found;
}
