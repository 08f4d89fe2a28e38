/* SPDX-License-Identifier: BSD-3-Clause */
/* The control socket. It appears only when the daemon is ready, so that others can wait for it. */
#pragma once

#include <limits.h>
#include <sys/un.h>

#include "control/control.h"

struct listener {
	struct control *control;
	const char *path;
	struct sockaddr_un staging; /* bound here, and renamed once it listens */
	char lock_path[PATH_MAX];
	int lock;
	int socket;
	struct event *readable;
	struct event *resume;
};

/* Checks only the length of the path. Returns 0 or a negative errno. */
int listener_check_path(const char *path, struct error *error);

/* Makes sure that no other daemon has the path, and removes a socket that a dead one left. */
int listener_claim(struct listener *listener, struct control *control, struct error *error);

int listener_open(struct listener *listener, struct error *error);
void listener_close(struct listener *listener);
