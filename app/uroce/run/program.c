/* SPDX-License-Identifier: BSD-3-Clause */
#include "program.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

int program_execute(char *const *argv)
{
	execvp(argv[0], argv);
	return cli_fail(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE, "cannot run %s: %s",
			argv[0], strerror(errno));
}

/* The terminal sends these to the whole process group, so the program has had them. */
static bool is_from_terminal(const siginfo_t *info)
{
	return info->si_code == SI_KERNEL &&
	       (info->si_signo == SIGINT || info->si_signo == SIGQUIT ||
		info->si_signo == SIGWINCH);
}

static int relay_signals(pid_t child, const sigset_t *signals)
{
	int status = 0;

	while (waitpid(child, &status, WNOHANG) == 0) {
		siginfo_t info;

		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
		    !is_from_terminal(&info))
			kill(child, info.si_signo);
	}
	return status;
}

int program_run_as_child(char *const *argv)
{
	const pid_t parent = getpid();
	sigset_t signals, before;
	pid_t child;

	/* Job control must stop this process too, or the shell would go on waiting. */
	sigfillset(&signals);
	sigdelset(&signals, SIGTSTP);
	sigdelset(&signals, SIGTTIN);
	sigdelset(&signals, SIGTTOU);
	sigprocmask(SIG_BLOCK, &signals, &before);

	child = fork();
	if (child < 0)
		return W_EXITCODE(
			cli_fail(EXIT_FAILURE, "cannot start a process: %s", strerror(errno)), 0);
	if (child > 0)
		return relay_signals(child, &signals);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigprocmask(SIG_SETMASK, &before, NULL);
	_exit(getppid() == parent ? program_execute(argv) : EXIT_FAILURE);
}

void program_exit_alike(int wait_status)
{
	const int number = WTERMSIG(wait_status);
	sigset_t only;

	if (WIFEXITED(wait_status))
		exit(WEXITSTATUS(wait_status));
	/* A core of ours would overwrite the program's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	exit(EXIT_SIGNAL_BASE + number);
}
