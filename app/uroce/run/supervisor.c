/* SPDX-License-Identifier: BSD-3-Clause */
#include "supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/cli.h"
#include "detach.h"

#define PROGRAMS_MAX 4096U
#define OWN_FDS 16U

enum {
	SIGNALS,
	LOG,
	LISTENER,
	FIRST_PROGRAM
};

struct supervisor {
	struct hello *hello;
	unsigned int count;
	unsigned int capacity;
	struct pollfd watched[FIRST_PROGRAM + PROGRAMS_MAX]; /* the oldest program first */
	int stderrs[PROGRAMS_MAX]; /* -1 for a program that has given none */
};

/* As the shell's `--config <(...)` does. */
static bool names_a_descriptor(char *const *options)
{
	while (*options && !strstr(*options, "/fd/"))
		options++;
	return *options;
}

/*
 * The daemon may outlive the first program, so it must not keep that one's pipes and locks, nor its
 * CPUs if others share it. Nor must `pkill -f PROGRAM` find us by our command line.
 */
static void drop_inheritance(int listener, int first, const struct run_options *options)
{
	cpu_set_t all;

	detach_session();
	if (!names_a_descriptor(options->daemon))
		detach_descriptors(listener, first);
	memset(&all, 0xff, sizeof(all));
	if (listener >= 0)
		sched_setaffinity(0, sizeof(all), &all);
	for (char **word = options->program; *word; word++)
		memset(*word, 0, strlen(*word));
}

/* Returns a descriptor that is readable on SIGTERM or at the daemon's end. */
static int catch_signals(void)
{
	sigset_t signals;

	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP},
		  NULL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Each program takes two descriptors. */
static unsigned int raise_fd_limit(void)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return (unsigned int)MIN((MAX(limit.rlim_cur, OWN_FDS) - OWN_FDS) / 2, PROGRAMS_MAX);
}

static void add_program(struct supervisor *supervisor, int fd)
{
	supervisor->watched[FIRST_PROGRAM + supervisor->count] =
		(struct pollfd){fd, .events = POLLIN};
	supervisor->stderrs[supervisor->count++] = -1;
}

static void accept_program(struct supervisor *supervisor)
{
	const int fd = accept4(supervisor->watched[LISTENER].fd, NULL, NULL, SOCK_CLOEXEC);
	const bool is_ours = fd >= 0 && abi_peer(fd).uid == geteuid();

	supervisor->hello->is_full = supervisor->count >= supervisor->capacity;
	if (is_ours)
		abi_message_send(fd, supervisor->hello, sizeof(*supervisor->hello), NULL);
	if (is_ours && !supervisor->hello->is_full)
		add_program(supervisor, fd);
	else if (fd >= 0)
		close(fd);
}

/* The log goes to the oldest program, so that it appears once and holds no ended program's pipe. */
static void redirect_log(const struct supervisor *supervisor)
{
	unsigned int i = 0;

	while (i < supervisor->count && supervisor->stderrs[i] < 0)
		i++;
	dup2(i < supervisor->count ? supervisor->stderrs[i] : STDIN_FILENO, STDERR_FILENO);
}

static bool forward_log(int log)
{
	char text[PIPE_BUF];
	const ssize_t len = read(log, text, sizeof(text));

	return len > 0 && write(STDERR_FILENO, text, (size_t)len) == len;
}

/* Returns false if the last program has left. Its connection closes only when we exit. */
static bool read_program(struct supervisor *supervisor, unsigned int index)
{
	struct pollfd *program = &supervisor->watched[FIRST_PROGRAM + index];
	int *its_stderr = &supervisor->stderrs[index];
	const unsigned int later = supervisor->count - index - 1;
	struct abi_fds fds;
	char reply;
	const bool stays = abi_message_receive(program->fd, &reply, sizeof(reply), &fds) > 0;

	if (!stays && supervisor->count == 1)
		return false;
	if (*its_stderr >= 0)
		close(*its_stderr);
	*its_stderr = fds.count ? fds.list[--fds.count] : -1;
	abi_fds_close(&fds);
	if (!stays) {
		close(program->fd);
		memmove(program, program + 1, later * sizeof(*program));
		memmove(its_stderr, its_stderr + 1, later * sizeof(*its_stderr));
		supervisor->count--;
	}
	redirect_log(supervisor);
	return true;
}

/* Returns false when it is time to end. */
static bool serve(struct supervisor *supervisor, int timeout_ms)
{
	struct pollfd *watched = supervisor->watched;

	if (TEMP_FAILURE_RETRY(poll(watched, FIRST_PROGRAM + supervisor->count, timeout_ms)) < 0 ||
	    watched[SIGNALS].revents)
		return false;
	if (watched[LOG].revents)
		forward_log(watched[LOG].fd);
	if (watched[LISTENER].revents)
		accept_program(supervisor);
	for (unsigned int i = supervisor->count; i-- > 0;)
		if (watched[FIRST_PROGRAM + i].revents && !read_program(supervisor, i))
			return false;
	return true;
}

static void serve_to_the_end(struct supervisor *supervisor, int listener, int first, pid_t daemon)
{
	while (daemon && !daemon_is_listening(&supervisor->hello->paths.socket))
		if (!serve(supervisor, DAEMON_POLL_MS))
			return;
	abi_message_send(first, supervisor->hello, sizeof(*supervisor->hello), NULL);
	supervisor->watched[LISTENER].fd = listener;
	while (serve(supervisor, -1))
		;
}

static int supervise(struct supervisor *supervisor, int listener, int first,
		     const struct run_options *options)
{
	int log[2], status;
	pid_t pid = 0;

	supervisor->watched[SIGNALS] = (struct pollfd){catch_signals(), .events = POLLIN};
	if (pipe2(log, O_CLOEXEC) < 0)
		return cli_fail(EXIT_FAILURE, "cannot make a pipe: %s", strerror(errno));
	if (!options->in_process)
		pid = daemon_start(&supervisor->hello->paths, options->daemon, log[1]);
	if (pid < 0)
		return EXIT_FAILURE;
	signal(SIGPIPE, SIG_IGN);
	fcntl(log[0], F_SETFL, O_NONBLOCK);
	supervisor->watched[LOG] = (struct pollfd){log[0], .events = POLLIN};
	supervisor->watched[LISTENER] = (struct pollfd){-1, .events = POLLIN};
	add_program(supervisor, first);

	serve_to_the_end(supervisor, listener, first, pid);
	status = pid ? daemon_end(pid) : EXIT_SUCCESS;
	while (forward_log(log[0]))
		;
	return status;
}

void supervisor_run(int listener, int first, struct hello *hello, const struct run_options *options)
{
	static struct supervisor supervisor;
	int status;

	drop_inheritance(listener, first, options);
	supervisor.hello = hello;
	supervisor.capacity = raise_fd_limit();
	status = supervise(&supervisor, listener, first, options);
	daemon_remove_dir(&hello->paths);
	_exit(status);
}
