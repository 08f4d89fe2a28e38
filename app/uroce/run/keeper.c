/* SPDX-License-Identifier: BSD-3-Clause */
#include "keeper.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "detach.h"
#include "program.h"

/* A script's last line often kills a server, which should not then count as a survivor. */
#define GRACE_MS 100

static pid_t start_program(char *const *program, const sigset_t *mask)
{
	const pid_t parent = getpid();
	const pid_t child = fork();

	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	_exit(getppid() == parent ? program_execute(program) : EXIT_FAILURE);
}

/* Reaps the children that have ended. Returns true if the program was among them. */
static bool reap(int endings, pid_t program, struct outcome *outcome)
{
	struct signalfd_siginfo info;
	bool found = false;
	int status;
	pid_t pid;

	while (read(endings, &info, sizeof(info)) > 0)
		;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == program)
			outcome->wait_status = status;
		found |= pid == program;
	}
	outcome->has_survivors = pid == 0;
	return found;
}

static struct outcome await_program(pid_t program, int socket)
{
	struct pollfd watched[] = {{.events = POLLIN}, {socket, .events = POLLIN}};
	struct outcome outcome = {0};
	sigset_t child;
	double deadline;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	watched[0].fd = signalfd(-1, &child, SFD_NONBLOCK);
	while (!reap(watched[0].fd, program, &outcome)) {
		int number = SIGKILL;

		if (poll(watched, COUNT_OF(watched), -1) <= 0 || !watched[1].revents)
			continue;
		if (recv(socket, &number, sizeof(number), 0) <= 0)
			watched[1].fd = -1;
		kill(program, number);
	}
	deadline = cli_now() + GRACE_MS / 1e3;
	while (outcome.has_survivors && cli_now() < deadline && poll(watched, 1, GRACE_MS) > 0)
		reap(watched[0].fd, 0, &outcome);
	return outcome;
}

static _Noreturn void keep(int socket, char *const *program, const struct lease *lease,
			   const sigset_t *mask)
{
	struct outcome outcome = {.wait_status = W_EXITCODE(EXIT_FAILURE, 0)};
	sigset_t all;
	pid_t pid;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	pid = start_program(program, mask);
	if (pid < 0)
		cli_fail(0, "cannot start a process: %s", strerror(errno));
	detach_session();
	detach_descriptors(socket, lease->fd);
	dup2(STDOUT_FILENO, STDERR_FILENO);
	if (pid > 0)
		outcome = await_program(pid, socket);

	/* Whoever reads the program's output is waiting for its end. */
	if (outcome.has_survivors)
		lease_reclaim_stderr(lease);
	abi_message_send(socket, &outcome, sizeof(outcome), NULL);
	while (lease->fd >= 0 && wait(NULL) > 0)
		;
	_exit(EXIT_SUCCESS);
}

bool keeper_start(struct keeper *keeper, char *const *program, const struct lease *lease)
{
	sigset_t signals, before;
	int ends[2] = {-1, -1};

	/* Job control must stop this process too, or the shell would go on waiting. */
	sigfillset(&signals);
	sigdelset(&signals, SIGTSTP);
	sigdelset(&signals, SIGTTIN);
	sigdelset(&signals, SIGTTOU);
	sigprocmask(SIG_BLOCK, &signals, &before);
	signal(SIGCHLD, SIG_DFL);

	*keeper = (struct keeper){.pid = -1, .signals = signalfd(-1, &signals, SFD_CLOEXEC)};
	if (keeper->signals >= 0 &&
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
		keeper->pid = fork();
	if (keeper->pid < 0)
		return cli_fail(false, "cannot start a process: %s", strerror(errno));
	if (keeper->pid == 0)
		keep(ends[1], program, lease, &before);
	close(ends[1]);
	keeper->socket = ends[0];
	return true;
}

/* The terminal sends these to the whole process group, so the program has had them. */
static bool is_from_terminal(const struct signalfd_siginfo *info)
{
	return info->ssi_code == SI_KERNEL &&
	       (info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT ||
		info->ssi_signo == SIGWINCH);
}

/* What comes from this process is the SIGPIPE of its own output. */
static void relay_signal(const struct keeper *keeper)
{
	struct signalfd_siginfo info;

	if (read(keeper->signals, &info, sizeof(info)) > 0 && info.ssi_signo != SIGCHLD &&
	    info.ssi_pid != (uint32_t)getpid() && !is_from_terminal(&info))
		abi_message_send(keeper->socket, &(int){(int)info.ssi_signo}, sizeof(int), NULL);
}

bool keeper_wait(struct keeper *keeper, int fd, int timeout_ms)
{
	struct pollfd watched[] = {{keeper->socket, .events = POLLIN},
				   {keeper->signals, .events = POLLIN},
				   {fd, .events = POLLIN}};
	ssize_t len;

	poll(watched, COUNT_OF(watched), timeout_ms);
	if (watched[1].revents)
		relay_signal(keeper);
	if (!watched[0].revents)
		return false;
	/* If the keeper has ended with a signal of ours unread, that error comes first. */
	do
		len = recv(keeper->socket, &keeper->outcome, sizeof(keeper->outcome), 0);
	while (len < 0 && errno == ECONNRESET);
	if (len <= 0)
		keeper->outcome = (struct outcome){.wait_status = W_EXITCODE(0, SIGKILL)};
	if (!keeper->outcome.has_survivors)
		waitpid(keeper->pid, NULL, 0);
	return true;
}
