/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The supervisor of a shared daemon.
 *
 * Once the daemon is ready, it sends a hello to each program that connects. The program replies
 * with its standard error, and stays connected while it runs. After the last has left, the
 * supervisor holds its socket's name until the daemon has ended. Programs that connected meanwhile
 * get no hello, and try again.
 */
#pragma once

#include "supervisor.h"

#define SHARED_OPTIONS_MAX 4096

struct hello {
	bool is_full; /* and the supervisor hangs up */
	struct daemon_paths paths;
	char options[SHARED_OPTIONS_MAX]; /* the daemon's, in a form that can be compared */
};

/* Runs in a process of its own. `first` is connected to the program that started it. */
_Noreturn void shared_supervisor_run(int listener, int first, struct hello *hello,
				     char *const *options);
