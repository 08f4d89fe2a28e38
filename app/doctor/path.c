/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The way to a peer. As traceroute does, it sends UDP to a port that nobody uses, and takes the
 * peer's "port unreachable" as proof that a packet of that size has arrived. That needs no rights.
 */
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "api/uroce/uroce.h"
#include "doctor.h"
#include "net/netlink.h"
#include "net/route.h"
#include "wire/layout.h"

#define UNUSED_UDP_PORT 33434
#define DISCARD_CM_PORT 9

/* The tries span more than the second for which Linux may hold back ICMP errors. */
#define PROBE_TRIES 4
#define PROBE_WAIT_MS 350

/*
 * Several calls, since a lost one is repeated only after seconds, and a udp port suspects NAT only
 * after three bad packets. uroce holds a refusal for 0.7 s.
 */
#define CALLS 3
#define CALL_WAIT_MS 1500

#define TRANSPORT_OVERHEAD (ROCE_OVERHEAD - IPV6_LEN - UDP_LEN)

struct peer {
	const char *name;
	struct sockaddr_in6 socket; /* or a sockaddr_in, which has its port at the same place */
	struct ip_addr addr;
	bool answers_probes;
};

static bool look_up(struct peer *peer)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM};
	struct addrinfo *found;

	if (getaddrinfo(peer->name, NULL, &hints, &found))
		return false;
	memcpy(&peer->socket, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return ip_from_socket((struct sockaddr *)&peer->socket, &peer->addr);
}

