/* SPDX-License-Identifier: BSD-3-Clause */
/* The socket addresses of rdma_cm. */
#pragma once

#include "abi/cm.h"
#include "wire/address.h"

struct cma_endpoint {
	sa_family_t family; /* as the program wrote it; AF_UNSPEC for none */
	uint16_t port;
	uint32_t scope; /* the interface of a link-local address, or 0 */
	uint32_t flow_label;
	struct ip_addr addr;
};

/* Returns -EAFNOSUPPORT unless the address is IPv4 or IPv6. */
int cma_endpoint_read(struct cma_endpoint *endpoint, const union abi_cm_address *address);
union abi_cm_address cma_endpoint_write(const struct cma_endpoint *endpoint);
struct cma_endpoint cma_endpoint_any(sa_family_t family);
bool cma_is_loopback(const struct ip_addr *addr);

/* Whether the kernel has this address if `local`, or else a route to it. Nothing is sent. */
bool cma_endpoint_probe(struct cma_endpoint endpoint, bool local);
