/* SPDX-License-Identifier: BSD-3-Clause */
/* IP addresses and ports in a request, as rdma_cm sends them (IBTA volume 1, annex 11). */
#pragma once

#include "abi/cm.h"
#include "wire/address.h"

#define CM_IP_HEADER_LEN 36

struct cm_ip_header {
	struct ip_addr src;
	struct ip_addr dst; /* of the same family */
	uint16_t src_port;
};

static inline uint64_t cm_service_id(uint32_t port_space, uint16_t port)
{
	return (uint64_t)port_space << 16 | port;
}

/* Puts the header before the private data. Returns false if there is no room. */
bool cm_ip_header_push(struct abi_cm_terms *terms, const struct cm_ip_header *header);

/* Takes it off again. Returns false if the private data starts with no header that we know. */
bool cm_ip_header_pull(struct abi_cm_terms *terms, struct cm_ip_header *header);

/* Linux's flow label for a connection, from which both ends take their UDP source port. */
uint32_t cm_flow_label(uint16_t src_port, uint16_t dst_port);
