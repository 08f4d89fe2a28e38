/* SPDX-License-Identifier: BSD-3-Clause */
/* A device that a DPDK application has started and lends us. What is not RoCE goes back to it. */
#pragma once

#include "net/driver.h"

/* What port_receive() has set aside for the application, if the port is lent. For workers. */
uint16_t port_take_others(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			  uint16_t room);

/* For workers. There is room for all that the kind's `receive` has given. */
void external_set_aside(struct port *port, unsigned int queue, struct rte_mbuf *frame);
