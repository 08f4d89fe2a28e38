/* SPDX-License-Identifier: BSD-3-Clause */
/* Helpers for the kernel's sockets. */
#pragma once

#include <unistd.h>

#include "base/error.h"
#include "wire/address.h"

#define UDP_OWNER_MAX 96

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline int set_option(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof(value));
}

/* Only the host's root may pass the system's limit. The kernel doubles `bytes` for its overhead. */
static inline void set_buffer_size(int fd, int forced_option, int option, int bytes)
{
	if (set_option(fd, SOL_SOCKET, forced_option, bytes) < 0)
		(void)set_option(fd, SOL_SOCKET, option, bytes);
}

static inline uint8_t address_family(const struct ip_addr *addr)
{
	return ip_is_v4(addr) ? AF_INET : AF_INET6;
}

/* Does nothing if `fd` is -1, as it is afterwards. */
void close_fd(int *fd);

socklen_t udp_socket_address(union socket_address *name, const struct ip_addr *addr,
			     uint16_t udp_port, unsigned int ifindex);

/* Joins a multicast group. Returns 0, or -1 with errno set. */
int socket_join(int fd, unsigned int ifindex, const struct ip_addr *group);

/*
 * Names the holder of RoCE's UDP port on an address, in words that can follow "taken by". Returns
 * false if /proc shows none.
 */
bool udp_owner(const struct ip_addr *addr, char owner[UDP_OWNER_MAX]);

/* Says who holds that port, and returns -EADDRINUSE. */
int udp_error_in_use(const struct ip_addr *addr, struct error *error);
