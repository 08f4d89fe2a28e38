/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The keeper stands between `uroce run` and the program. It adopts the program's orphans, and holds
 * the lease until the last of them has ended, so that a server that daemonizes keeps its device
 * while `uroce run` returns. The program gets the signals of `uroce run`, and dies if that does.
 */
#pragma once

#include "lease.h"

struct keeper {
	pid_t pid;
	int socket; /* takes numbers of signals, and brings the outcome */
	int signals;
	struct outcome {
		int wait_status;
		bool has_survivors;
	} outcome;
};

/* Starts the keeper and the program. Reports a failure. */
bool keeper_start(struct keeper *keeper, char *const *program, const struct lease *lease);

/* Returns true, with the outcome, at the program's end; false if `fd` or the timeout is first. */
bool keeper_wait(struct keeper *keeper, int fd, int timeout_ms);
