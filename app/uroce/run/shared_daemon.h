/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A daemon on the udp port, which one user's programs share because only one process can have UDP
 * port 4791 on an address. The first program starts it, and it ends with the last.
 *
 * They meet at an abstract socket that is named for the user, the interface and the address. Such a
 * name belongs to one network namespace, as the UDP port does, and goes when its holder dies.
 * Whoever binds it starts the supervisor, and the others connect to that.
 */
#pragma once

#include <stdbool.h>
#include <sys/un.h>

struct shared_daemon {
	struct sockaddr_un socket;
	int lifeline; /* the connection to the supervisor */
};

/* Whether uroced's `options`, which end in NULL, name a udp port. */
bool shared_daemon_is_wanted(char **options);

/*
 * Joins the daemon that has these options and this `socket`, which may be NULL, or starts it.
 * Returns 0 once it is ready, or a status to exit with after the cause has been reported.
 */
int shared_daemon_join(struct shared_daemon *daemon, const char *socket, char **options);

/* For the last program, returns once the daemon has ended, and so has let go of its port. */
void shared_daemon_leave(struct shared_daemon *daemon);
