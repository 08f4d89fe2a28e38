/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A supervisor is the parent of a daemon that `uroce run` starts. Each run holds a connection to
 * it, and once all have closed, for whatever reason, it stops the daemon and removes its files. A
 * parent-death signal would not do: executing a uroced that has file capabilities cancels it.
 *
 * Once the daemon is ready, the supervisor sends a hello to each run. The run replies with its
 * standard error, and takes that back with a message that has no descriptor. After the last run has
 * left, the supervisor holds its listener's name until the daemon has ended. Runs that connected
 * meanwhile get no hello, and try again.
 */
#pragma once

#include "daemon.h"
#include "options.h"

#define SHARED_OPTIONS_MAX 4096

struct hello {
	bool is_full; /* and the supervisor hangs up */
	struct daemon_paths paths;
	char options[SHARED_OPTIONS_MAX]; /* a shared daemon's, in a form that can be compared */
};

/*
 * Runs in a process of its own. `first` is connected to the run that started it, and `listener` is
 * -1 for a private daemon. With --in-process it starts none, and only keeps the folder.
 */
_Noreturn void supervisor_run(int listener, int first, struct hello *hello,
			      const struct run_options *options);
