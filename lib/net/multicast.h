/* SPDX-License-Identifier: BSD-3-Clause */
/* The rest of what port.h says about groups. */
#pragma once

#include "net/driver.h"

void multicast_leave_all(struct port *port);

/* Joins a socket to a group. Returns 0, or -1 with errno set. */
int multicast_join(int fd, unsigned int ifindex, const struct ip_addr *group);
