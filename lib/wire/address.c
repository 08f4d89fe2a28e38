/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/address.h"

#include <arpa/inet.h>

bool ip_is_unspecified(const struct ip_addr *addr)
{
	static const struct ip_addr zero;
	const struct ip_addr zero_v4 = ip_from_v4(zero.bytes);

	return ip_equal(addr, &zero) || ip_equal(addr, &zero_v4);
}

bool ip_from_socket(const struct sockaddr *name, struct ip_addr *addr)
{
	if (name->sa_family == AF_INET)
		*addr = ip_from_v4(&((const struct sockaddr_in *)name)->sin_addr);
	else if (name->sa_family == AF_INET6)
		*addr = ip_from_gid(&((const struct sockaddr_in6 *)name)->sin6_addr);
	else
		return false;
	return true;
}

bool ip_parse(const char *text, struct ip_addr *addr)
{
	struct in_addr v4;

	if (inet_pton(AF_INET, text, &v4) == 1) {
		*addr = ip_from_v4(&v4);
		return true;
	}
	return inet_pton(AF_INET6, text, addr->bytes) == 1;
}

const char *ip_format(const struct ip_addr *addr, char text[IP_TEXT_MAX])
{
	if (ip_is_v4(addr))
		return inet_ntop(AF_INET, &addr->bytes[12], text, IP_TEXT_MAX);
	return inet_ntop(AF_INET6, addr->bytes, text, IP_TEXT_MAX);
}

void ip_multicast_mac(const struct ip_addr *group, uint8_t mac[MAC_LEN])
{
	memcpy(&mac[2], &group->bytes[12], 4);
	if (ip_is_v4(group)) {
		mac[0] = 0x01;
		mac[1] = 0x00;
		mac[2] = 0x5e;
		mac[3] &= 0x7f;
	} else {
		mac[0] = 0x33;
		mac[1] = 0x33;
	}
}
