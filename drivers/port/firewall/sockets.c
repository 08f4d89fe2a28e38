/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/firewall/sockets.h"

#include <errno.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stdalign.h>
#include <sys/epoll.h>

#include <linux/filter.h>
#include <rte_common.h>

#include "net/netlink.h"
#include "net/route.h"
#include "wire/bytes.h"

#define SAMPLE_MASK 1023
#define READ_MAX 256
/* Room for the first datagrams of busy flows, so that they crowd out no other flow's. */
#define RAW_BUFFER_BYTES (8 << 20)
#define ADDRESS_WORDS_MAX 8

static int attach(int fd, struct sock_filter *code, size_t len)
{
	const struct sock_fprog program = {(unsigned short)len, code};

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

#define STATEMENT(code, k) ((struct sock_filter)BPF_STMT(code, k))
#define JUMP(test, k, yes, no) ((struct sock_filter)BPF_JUMP(BPF_JMP | (test) | BPF_K, k, yes, no))
#define DROP STATEMENT(BPF_RET | BPF_K, 0)
#define ACCEPT STATEMENT(BPF_RET | BPF_K, UINT32_MAX)
#define SAMPLING_LEN 4

/* Appends code that samples one flow, and falls through for any other. */
static struct sock_filter *emit_sampling(struct sock_filter *code, const struct flow *flow)
{
	const bool v4 = ip_is_v4(&flow->src);
	const size_t len = v4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	const size_t src_at =
		v4 ? offsetof(struct iphdr, saddr) : offsetof(struct ip6_hdr, ip6_src);
	const struct sock_filter *end = code + 2 * (2 * len / sizeof(uint32_t)) + SAMPLING_LEN;
	uint8_t addresses[2 * sizeof(struct in6_addr)];

	memcpy(addresses, &flow->src.bytes[sizeof(flow->src) - len], len);
	memcpy(&addresses[len], &flow->dst.bytes[sizeof(flow->dst) - len], len);
	for (size_t at = 0; at < 2 * len; at += sizeof(uint32_t), code += 2) {
		code[0] = STATEMENT(BPF_LD | BPF_W | BPF_ABS, SKF_NET_OFF + src_at + at);
		code[1] = JUMP(BPF_JEQ, get_be32(&addresses[at]), 0, end - &code[2]);
	}
	*code++ = STATEMENT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_RANDOM);
	*code++ = JUMP(BPF_JSET, SAMPLE_MASK, 0, 1);
	*code++ = DROP;
	*code++ = ACCEPT;
	return code;
}

static bool is_on_link(const struct port_gid *gid, const struct ip_addr *addr, uint32_t vlan_id)
{
	return gid->vlan_id == vlan_id && ip_is_v4(&gid->addr) == ip_is_v4(addr);
}

/* An IPv4 socket sees the IP header first, and an IPv6 socket the UDP header. */
static int attach_raw_filter(const struct firewall_sockets *sockets, unsigned int index)
{
	const struct port_gid *gid = &sockets->gids[index];
	struct sock_filter code[5 + SAMPLED_FLOWS_MAX * (2 * ADDRESS_WORDS_MAX + SAMPLING_LEN)];
	struct sock_filter *next = code;

	*next++ = STATEMENT(BPF_LDX | (ip_is_v4(&gid->addr) ? BPF_B | BPF_MSH : BPF_IMM), 0);
	*next++ = STATEMENT(BPF_LD | BPF_H | BPF_IND, offsetof(struct udphdr, dest));
	*next++ = JUMP(BPF_JEQ, ROCE_UDP_PORT, 1, 0);
	*next++ = DROP;
	for (unsigned int i = 0; i < sockets->sampled_count; i++)
		if (is_on_link(gid, &sockets->sampled[i].dst, sockets->sampled[i].vlan_id))
			next = emit_sampling(next, &sockets->sampled[i]);
	*next++ = ACCEPT;
	return attach(sockets->raw[index], code, (size_t)(next - code));
}

/* Returns an empty socket on the GID's interface that drops all, or -1. */
static int open_socket(const struct port_gid *gid, int type)
{
	int fd = socket(address_family(&gid->addr), type | SOCK_CLOEXEC | SOCK_NONBLOCK,
			IPPROTO_UDP);

	if (fd >= 0 && (attach(fd, &DROP, 1) < 0 ||
			set_option(fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)gid->ifindex) < 0))
		close_fd(&fd);
	while (fd >= 0 && recv(fd, NULL, 0, 0) >= 0)
		continue;
	return fd;
}

/* Returns -1 if the port is taken, and then its owner keeps the kernel from answering. */
static int open_udp(const struct port_gid *gid)
{
	union socket_address name;
	const socklen_t len = udp_socket_address(&name, &gid->addr, ROCE_UDP_PORT, gid->ifindex);
	int fd = open_socket(gid, SOCK_DGRAM);

	if (fd >= 0 && (set_option(fd, IPPROTO_IP, IP_FREEBIND, true) < 0 ||
			set_option(fd, IPPROTO_UDP, UDP_NO_CHECK6_RX, true) < 0 ||
			bind(fd, &name.any, len) < 0))
		close_fd(&fd);
	return fd;
}

/* Whoever holds the port on all addresses also holds it on one that no interface can have. */
bool firewall_sockets_have_conflict(const struct firewall_sockets *sockets, unsigned int index)
{
	struct port_gid reserved = sockets->gids[index];
	int fd;

	if (!reserved.valid || sockets->udp[index] >= 0)
		return false;
	ip_parse(ip_is_v4(&reserved.addr) ? "224.0.0.0" : "ff0e::", &reserved.addr);
	fd = open_udp(&reserved);
	return fd >= 0 && close(fd) == 0;
}

