/* SPDX-License-Identifier: BSD-3-Clause */
#include "private_daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

static int supervise(struct private_daemon *daemon, char *const *options, int lifeline)
{
	struct pollfd ends[] = {{.fd = lifeline, .events = POLLIN},
				{.fd = supervisor_begin(), .events = POLLIN}};
	const pid_t pid =
		options ? supervisor_start_daemon(&daemon->paths, options, STDERR_FILENO) : 0;

	if (pid < 0)
		return EXIT_FAILURE;
	TEMP_FAILURE_RETRY(poll(ends, COUNT_OF(ends), -1));
	return pid ? supervisor_end_daemon(pid) : EXIT_SUCCESS;
}

static bool start_supervisor(struct private_daemon *daemon, char *const *options)
{
	int lifeline[2];

	if (pipe2(lifeline, O_CLOEXEC) < 0)
		return false;
	daemon->lifeline = lifeline[1];
	daemon->supervisor = fork();
	if (daemon->supervisor == 0) {
		int status;

		close(daemon->lifeline);
		status = supervise(daemon, options, lifeline[0]);
		supervisor_remove_dir(&daemon->paths);
		_exit(status);
	}
	close(lifeline[0]);
	return daemon->supervisor > 0;
}

static const char *temporary_dir(void)
{
	const char *dir = getenv("TMPDIR");

	/* A socket's path must be short. */
	return dir && dir[0] == '/' && strlen(dir) <= sizeof(struct sockaddr_un) / 2 ? dir : "/tmp";
}

int private_daemon_start(struct private_daemon *daemon, const char *socket, char *const *options)
{
	int status;

	if (!supervisor_choose_socket(&daemon->paths, socket, temporary_dir()))
		return EXIT_FAILURE;
	if (!start_supervisor(daemon, options)) {
		cli_fail(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
		supervisor_remove_dir(&daemon->paths);
		return EXIT_FAILURE;
	}
	while (options && !supervisor_is_listening(&daemon->paths.socket)) {
		if (waitpid(daemon->supervisor, &status, WNOHANG) == daemon->supervisor)
			return supervisor_failure(status);
		poll(NULL, 0, SUPERVISOR_READY_POLL_MS);
	}
	return 0;
}

void private_daemon_stop(struct private_daemon *daemon)
{
	close(daemon->lifeline);
	TEMP_FAILURE_RETRY(waitpid(daemon->supervisor, NULL, 0));
}
