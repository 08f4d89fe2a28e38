/* SPDX-License-Identifier: BSD-3-Clause */
/* Socket addresses. Inside the library an IPv4 address is never in its mapped IPv6 form. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* All but the address, the port and the scope is zero, so that memcmp() can compare two. */
union address {
	struct sockaddr_in6 v6;
	struct sockaddr_in v4; /* its port is that of either family */
	struct sockaddr any;
};

/* Returns 0, -EINVAL or -EAFNOSUPPORT. */
int address_import(union address *to, const struct sockaddr *from, socklen_t len);

/* Gives the address as a socket of `family` shows it, cut short as by getsockname(). */
void address_export(const union address *from, int family, struct sockaddr *to, socklen_t *len);

bool address_is_wildcard(const union address *address);
