/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles, and finding the next hop for an address that a client gives. */
#pragma once

#include "control/client.h"

/* Refuses the call now or later, or else calls `resolved` and then sends the reply. */
void address_resolve(struct call *call, const struct ibv_ah_attr *attr,
		     void (*resolved)(struct call *call, const struct abi_address *address));

void ah_serve_create(struct call *call);
