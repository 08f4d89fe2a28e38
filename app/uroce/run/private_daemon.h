/* SPDX-License-Identifier: BSD-3-Clause */
/* A daemon that lasts as long as this process, which holds a pipe to its supervisor. */
#pragma once

#include "supervisor.h"

struct private_daemon {
	struct daemon_paths paths;
	pid_t supervisor;
	int lifeline;
};

/*
 * Starts uroced with `options`, which end in NULL, on `socket` or else in a new folder, and waits
 * until it is ready. Returns 0, or a status to exit with after the cause has been reported.
 * If `options` is NULL it starts none, and only keeps the folder for an engine inside the program.
 */
int private_daemon_start(struct private_daemon *daemon, const char *socket, char *const *options);

/* Returns once it has ended, and so has let go of its port. */
void private_daemon_stop(struct private_daemon *daemon);
