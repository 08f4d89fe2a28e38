/* SPDX-License-Identifier: BSD-3-Clause */
/* Addressing with no kernel interface: every peer is on the link, and its IP gives its MAC. */
#pragma once

#include "net/types.h"

void static_addr_mac(const struct ip_addr *addr, uint8_t mac[MAC_LEN]);

/* From the port's MAC and configured addresses. */
void static_addr_set_gids(struct port *port);

/* As port_source_for(), for a destination that is not ours. */
int static_addr_source_for(const struct port *port, const struct ip_addr *dst);
