/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows what the engine has to say about this run's programs, whoever's the daemon is. */
#pragma once

#include "abi/run/run.h"
#include "daemon.h"

#define FOLLOWER_CHECK_MS 2000

struct follower {
	int socket;	     /* brings the lines; -1 if there are none to come */
	int file;	     /* holds the struct abi_run */
	char path[PATH_MAX]; /* of the file, if it has one */
	bool is_mute;	     /* the daemon's own log is on our standard error */
	bool knows_stopped;
};

/*
 * Each makes the programs that we start from now on a new run, or reports a failure. With
 * `exclusive` the daemon keeps their lines out of its own log.
 */
bool follower_start(struct follower *follower, const char *socket, bool exclusive);
bool follower_start_in_process(struct follower *follower, const struct daemon_paths *paths);

/* For a program that this process is about to become, follows it from another one until it ends. */
void follower_start_aside(const char *socket);

/* Call it when the socket is readable, and every FOLLOWER_CHECK_MS. */
void follower_serve(struct follower *follower);

/* Shows the last lines, and gives what the run has done. */
void follower_finish(struct follower *follower, struct abi_run *run);
