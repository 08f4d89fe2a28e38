/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A supervisor is the process that stands between `uroce run` and a daemon that it starts. It
 * watches descriptors whose other ends the programs' wrappers hold, and when those close, however
 * that comes about, it stops the daemon and clears up. A parent-death signal would not do:
 * executing a uroced that has file capabilities cancels it.
 *
 * These are the steps that the supervisors of private and of shared daemons have in common.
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

/* The status to exit with, given the wait status of a supervisor whose daemon never became ready.
 */
int supervisor_failure(int wait_status);
