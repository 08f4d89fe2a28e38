/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A supervisor is the parent of a daemon that `uroce run` starts. Each `uroce run` holds a
 * descriptor to it, and once all have closed, for whatever reason, it stops the daemon and removes
 * its files. A parent-death signal would not do: executing a uroced that has file capabilities
 * cancels it.
 *
 * The supervisors of private and of shared daemons have these steps in common.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#define SUPERVISOR_READY_POLL_MS 2

struct daemon_paths {
	struct sockaddr_un socket;
	char dir[PATH_MAX]; /* made for the socket, or empty */
	bool is_secret;	    /* see secret_dir.h */
};

/* Takes `socket`, or if that is NULL one in a new folder under `parent`. Reports a failure. */
bool supervisor_choose_socket(struct daemon_paths *paths, const char *socket, const char *parent);
void supervisor_remove_dir(const struct daemon_paths *paths);

bool supervisor_is_listening(const struct sockaddr_un *socket);

/* Leaves the terminal. Returns a descriptor that is readable on SIGTERM or the daemon's end. */
int supervisor_begin(void);

/* Starts uroced with `options`, which end in NULL, printing to `log`. Reports a failure. */
pid_t supervisor_start_daemon(struct daemon_paths *paths, char *const *options, int log);

/* Returns the daemon's exit status. It may have ended already. */
int supervisor_end_daemon(pid_t pid);

/* Our exit status, from the wait status of a supervisor whose daemon never became ready. */
int supervisor_failure(int wait_status);
