/* SPDX-License-Identifier: BSD-3-Clause */
/* IP addresses in the form of a RoCEv2 GID: IPv6, with IPv4 as ::ffff:a.b.c.d. */
#pragma once

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MAC_LEN 6
#define IP_TEXT_MAX 46

struct ip_addr {
	uint8_t bytes[16];
};

static inline struct ip_addr ip_from_v4(const void *four_bytes)
{
	struct ip_addr addr = {.bytes = {[10] = 0xff, [11] = 0xff}};

	memcpy(&addr.bytes[12], four_bytes, 4);
	return addr;
}

static inline struct ip_addr ip_from_gid(const void *sixteen_bytes)
{
	struct ip_addr addr;

	memcpy(addr.bytes, sixteen_bytes, sizeof(addr.bytes));
	return addr;
}

static inline bool ip_is_v4(const struct ip_addr *addr)
{
	static const uint8_t prefix[12] = {[10] = 0xff, [11] = 0xff};

	return memcmp(addr->bytes, prefix, sizeof(prefix)) == 0;
}

static inline bool ip_equal(const struct ip_addr *a, const struct ip_addr *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool ip_is_multicast(const struct ip_addr *addr)
{
	return addr->bytes[0] == 0xff || (ip_is_v4(addr) && (addr->bytes[12] & 0xf0) == 0xe0);
}

static inline uint32_t ip_hash(const struct ip_addr *addr)
{
	uint32_t words[4], hash = 0;

	memcpy(words, addr, sizeof(words));
	for (size_t i = 0; i < 4; i++)
		hash = (hash ^ ntohl(words[i])) * 0x9e3779b1U;
	return hash ^ hash >> 16;
}

/* True for :: and 0.0.0.0. */
bool ip_is_unspecified(const struct ip_addr *addr);

/* Reads dotted IPv4 or IPv6 text. */
bool ip_parse(const char *text, struct ip_addr *addr);

/* False unless the socket address is of IPv4 or IPv6. */
bool ip_from_socket(const struct sockaddr *name, struct ip_addr *addr);

/* Writes the address as people type it, and returns `text`. */
const char *ip_format(const struct ip_addr *addr, char text[IP_TEXT_MAX]);

/* The Ethernet group of a multicast address (RFC 1112, RFC 2464). */
void ip_multicast_mac(const struct ip_addr *group, uint8_t mac[MAC_LEN]);
