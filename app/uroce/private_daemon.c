/* SPDX-License-Identifier: BSD-3-Clause */
#include "private_daemon.h"

#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"
#include "dropins.h"

#define READY_POLL_US 2000
#define STOP_PATIENCE_S 10
#define WALK_FDS 16

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk)
{
	(void)file;
	(void)kind;
	(void)walk;
	return remove(path);
}

static void remove_dir(const struct private_daemon *daemon)
{
	if (daemon->dir[0])
		nftw(daemon->dir, remove_entry, WALK_FDS, FTW_DEPTH | FTW_PHYS);
}

static _Noreturn void execute_daemon(struct private_daemon *daemon, char *const *options)
{
	char path[PATH_MAX];
	size_t count = 0;
	sigset_t none;
	char **argv;

	while (options[count])
		count++;
	argv = calloc(count + 5, sizeof(char *));
	if (!argv)
		_exit(cli_fail(EXIT_FAILURE, "out of memory"));
	dropins_find_daemon(path);
	argv[0] = path;
	argv[1] = "--socket";
	argv[2] = daemon->socket.sun_path;
	argv[3] = "--config=/dev/null"; /* the default file is the system's daemon's */
	memcpy(&argv[4], options, count * sizeof(char *));

	dropins_disable();
	unsetenv("NOTIFY_SOCKET"); /* it is for the program to say when it is ready */
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execvp(path, argv);
	_exit(cli_fail(EXIT_FAILURE, "cannot start %s: %s", path, strerror(errno)));
}

/* Returns the daemon's exit status. It may have ended already. */
static int end_daemon(pid_t pid)
{
	const struct timespec patience = {.tv_sec = STOP_PATIENCE_S};
	sigset_t child;
	int status = 0;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	kill(pid, SIGTERM);
	while (waitpid(pid, &status, WNOHANG) == 0)
		if (sigtimedwait(&child, NULL, &patience) < 0 && errno == EAGAIN)
			kill(pid, SIGKILL);
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	if (WTERMSIG(status) == SIGTERM)
		return EXIT_FAILURE;
	return cli_fail(EXIT_FAILURE, "the private daemon died: %s", strsignal(WTERMSIG(status)));
}

/* The terminal's signals, and its input and output, are the program's. */
static void stand_aside(void)
{
	const int null = open("/dev/null", O_RDONLY);

	setsid();
	if (null > STDIN_FILENO) {
		dup2(null, STDIN_FILENO);
		close(null);
	}
	dup2(STDERR_FILENO, STDOUT_FILENO);
}

static int keep(struct private_daemon *daemon, char *const *options, int lifeline)
{
	struct pollfd ends[] = {{.fd = lifeline, .events = POLLIN}, {.events = POLLIN}};
	sigset_t signals;
	pid_t pid;

	stand_aside();
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP},
		  NULL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	ends[1].fd = signalfd(-1, &signals, SFD_CLOEXEC);

	if (!options)
		return TEMP_FAILURE_RETRY(poll(ends, COUNT_OF(ends), -1)) < 0;
	pid = fork();
	if (pid < 0)
		return cli_fail(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
	if (pid == 0)
		execute_daemon(daemon, options);
	TEMP_FAILURE_RETRY(poll(ends, COUNT_OF(ends), -1));
	return end_daemon(pid);
}

static bool start_keeper(struct private_daemon *daemon, char *const *options)
{
	int lifeline[2];

	if (pipe2(lifeline, O_CLOEXEC) < 0)
		return false;
	daemon->lifeline = lifeline[1];
	daemon->keeper = fork();
	if (daemon->keeper == 0) {
		int status;

		close(daemon->lifeline);
		/* If we were started with a standard stream closed, the pipe has its place. */
		status = keep(daemon, options,
			      fcntl(lifeline[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
		remove_dir(daemon);
		_exit(status);
	}
	close(lifeline[0]);
	return daemon->keeper > 0;
}

static bool make_socket_dir(struct private_daemon *daemon)
{
	const char *parent = getenv("TMPDIR");
	char path[2 * PATH_MAX];

	/* A socket's path must be short. */
	if (!parent || parent[0] != '/' || strlen(parent) > sizeof(daemon->socket.sun_path) / 2)
		parent = "/tmp";
	snprintf(daemon->dir, sizeof(daemon->dir), "%s/uroce-run-XXXXXX", parent);
	if (!mkdtemp(daemon->dir))
		return cli_fail(false, "cannot make a folder in %s: %s", parent, strerror(errno));
	snprintf(path, sizeof(path), "%s/uroced.sock", daemon->dir);
	return cli_socket(path, &daemon->socket);
}

static bool is_listening(const struct private_daemon *daemon)
{
	struct abi_request request = {.op = ABI_LIST_DEVICES};
	struct abi_reply reply;

	return cli_call(daemon->socket.sun_path, &request, &reply, NULL) == 0;
}

int private_daemon_start(struct private_daemon *daemon, const char *socket, char *const *options)
{
	int status;

	*daemon = (struct private_daemon){0};
	if (!(socket ? cli_socket(socket, &daemon->socket) : make_socket_dir(daemon)))
		return EXIT_FAILURE;
	if (is_listening(daemon))
		return cli_fail(
			EXIT_FAILURE,
			"a daemon listens on %s already: choose another socket, or leave out uroced's options",
			socket);
	if (!start_keeper(daemon, options)) {
		cli_fail(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
		remove_dir(daemon);
		return EXIT_FAILURE;
	}
	while (options && !is_listening(daemon)) {
		if (waitpid(daemon->keeper, &status, WNOHANG) == daemon->keeper)
			return WIFEXITED(status) && WEXITSTATUS(status) ? WEXITSTATUS(status)
									: EXIT_FAILURE;
		usleep(READY_POLL_US);
	}
	return 0;
}

void private_daemon_stop(struct private_daemon *daemon)
{
	close(daemon->lifeline);
	TEMP_FAILURE_RETRY(waitpid(daemon->keeper, NULL, 0));
}
