/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/firewall.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include <linux/filter.h>

#include "port/interface.h"

struct firewall {
	int sink;
};

/*
 * The kernel sees RoCE packets too, and would answer each with "port unreachable" if no socket were
 * bound. If the port is taken, its owner does that job.
 */
static int open_sink(void)
{
	static const int yes = 1, no = 0;
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog program = {.len = 1, .filter = &drop};
	/* Both families keep the port in the same place, and zero is their wildcard. */
	struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(ROCE_UDP_PORT)};
	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0) {
		any.sin6_family = AF_INET;
		fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	}
	if (fd < 0)
		return -errno;
	(void)setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no));
	(void)setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
	(void)setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
	(void)bind(fd, (struct sockaddr *)&any, sizeof(any));
	return fd;
}

int firewall_open(struct port *port, struct error *error)
{
	const int result = interface_check_rights("sharing a kernel interface", false, error);
	int sink;

	if (result)
		return result;
	port->firewall = malloc(sizeof(*port->firewall));
	if (!port->firewall)
		return error_set(error, ENOMEM, "out of memory");
	port->firewall->sink = sink = open_sink();
	if (sink < 0)
		return error_set(error, -sink, "can't open a UDP socket: %s", strerror(-sink));
	return 0;
}

void firewall_close(struct port *port)
{
	if (port->firewall && port->firewall->sink >= 0)
		close(port->firewall->sink);
	free(port->firewall);
}
