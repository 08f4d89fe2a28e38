/* SPDX-License-Identifier: BSD-3-Clause */
/* Receiving the frames of multicast groups. */
#pragma once

#include "net/types.h"

/* The caller joins each group once. Returns 0 or a negative errno. */
int port_join(struct port *port, const struct ip_addr *group);
void port_leave(struct port *port, const struct ip_addr *group);
