/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles, and finding the next hop for an address that a client gives. */
#pragma once

#include "control/client.h"

/* Looks up the next hop's MAC, calls `resolved` if it is found, and then completes the request. */
void address_resolve(struct request *req, const struct ibv_ah_attr *attr,
		     void (*resolved)(struct request *req, const struct abi_address *address));

void ah_cmd_create(struct request *req);
