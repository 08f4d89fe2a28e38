/* SPDX-License-Identifier: BSD-3-Clause */
/* A run's connection to a supervisor. The daemon lasts while any process holds one. */
#pragma once

#include "supervisor.h"

#define LEASE_NO_HELLO (-1)

struct lease {
	int fd;		  /* -1 for a daemon that runs by itself */
	pid_t supervisor; /* if this process started it */
	bool is_private;
	struct hello hello;
};

/* Unless said otherwise, these return 0, or a status to exit with after reporting the cause. */

/* Starts a supervisor for `lease->hello`, and waits until it is ready. Closes `listener`. */
int lease_start(struct lease *lease, int listener, const struct run_options *options);

/* The same for a private daemon, on the chosen socket or else in a new folder. */
int lease_start_private(struct lease *lease, const struct run_options *options);

/* Returns LEASE_NO_HELLO, and reports nothing, if the supervisor has hung up. */
int lease_receive_hello(struct lease *lease);

/* Offers our standard error for the daemon's log, and takes it back. */
void lease_lend_stderr(const struct lease *lease);
void lease_reclaim_stderr(const struct lease *lease);

/* Ends it for all who hold it. For the last lease, returns once the daemon has let go of its port.
 */
void lease_end(struct lease *lease);
