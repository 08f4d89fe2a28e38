/* SPDX-License-Identifier: BSD-3-Clause */
/* A uroced that `uroce run` starts: its socket, its settings, its start and its end. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#define DAEMON_POLL_MS 2

struct daemon_paths {
	struct sockaddr_un socket;
	char dir[PATH_MAX]; /* made for the socket, or empty */
	bool is_secret;	    /* see secret_dir.h */
};

/* Takes `socket`, or if that is NULL one in a new folder under `parent`. Reports a failure. */
bool daemon_choose_socket(struct daemon_paths *paths, const char *socket, const char *parent);
void daemon_remove_dir(const struct daemon_paths *paths);

/* Never waits, even for a daemon that is stopped. */
bool daemon_is_listening(const struct sockaddr_un *address);

/* Starts uroced with `options`, which end in NULL, printing to `log`. Reports a failure. */
pid_t daemon_start(struct daemon_paths *paths, char *const *options, int log);

/* Returns the daemon's exit status. It may have ended already. SIGCHLD must be blocked. */
int daemon_end(pid_t pid);
