/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A daemon that one user's runs share: on the udp port, because only one process can have UDP port
 * 4791 on an address, and on the loop port if they give no options, so that they meet. The first
 * run starts it, and it ends with the last.
 *
 * They meet at an abstract socket that is named for the user and the port. Such a name belongs to
 * one network namespace, as the UDP port does, and goes when its holder dies. Whoever binds it
 * starts the supervisor, and the others connect to that.
 */
#pragma once

#include "lease.h"

/* Whether uroced's `settings`, which are flags and end in NULL, name a udp port. */
bool shared_daemon_is_wanted(char **settings);

/*
 * Joins the daemon that has these settings, which are what the options amount to, or starts it.
 * Returns 0 once it is ready, or a status to exit with after the cause has been reported.
 */
int shared_daemon_join(struct lease *lease, const struct run_options *options, char **settings);

/* Gives the socket of the loop daemon that runs with no options share, if there is one now. */
bool shared_daemon_find_loop(struct sockaddr_un *address);
