/* SPDX-License-Identifier: BSD-3-Clause */
#include "lease.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

#define SLOW_MS 10000

/* Returns the length of the supervisor's next message, or 0 once it has gone. */
static ssize_t receive(const struct lease *lease, void *message, size_t size, const char *awaited)
{
	struct pollfd readable = {lease->fd, .events = POLLIN};

	if (TEMP_FAILURE_RETRY(poll(&readable, 1, SLOW_MS)) == 0)
		cli_fail(0,
			 "still waiting for the daemon to %s: see if it or its parent is stopped",
			 awaited);
	return TEMP_FAILURE_RETRY(recv(lease->fd, message, size, 0));
}

int lease_receive_hello(struct lease *lease)
{
	return receive(lease, &lease->hello, sizeof(lease->hello), "start") == sizeof(lease->hello)
		       ? 0
		       : LEASE_NO_HELLO;
}

static bool start_supervisor(struct lease *lease, int listener, const struct run_options *options)
{
	int ends[2];

	if ((listener >= 0 && listen(listener, SOMAXCONN) < 0) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return false;
	lease->fd = ends[0];
	lease->supervisor = fork();
	if (lease->supervisor == 0) {
		close(ends[0]);
		supervisor_run(listener, ends[1], &lease->hello, options);
	}
	close(ends[1]);
	return lease->supervisor > 0;
}

int lease_start(struct lease *lease, int listener, const struct run_options *options)
{
	int status = 0;

	if (!start_supervisor(lease, listener, options)) {
		cli_fail(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
		daemon_remove_dir(&lease->hello.paths);
		return EXIT_FAILURE;
	}
	if (listener >= 0)
		close(listener);
	if (lease_receive_hello(lease) == 0) {
		lease_lend_stderr(lease);
		return 0;
	}
	TEMP_FAILURE_RETRY(waitpid(lease->supervisor, &status, 0));
	return WIFEXITED(status) && WEXITSTATUS(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

static const char *temporary_dir(void)
{
	const char *dir = getenv("TMPDIR");

	/* A socket's path must be short. */
	return dir && dir[0] == '/' && strlen(dir) <= sizeof(struct sockaddr_un) / 2 ? dir : "/tmp";
}

int lease_start_private(struct lease *lease, const struct run_options *options)
{
	lease->is_private = true;
	return daemon_choose_socket(&lease->hello.paths, options->socket, temporary_dir())
		       ? lease_start(lease, -1, options)
		       : EXIT_FAILURE;
}

void lease_lend_stderr(const struct lease *lease)
{
	abi_message_send(lease->fd, "", 1, &(struct abi_fds){.count = 1, .list = {STDERR_FILENO}});
}

void lease_reclaim_stderr(const struct lease *lease)
{
	abi_message_send(lease->fd, "", 1, NULL);
}

void lease_end(struct lease *lease)
{
	char nothing;

	if (lease->fd < 0)
		return;
	if (shutdown(lease->fd, SHUT_WR) == 0)
		receive(lease, &nothing, sizeof(nothing), "end");
	close(lease->fd);
	/* In a container, nobody else may reap it. Only a shared daemon's has cause to stay. */
	if (lease->supervisor)
		waitpid(lease->supervisor, NULL, lease->is_private ? 0 : WNOHANG);
}
