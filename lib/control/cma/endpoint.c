/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cma/endpoint.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/gids.h"
#include "wire/layout.h"

#define IPV4_AT 12 /* in a GID */

int cma_endpoint_read(struct cma_endpoint *endpoint, const union abi_cm_address *address)
{
	*endpoint = (struct cma_endpoint){
		.family = address->any.sa_family,
		.port = ntohs(address->v4.sin_port),
	};
	if (endpoint->family == AF_INET) {
		endpoint->addr = ip_from_v4(&address->v4.sin_addr);
		return 0;
	}
	endpoint->addr = ip_from_gid(&address->v6.sin6_addr);
	endpoint->flow_label = ntohl(address->v6.sin6_flowinfo) & FLOW_LABEL_MASK;
	if (is_link_local(&endpoint->addr))
		endpoint->scope = address->v6.sin6_scope_id;
	return endpoint->family == AF_INET6 ? 0 : -EAFNOSUPPORT;
}

union abi_cm_address cma_endpoint_write(const struct cma_endpoint *endpoint)
{
	union abi_cm_address address = {
		.v6 = {.sin6_family = endpoint->family, .sin6_port = htons(endpoint->port)}};

	if (endpoint->family == AF_INET) {
		memcpy(&address.v4.sin_addr, &endpoint->addr.bytes[IPV4_AT],
		       sizeof(struct in_addr));
	} else {
		memcpy(&address.v6.sin6_addr, &endpoint->addr, sizeof(endpoint->addr));
		address.v6.sin6_flowinfo = htonl(endpoint->flow_label);
		address.v6.sin6_scope_id = endpoint->scope;
	}
	return address;
}

struct cma_endpoint cma_endpoint_any(sa_family_t family)
{
	struct cma_endpoint any = {.family = family};

	if (family == AF_INET)
		any.addr = ip_from_v4(&(struct in_addr){INADDR_ANY});
	return any;
}

bool cma_is_loopback(const struct ip_addr *addr)
{
	return ip_is_v4(addr) ? addr->bytes[IPV4_AT] == IN_LOOPBACKNET
			      : memcmp(addr, &in6addr_loopback, sizeof(*addr)) == 0;
}

bool cma_endpoint_probe(struct cma_endpoint endpoint, bool local)
{
	const int fd = socket(endpoint.family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;
	endpoint.port = 0;

	const union abi_cm_address address = cma_endpoint_write(&endpoint);
	const int result = local ? bind(fd, &address.any, sizeof(address))
				 : connect(fd, &address.any, sizeof(address));

	close(fd);
	return result == 0;
}
