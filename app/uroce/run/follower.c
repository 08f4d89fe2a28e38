/* SPDX-License-Identifier: BSD-3-Clause */
#include "follower.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/shared_memory.h"
#include "cli/cli.h"
#include "detach.h"

static uint64_t name_run(void)
{
	uint64_t number = 0;
	char text[32];

	TEMP_FAILURE_RETRY(getrandom(&number, sizeof(number), 0));
	snprintf(text, sizeof(text), "%016" PRIx64, number);
	setenv(ABI_RUN_VARIABLE, text, 1);
	return number;
}

/* As after `uroced &` in the same shell. */
static bool shares_our_stderr(int socket)
{
	struct stat ours, theirs;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", abi_peer(socket).pid, STDERR_FILENO);
	return fstat(STDERR_FILENO, &ours) == 0 && stat(path, &theirs) == 0 &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static int follow(struct follower *follower, const char *socket, struct abi_follow wanted,
		  struct abi_reply *reply)
{
	struct abi_request request = {.op = ABI_FOLLOW_RUN, .follow = wanted};
	const int file = abi_memory_create("uroce-run", sizeof(struct abi_run));
	struct client_connection connection;
	int error = file < 0 ? file : cli_connect(&connection, socket);

	if (error)
		return error;
	error = client_call_fds(&connection, &request, &(struct abi_fds){1, {file}}, reply, NULL);
	/* A connection's own descriptor would not survive a fork. */
	*follower = (struct follower){.socket = fcntl(connection.fd, F_DUPFD_CLOEXEC, 0),
				      .file = file,
				      .is_mute = shares_our_stderr(connection.fd)};
	client_disconnect(&connection);
	return error;
}

bool follower_start(struct follower *follower, const char *socket, bool exclusive)
{
	struct abi_reply reply = {0};
	const int error =
		follow(follower, socket, (struct abi_follow){name_run(), exclusive}, &reply);

	if (error)
		cli_call_failed(socket, error, &reply);
	return !error;
}

bool follower_start_in_process(struct follower *follower, const struct daemon_paths *paths)
{
	struct sockaddr_un folder = paths->socket;

	*follower = (struct follower){.socket = -1};
	name_run();
	mkdir(dirname(folder.sun_path), 0755);
	snprintf(follower->path, sizeof(follower->path), "%s" ABI_RUN_SUFFIX,
		 paths->socket.sun_path);
	unlink(follower->path);
	follower->file = open(follower->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (follower->file < 0 || ftruncate(follower->file, sizeof(struct abi_run)) < 0 ||
	    (paths->is_secret && fchmod(follower->file, 0666) < 0))
		return cli_fail(false, "cannot create %s (%s): choose another --socket",
				follower->path, strerror(errno));
	return true;
}

static void hang_up(struct follower *follower)
{
	close(follower->socket);
	follower->socket = -1;
}

/* Returns false if there was nothing to read. */
static bool show_line(struct follower *follower)
{
	char line[PIPE_BUF];
	const ssize_t len = recv(follower->socket, line, sizeof(line), MSG_DONTWAIT);

	if (len < 0 && errno == EAGAIN)
		return false;
	if (len <= 0)
		hang_up(follower);
	else if (!follower->is_mute)
		cli_fail(0, "%.*s", (int)len, line);
	return true;
}

void follower_serve(struct follower *follower)
{
	pid_t stopped;

	if (follower->socket < 0 || show_line(follower))
		return;
	stopped = cli_stopped_peer(follower->socket);
	if (stopped && !follower->knows_stopped)
		cli_fail(0, "warning: the daemon is stopped: `kill -CONT %d` resumes it", stopped);
	follower->knows_stopped = stopped;
}

/* The daemon hangs up in turn, once it has sent all that happened before. */
static void drain(struct follower *follower)
{
	struct pollfd readable = {follower->socket, .events = POLLIN};

	if (follower->socket < 0)
		return;
	shutdown(follower->socket, SHUT_WR);
	while (follower->socket >= 0 && poll(&readable, 1, FOLLOWER_CHECK_MS) > 0)
		show_line(follower);
}

void follower_finish(struct follower *follower, struct abi_run *run)
{
	drain(follower);
	if (pread(follower->file, run, sizeof(*run), 0) != sizeof(*run))
		memset(run, 0, sizeof(*run));
	if (follower->path[0])
		unlink(follower->path);
}

static _Noreturn void follow_until_end(struct follower *follower, int program)
{
	struct pollfd watched[] = {{program, .events = POLLIN},
				   {follower->socket, .events = POLLIN}};

	detach_session();
	detach_descriptors(program, follower->socket);
	while (follower->socket >= 0 && poll(watched, COUNT_OF(watched), FOLLOWER_CHECK_MS) >= 0 &&
	       !watched[0].revents)
		follower_serve(follower);
	drain(follower);
	_exit(EXIT_SUCCESS);
}

/* It forks twice, or a program that waits for all its children would wait for this one too. */
void follower_start_aside(const char *socket)
{
	const struct abi_follow wanted = {.run = name_run()};
	const int program = (int)syscall(SYS_pidfd_open, getpid(), 0);
	const pid_t child = program < 0 ? -1 : fork();
	struct follower follower;
	struct abi_reply reply;

	if (child == 0) {
		if (follow(&follower, socket, wanted, &reply) == 0 && fork() == 0)
			follow_until_end(&follower, program);
		_exit(EXIT_SUCCESS);
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	close(program);
}
