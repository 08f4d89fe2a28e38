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