static void open_raw(struct firewall_sockets *sockets, unsigned int index)
{
	const struct port_gid *gid = &sockets->gids[index];
	struct epoll_event event = {EPOLLIN, {.u32 = index}};
	int *fd = &sockets->raw[index];

	for (unsigned int i = 0; i < PORT_GIDS; i++)
		if (sockets->raw[i] >= 0 && is_on_link(&sockets->gids[i], &gid->addr, gid->vlan_id))
			return;
	*fd = open_socket(gid, SOCK_RAW);
	if (*fd < 0)
		return;
	set_buffer_size(*fd, SO_RCVBUFFORCE, SO_RCVBUF, RAW_BUFFER_BYTES);
	if ((!ip_is_v4(&gid->addr) && set_option(*fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, true) < 0) ||
	    attach_raw_filter(sockets, index) < 0 ||
	    epoll_ctl(sockets->epoll, EPOLL_CTL_ADD, *fd, &event) < 0)
		close_fd(fd);
}

static void close_gid(struct firewall_sockets *sockets, unsigned int index)
{
	/* Closing would not do this, while a forked child has the descriptor. */
	if (sockets->raw[index] >= 0)
		epoll_ctl(sockets->epoll, EPOLL_CTL_DEL, sockets->raw[index], NULL);
	close_fd(&sockets->raw[index]);
	close_fd(&sockets->udp[index]);
}

void firewall_sockets_update(struct firewall_sockets *sockets,
			     const struct port_gid gids[PORT_GIDS])
{
	for (unsigned int i = 0; i < PORT_GIDS; i++) {
		if (!gids[i].valid || gids[i].ifindex != sockets->gids[i].ifindex ||
		    !ip_equal(&gids[i].addr, &sockets->gids[i].addr))
			close_gid(sockets, i);
		sockets->gids[i] = gids[i];
	}
	for (unsigned int i = 0; i < PORT_GIDS; i++) {
		if (!gids[i].valid)
			continue;
		if (sockets->udp[i] < 0)
			sockets->udp[i] = open_udp(&gids[i]);
		open_raw(sockets, i);
	}
}

int firewall_sockets_open(struct firewall_sockets *sockets)
{
	*sockets = (struct firewall_sockets){.epoll = epoll_create1(EPOLL_CLOEXEC)};
	for (unsigned int i = 0; i < PORT_GIDS; i++)
		sockets->raw[i] = sockets->udp[i] = -1;
	return sockets->epoll < 0 ? -errno : 0;
}

void firewall_sockets_close(struct firewall_sockets *sockets)
{
	for (unsigned int i = 0; i < PORT_GIDS; i++)
		close_gid(sockets, i);
	close_fd(&sockets->epoll);
}

static bool read_addresses(int fd, struct flow *flow)
{
	alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
	union socket_address from;
	struct iphdr ipv4;
	struct msghdr message = {&from, sizeof(from), &(struct iovec){&ipv4, sizeof(ipv4)},
				 1,	control,      .msg_controllen = sizeof(control)};

	if (recvmsg(fd, &message, 0) < 0 || !ip_from_socket(&from.any, &flow->src))
		return false;
	flow->dst = from.any.sa_family == AF_INET
			    ? ip_from_v4(&ipv4.daddr)
			    : ip_from_gid(CMSG_DATA((struct cmsghdr *)control));
	return true;
}

void firewall_sockets_read(struct firewall_sockets *sockets, flow_seen_fn *seen, void *arg)
{
	struct epoll_event ready[PORT_GIDS];
	const int count = epoll_wait(sockets->epoll, ready, RTE_DIM(ready), 0);

	for (int i = 0; i < count; i++) {
		const unsigned int index = ready[i].data.u32;
		struct flow flow = {.vlan_id = sockets->gids[index].vlan_id};

		for (int left = READ_MAX; left && read_addresses(sockets->raw[index], &flow);
		     left--)
			seen(arg, &flow);
	}
}

static bool update_filter(const struct firewall_sockets *sockets, const struct flow *flow)
{
	for (unsigned int i = 0; i < PORT_GIDS; i++)
		if (sockets->raw[i] >= 0 &&
		    is_on_link(&sockets->gids[i], &flow->dst, flow->vlan_id))
			return attach_raw_filter(sockets, i) == 0;
	return true;
}

bool firewall_sockets_sample(struct firewall_sockets *sockets, const struct flow *flow, bool on)
{
	struct flow *entry = sockets->sampled;

	if (on) {
		if (sockets->sampled_count == SAMPLED_FLOWS_MAX)
			return false;
		sockets->sampled[sockets->sampled_count++] = *flow;
		if (update_filter(sockets, flow))
			return true;
	}
	while (memcmp(entry, flow, sizeof(*flow)) != 0)
		entry++;
	*entry = sockets->sampled[--sockets->sampled_count];
	update_filter(sockets, flow);
	return false;
}

bool firewall_sockets_probe(const struct flow *flow)
{
	union socket_address from, to;
	struct route route;
	int fd;

	if (!ip_is_v4(&flow->dst) || route_find(&flow->dst, &route) < 0 || route.type != RTN_LOCAL)
		return false;
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd >= 0 && bind(fd, &from.any, udp_socket_address(&from, &flow->src, 0, 0)) == 0)
		(void)sendto(fd, "", 0, 0, &to.any,
			     udp_socket_address(&to, &flow->dst, ROCE_UDP_PORT, 0));
	close_fd(&fd);
	return true;
}
