/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/core/address.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

static socklen_t length_of(int family)
{
	return family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

int address_import(union address *to, const struct sockaddr *from, socklen_t len)
{
	union address given = {0};

	if (!from || len < sizeof(given.v4))
		return -EINVAL;
	if (from->sa_family != AF_INET && from->sa_family != AF_INET6)
		return -EAFNOSUPPORT;
	if (len < length_of(from->sa_family))
		return -EINVAL;
	memcpy(&given, from, length_of(from->sa_family));

	*to = (union address){.v6 = {.sin6_family = AF_INET, .sin6_port = given.v4.sin_port}};
	if (given.any.sa_family == AF_INET) {
		to->v4.sin_addr = given.v4.sin_addr;
	} else if (IN6_IS_ADDR_V4MAPPED(&given.v6.sin6_addr)) {
		to->v4.sin_addr.s_addr = given.v6.sin6_addr.s6_addr32[3];
	} else {
		to->v6.sin6_family = AF_INET6;
		to->v6.sin6_addr = given.v6.sin6_addr;
		if (IN6_IS_ADDR_LINKLOCAL(&given.v6.sin6_addr))
			to->v6.sin6_scope_id = given.v6.sin6_scope_id;
	}
	return 0;
}

void address_export(const union address *from, int family, struct sockaddr *to, socklen_t *len)
{
	union address shown = *from;

	if (!len)
		return;
	if (family == AF_INET6 && from->any.sa_family == AF_INET)
		shown.v6 = (struct sockaddr_in6){
			.sin6_family = AF_INET6,
			.sin6_port = from->v4.sin_port,
			.sin6_addr.s6_addr32 = {0, 0, htonl(0xffff), from->v4.sin_addr.s_addr},
		};
	if (to)
		memcpy(to, &shown, MIN(*len, length_of(family)));
	*len = length_of(family);
}

bool address_is_wildcard(const union address *address)
{
	return address->any.sa_family == AF_INET ? address->v4.sin_addr.s_addr == INADDR_ANY
						 : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}
