/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A daemon that lasts as long as this process.
 *
 * A keeper process stands between them. It holds one end of a pipe, and when the other end closes,
 * however that comes about, it stops the daemon and clears up. A parent-death signal would not do:
 * executing a uroced that has file capabilities cancels it.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>
#include <sys/un.h>

struct private_daemon {
	struct sockaddr_un socket;
	char dir[PATH_MAX]; /* made for the socket, or empty */
	pid_t keeper;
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
