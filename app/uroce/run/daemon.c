/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "secret_dir.h"
#include "uroce/dropins.h"

#define STOP_TIMEOUT_S 10

static bool make_socket_dir(struct daemon_paths *paths, const char *parent)
{
	char secret[PATH_MAX];
	char path[2 * PATH_MAX];

	snprintf(paths->dir, sizeof(paths->dir), "%s/uroce-run-XXXXXX", parent);
	paths->is_secret = geteuid() == 0;
	if (!mkdtemp(paths->dir) || (paths->is_secret && !secret_dir_make(paths->dir, secret)))
		return cli_fail(false, "cannot make a folder in %s: %s", parent, strerror(errno));
	snprintf(path, sizeof(path), "%s/" ABI_SOCKET_NAME, paths->is_secret ? secret : paths->dir);
	if (cli_socket(path, &paths->socket))
		return true;
	daemon_remove_dir(paths);
	return false;
}

bool daemon_choose_socket(struct daemon_paths *paths, const char *socket, const char *parent)
{
	*paths = (struct daemon_paths){0};
	if (!socket)
		return make_socket_dir(paths, parent);
	if (!cli_socket(socket, &paths->socket))
		return false;
	if (!daemon_is_listening(&paths->socket))
		return true;
	return cli_fail(
		false,
		"a daemon listens on %s already: choose another socket, or leave out uroced's options",
		socket);
}

void daemon_remove_dir(const struct daemon_paths *paths)
{
	if (paths->dir[0])
		secret_dir_remove(AT_FDCWD, paths->dir);
}

bool daemon_is_listening(const struct sockaddr_un *address)
{
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const bool listens = connect(fd, address, sizeof(*address)) == 0 || errno == EAGAIN;

	close(fd);
	return listens;
}

static _Noreturn void execute_daemon(struct daemon_paths *paths, char *const *options)
{
	char path[PATH_MAX];
	size_t count = 0;
	sigset_t none;
	char **argv;

	while (options[count])
		count++;
	argv = calloc(count + 6, sizeof(char *));
	if (!argv)
		_exit(cli_fail(EXIT_FAILURE, "out of memory"));
	dropins_find_daemon(path);
	argv[0] = path;
	argv[1] = "--socket";
	argv[2] = paths->socket.sun_path;
	argv[3] = "--config=/dev/null"; /* the default file is the system's daemon's */
	if (paths->is_secret) {
		if (abi_hide_folder(&paths->socket, 0))
			_exit(cli_fail(EXIT_FAILURE, "cannot open %s: %s", paths->dir,
				       strerror(errno)));
		argv[4] = SECRET_DIR_SOCKET_MODE;
	}
	memcpy(&argv[4 + paths->is_secret], options, count * sizeof(char *));

	dropins_disable();
	unsetenv("NOTIFY_SOCKET"); /* it is for the program to say when it is ready */
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execvp(path, argv);
	_exit(cli_fail(EXIT_FAILURE, "cannot start %s: %s", path, strerror(errno)));
}

pid_t daemon_start(struct daemon_paths *paths, char *const *options, int log)
{
	const pid_t pid = fork();

	if (pid < 0)
		return cli_fail(-1, "cannot start a process: %s", strerror(errno));
	if (pid > 0)
		return pid;
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	execute_daemon(paths, options);
}

int daemon_end(pid_t pid)
{
	const struct timespec timeout = {.tv_sec = STOP_TIMEOUT_S};
	sigset_t child;
	int status = 0;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	kill(pid, SIGTERM);
	kill(pid, SIGCONT);
	while (waitpid(pid, &status, WNOHANG) == 0)
		if (sigtimedwait(&child, NULL, &timeout) < 0 && errno == EAGAIN)
			kill(pid, SIGKILL);
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	if (WTERMSIG(status) == SIGTERM)
		return EXIT_FAILURE;
	return cli_fail(EXIT_FAILURE, "the daemon died: %s", strsignal(WTERMSIG(status)));
}