/* Never fragments, and disregards what the kernel remembers of the path, as uroce does. */
static int open_probe(const struct peer *peer, uint16_t port)
{
	static const int yes = 1, v4_mode = IP_PMTUDISC_PROBE, v6_mode = IPV6_PMTUDISC_PROBE;
	struct sockaddr_in6 address = peer->socket;
	const int fd = socket(address.sin6_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error;

	if (fd < 0)
		return -errno;
	setsockopt(fd, IPPROTO_IP, IP_RECVERR, &yes, sizeof(yes));
	setsockopt(fd, IPPROTO_IP, IP_MTU_DISCOVER, &v4_mode, sizeof(v4_mode));
	setsockopt(fd, IPPROTO_IPV6, IPV6_RECVERR, &yes, sizeof(yes));
	setsockopt(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, &v6_mode, sizeof(v6_mode));
	address.sin6_port = htons(port);
	if (connect(fd, &address, sizeof(address)) == 0)
		return fd;
	error = -errno;
	close(fd);
	return error;
}

/* Returns -ECONNREFUSED if the packet arrived, -ETIME for silence, or what else stopped it. */
static int probe(const struct peer *peer, uint16_t port, size_t size, int tries)
{
	static const uint8_t zeros[ROCE_MTU_MAX + TRANSPORT_OVERHEAD];
	struct pollfd answer = {.fd = open_probe(peer, port)};
	socklen_t len = sizeof(int);
	int error = 0;

	if (answer.fd < 0)
		return answer.fd;
	while (!error && tries-- > 0) {
		if (send(answer.fd, zeros, size, 0) < 0)
			error = errno;
		else if (poll(&answer, 1, PROBE_WAIT_MS) > 0)
			getsockopt(answer.fd, SOL_SOCKET, SO_ERROR, &error, &len);
	}
	close(answer.fd);
	return error ? -error : -ETIME;
}

static bool arrives(const struct peer *peer, uint32_t roce_mtu)
{
	return probe(peer, UNUSED_UDP_PORT, roce_mtu + TRANSPORT_OVERHEAD, PROBE_TRIES) ==
	       -ECONNREFUSED;
}

static void check_path_mtu(const struct peer *peer, const struct target *target)
{
	const uint32_t ours = port_roce_mtu(target->mtu);
	uint32_t passing = ours;

	while (passing >= ROCE_MTU_MIN && !arrives(peer, passing))
		passing /= 2;
	if (passing == ours)
		report(VERDICT_OK, "path MTU", "packets with %u bytes of payload arrive", ours);
	else if (passing < ROCE_MTU_MIN)
		report(VERDICT_FAIL, "path MTU",
		       "not even packets with %u bytes of payload arrive; give every hop and the peer an "
		       "MTU of %u",
		       ROCE_MTU_MIN, ours + ROCE_OVERHEAD);
	else
		report(VERDICT_FAIL, "path MTU",
		       "packets with %u bytes of payload don't arrive; give every hop and the peer an "
		       "MTU of %u, or start uroced with --mtu %u",
		       ours, ours + ROCE_OVERHEAD, passing + ROCE_OVERHEAD);
}

/* Returns false if nothing can get through. */
static bool check_hops(struct peer *peer, const struct target *target, const struct route *route,
		       bool has_neighbours)
{
	/* This also makes the kernel look for the neighbour. */
	const int result = probe(peer, UNUSED_UDP_PORT, 0, PROBE_TRIES);
	char hop[IP_TEXT_MAX];

	ip_format(&route->next_hop, hop);
	if (has_neighbours && !route_knows_neighbour(route)) {
		report(VERDICT_FAIL, "neighbour",
		       "%s does not answer %s; check that it is up, and its address, VLAN and cable",
		       hop, ip_is_v4(&route->next_hop) ? "ARP" : "neighbour discovery");
		return false;
	}
	if (has_neighbours)
		report(VERDICT_OK, "neighbour", "%s has a known MAC", hop);
	peer->answers_probes = result == -ECONNREFUSED;
	if (peer->answers_probes)
		check_path_mtu(peer, target);
	else
		report(VERDICT_NOTE, "path MTU",
		       "can't be told, as UDP probes don't reach the peer or get no answer (%s); try "
		       "`ping -M do -s %u %s`",
		       result == -ETIME ? "silence" : strerror(-result),
		       port_roce_mtu(target->mtu) + TRANSPORT_OVERHEAD, peer->name);
	return true;
}

/* Any connection manager refuses a call to a port where nobody listens. Returns 0 if one has. */
static int call_peer(const struct peer *peer, const struct target *target, const char *socket)
{
	const struct uroce_options options = {.socket = socket, .device = target->name};
	struct uroce_event event = {.status = -ETIMEDOUT};
	struct uroce *uroce = NULL;
	struct uroce_conn *conn;
	int result = uroce_open(&options, &uroce);

	for (int i = 0; i < CALLS && result == 0; i++)
		result = uroce_connect(uroce, peer->name, DISCARD_CM_PORT, NULL, &conn);
	if (result == 0)
		result = uroce_poll(uroce, &event, 1, CALL_WAIT_MS);
	uroce_close(uroce);
	if (result < 0)
		return result;
	return event.status == -ECONNREFUSED ? 0 : event.status;
}

/* Says why no call was answered, as far as empty packets to port 4791 show. */
static void check_silence(const struct peer *peer, const struct target *target)
{
	const bool uses_sockets = target->driver->uses_sockets;
	const int result = peer->answers_probes || uses_sockets
				   ? probe(peer, ROCE_UDP_PORT, 0, PROBE_TRIES)
				   : -ETIME;

	/* Other drivers bypass this host's firewall. */
	if (result == -EPERM && uses_sockets)
		report(VERDICT_FAIL, "RoCE",
		       "this host's firewall drops packets to UDP port 4791; let them out, and in");
	else if (result == -EHOSTUNREACH || result == -EACCES)
		report(VERDICT_FAIL, "RoCE",
		       "a firewall on the way or at the peer rejects UDP port 4791; let it pass both ways");
	else if (result == -ECONNREFUSED)
		report(VERDICT_FAIL, "RoCE",
		       "the peer refuses UDP port 4791; start uroced there, or give it a RoCE device");
	else if (target->planned)
		report(VERDICT_NOTE, "RoCE",
		       "can't be told without a daemon; start one, and ask again");
	else if (peer->answers_probes)
		report(VERDICT_FAIL, "RoCE",
		       "no answer, though other UDP ports answer: a firewall drops port 4791, or NAT is in "
		       "the way; let it pass both ways, and run `uroce doctor` at the peer, which sees NAT");
	else
		report(VERDICT_FAIL, "RoCE",
		       "no answer; check the address, run `uroce doctor` at the peer, and let UDP port "
		       "4791 pass both ways");
}

static void check_roce(const struct peer *peer, const struct target *target, const char *socket)
{
	const int result = target->planned ? -ETIMEDOUT : call_peer(peer, target, socket);

	if (result == 0)
		report(VERDICT_OK, "RoCE", "the peer's connection manager answers");
	else if (result == -ETIMEDOUT)
		check_silence(peer, target);
	else
		report(VERDICT_FAIL, "RoCE",
		       "%s can't call the peer (%s); give it an address from which the peer is reached",
		       target->name, strerror(-result));
}

/* The kernel knows nothing of the peers of such a device. */
static bool bypasses_kernel_routing(const struct target *target)
{
	return !target->ifindex && !target->driver->is_loopback &&
	       !target->driver->shares_interface;
}

static void report_no_route(const struct peer *peer, const struct target *first, const char *exit)
{
	if (first->driver->is_loopback)
		report(VERDICT_FAIL, "route",
		       "the loop port reaches no other host; use --port udp:%s",
		       exit[0] ? exit : "IFACE");
	else if (exit[0])
		report(VERDICT_FAIL, "route",
		       "leaves by %s, which has no uroce device; change the route, or use --port "
		       "udp:%s",
		       exit, exit);
	else
		report(VERDICT_FAIL, "route",
		       "there is none; add one with `ip route add %s via GATEWAY`", peer->name);
}

void check_path(const char *name, const struct target *targets, unsigned int count,
		const char *socket)
{
	const struct target *end = targets + count;
	struct peer peer = {.name = name};
	struct link exit = {0};
	struct route route;

	report_heading("Path to %s", name);
	if (!look_up(&peer) || ip_is_multicast(&peer.addr)) {
		report(VERDICT_FAIL, "peer", "is no host's address or name; give its IP address");
		return;
	}
	if (route_find(&peer.addr, &route) == 0) {
		if (peer.socket.sin6_scope_id)
			route.ifindex = peer.socket.sin6_scope_id;
		if (route.type != RTN_LOCAL)
			netlink_get_link(route.ifindex, &exit);
	}
	for (const struct target *target = targets; target < end; target++) {
		if (target->ifindex && link_is_on(&exit, target->ifindex)) {
			report(VERDICT_OK, "route", "leaves by %s, on %s", exit.name, target->name);
			if (check_hops(&peer, target, &route, exit.ethernet))
				check_roce(&peer, target, socket);
			return;
		}
	}
	for (const struct target *target = targets; target < end; target++) {
		if (bypasses_kernel_routing(target) ||
		    (route.type == RTN_LOCAL && target->driver->uses_sockets)) {
			check_roce(&peer, target, socket);
			return;
		}
	}
	if (route.type == RTN_LOCAL)
		report(VERDICT_NOTE, "route", "that is an address of this host");
	else
		report_no_route(&peer, targets, exit.name);
}
