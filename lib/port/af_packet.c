/* SPDX-License-Identifier: BSD-3-Clause */
/* A kernel interface, shared with the host: we take UDP port 4791 and leave all else as it is. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>

#include "port/descriptors.h"
#include "port/ethdev.h"
#include "port/firewall.h"
#include "port/interface.h"
#include "port/netlink.h"
#include "wire/layout.h"

/*
 * A slot holds the largest frame whatever the MTU, which may grow. The driver assumes that slots
 * fill a block exactly, and the kernel that pages do.
 */
#define SLOT_SIZE 4608U
#define BLOCK_SLOTS 56U
#define BLOCK_BYTES ((size_t)SLOT_SIZE * BLOCK_SLOTS)
#define BLOCKS_MAX 64U
#define BURST 32
#define PROBE_RETRIES 3
#define PROBE_STACK_BYTES ((size_t)1 << 20)

struct af_packet {
	int claim;
	uint64_t missed;
};

struct probe {
	struct port *port;
	char devargs[160];
	struct error *error;
	int result;
};

static int af_packet_check(const struct port_config *config, const char *name, struct error *error)
{
	const unsigned int ifindex = if_nametoindex(name);
	struct link link;

	(void)config;
	if (!ifindex || netlink_get_link(ifindex, &link) < 0)
		return error_set(error, ENODEV,
				 "there is no interface named '%s'; `ip link` lists them", name);
	if (!link.ethernet)
		return error_set(error, EINVAL,
				 "%s is not an Ethernet interface; name one, or use `--port loop`",
				 name);
	if (strpbrk(name, ",=[]"))
		return error_set(error, EINVAL,
				 "DPDK can't take the name '%s'; rename it without any of ,=[]",
				 name);
	return interface_check_rights("an af_packet port", true, error);
}

/* Two engines would both answer each packet. Abstract names belong to the network namespace. */
static int claim_interface(struct port *port, const char *name, struct error *error)
{
	struct af_packet *self = port->own;
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	(void)snprintf(&address.sun_path[1], sizeof(address.sun_path) - 1, AF_PACKET_CLAIM,
		       port->ifindex);
	self->claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (self->claim >= 0 &&
	    bind(self->claim, (struct sockaddr *)&address, sizeof(address)) == 0)
		return 0;
	if (errno != EADDRINUSE)
		return error_set(error, errno, "can't open a socket: %s", strerror(errno));
	return error_set(error, EBUSY,
			 "another uroce device is using %s; stop its daemon, or add a macvlan "
			 "interface for this one",
			 name);
}

/* The driver locks its rings, so without CAP_IPC_LOCK they must fit RLIMIT_MEMLOCK. */
static unsigned int lockable_blocks(unsigned int queues)
{
	for (unsigned int blocks = BLOCKS_MAX; blocks > 0; blocks /= 2) {
		const size_t size = 2 * BLOCK_BYTES * blocks * queues;
		void *trial = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED,
				   -1, 0);

		if (trial != MAP_FAILED) {
			munmap(trial, size);
			return blocks;
		}
	}
	return 0;
}

static int run_probe(void *arg)
{
	struct probe *probe = arg;
	struct rte_eth_dev_info info;

	probe->result = ethdev_create(probe->port, probe->devargs, &info, probe->error);
	return 0;
}

/*
 * The driver numbers its fan-out group by XOR of process and interface, and fails if the number is
 * taken. That is likely for two daemons that start together on the ends of a veth pair. A child
 * that shares our memory and descriptors differs only in its process number.
 */
static void run_probe_as_another_process(struct probe *probe)
{
	char *stack = malloc(PROBE_STACK_BYTES);
	const pid_t child = stack ? clone(run_probe, stack + PROBE_STACK_BYTES,
					  CLONE_VM | CLONE_FILES | CLONE_VFORK, probe)
				  : -1;

	if (child > 0)
		waitpid(child, NULL, __WALL);
	free(stack);
}

static int create_device(struct port *port, const char *name, struct error *error)
{
	const unsigned int blocks = lockable_blocks(port->abilities.queues);
	struct probe probe = {.port = port, .error = error};

	if (blocks == 0)
		return error_set(error, ENOMEM,
				 "too little memory may be locked for the rings on %s; raise "
				 "`ulimit -l`, or grant CAP_IPC_LOCK",
				 name);
	/* Bypassing the queueing discipline would hide our frames from tcpdump and tc. */
	(void)snprintf(probe.devargs, sizeof(probe.devargs),
		       "net_af_packet,iface=%s,qpairs=%u,blocksz=%zu,framesz=%u,framecnt=%u,"
		       "qdisc_bypass=0",
		       name, port->abilities.queues, BLOCK_BYTES, SLOT_SIZE, blocks * BLOCK_SLOTS);
	run_probe(&probe);
	for (int i = 0; i < PROBE_RETRIES && probe.result && !port->device; i++)
		run_probe_as_another_process(&probe);
	return probe.result;
}

/* The driver's sockets are bound to the interface and belong to a fan-out group. */
static bool is_drivers_socket(int fd, const void *arg)
{
	const struct port *port = arg;
	struct sockaddr_ll address = {0};
	socklen_t len = sizeof(address);
	int fanout = 0;

	if (getsockname(fd, (struct sockaddr *)&address, &len) < 0 ||
	    address.sll_family != AF_PACKET || address.sll_ifindex != (int)port->ifindex)
		return false;
	len = sizeof(fanout);
	return getsockopt(fd, SOL_PACKET, PACKET_FANOUT, &fanout, &len) == 0 && fanout != 0;
}

/* Passes UDP to port 4791 that came in for our MAC or a group. Any VLAN tag is already off. */
static int attach_filter(int fd)
{
	enum {
		TYPE = 3,
		IPV4 = 5,
		IPV6 = 12,
		PORT = 16,
		ACCEPT,
		DROP
	};
#define BRANCH(at, test, value, yes, no) \
	[at] = BPF_JUMP(BPF_JMP | (test) | BPF_K, value, (yes) - ((at) + 1), (no) - ((at) + 1))
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BRANCH(1, BPF_JEQ, PACKET_HOST, TYPE, 2),
		BRANCH(2, BPF_JEQ, PACKET_MULTICAST, TYPE, DROP),
		[TYPE] = BPF_STMT(BPF_LD | BPF_H | BPF_ABS, ETHERNET_LEN - 2),
		BRANCH(4, BPF_JEQ, ETH_P_IP, IPV4, IPV6),
		/* The protocol, the fragment offset, and the port behind any options. */
		[IPV4] = BPF_STMT(BPF_LD | BPF_B | BPF_ABS, ETHERNET_LEN + 9),
		BRANCH(6, BPF_JEQ, IPPROTO_UDP, 7, DROP),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, ETHERNET_LEN + 6),
		BRANCH(8, BPF_JSET, 0x1fff, DROP, 9),
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, ETHERNET_LEN),
		BPF_STMT(BPF_LD | BPF_H | BPF_IND, ETHERNET_LEN + 2),
		BPF_STMT(BPF_JMP | BPF_JA, PORT - IPV6),
		/* The next header and the port. */
		BRANCH(IPV6, BPF_JEQ, ETH_P_IPV6, 13, DROP),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, ETHERNET_LEN + 6),
		BRANCH(14, BPF_JEQ, IPPROTO_UDP, 15, DROP),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, ETHERNET_LEN + IPV6_LEN + 2),
		BRANCH(PORT, BPF_JEQ, ROCE_UDP_PORT, ACCEPT, DROP),
		[ACCEPT] = BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		[DROP] = BPF_STMT(BPF_RET | BPF_K, 0),
	};
#undef BRANCH
	const struct sock_fprog program = {.len = RTE_DIM(code), .filter = code};

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

static int prepare_sockets(struct port *port, struct error *error)
{
	/* What does not fit the send buffer waits in the ring until the next burst. */
	static const int send_buffer = 2 * BLOCKS_MAX * BLOCK_BYTES;
	const unsigned int queues = port->abilities.queues;
	int fds[PORT_QUEUES_MAX];

	if (descriptors_find(is_drivers_socket, port, fds, queues) != queues)
		return error_set(error, ENOENT, "can't find the driver's sockets; mount /proc");
	for (unsigned int i = 0; i < queues; i++) {
		if (attach_filter(fds[i]) < 0)
			return error_set(error, errno, "can't attach a socket filter: %s",
					 strerror(errno));
		if (setsockopt(fds[i], SOL_SOCKET, SO_SNDBUFFORCE, &send_buffer, sizeof(int)) < 0)
			(void)setsockopt(fds[i], SOL_SOCKET, SO_SNDBUF, &send_buffer, sizeof(int));
		(void)fcntl(fds[i], F_SETFD, FD_CLOEXEC);
		port->queues[i].wake_fd = fds[i];
	}
	return 0;
}

/*
 * On starting, the driver sets the MAC that the interface already has, and at that the kernel
 * forgets every neighbour, permanent ones too. It goes through its first socket and ignores a
 * failure, so for that moment the descriptor stands for /dev/null.
 */
static int start_device(struct port *port, struct error *error)
{
	const struct ethdev_options options = {.queues = port->abilities.queues};
	const int fd = port->queues[0].wake_fd;
	int real = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	int decoy = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int result;

	if (real < 0 || decoy < 0 || dup3(decoy, fd, O_CLOEXEC) < 0) {
		result = error_set(error, errno, "can't open /dev/null: %s", strerror(errno));
	} else {
		result = ethdev_start(port, &options, error);
		dup3(real, fd, O_CLOEXEC);
	}
	descriptor_close(&real);
	descriptor_close(&decoy);
	return result;
}

static void af_packet_read_drops(struct port *port, struct port_drops *drops)
{
	struct af_packet *self = port->own;

	for (unsigned int i = 0; i < port->abilities.queues; i++) {
		struct tpacket_stats since_last;
		socklen_t len = sizeof(since_last);

		if (getsockopt(port->queues[i].wake_fd, SOL_PACKET, PACKET_STATISTICS, &since_last,
			       &len) == 0)
			self->missed += since_last.tp_drops;
	}
	drops->rx_missed = self->missed;
}

/* Until they had their filter, the sockets took in everything. */
static void discard_early_frames(struct port *port)
{
	struct af_packet *self = port->own;
	struct rte_mbuf *frames[BURST];

	for (unsigned int queue = 0; queue < port->abilities.queues; queue++)
		for (unsigned int i = 0; i < BLOCKS_MAX * BLOCK_SLOTS / BURST; i++)
			rte_pktmbuf_free_bulk(frames, ethdev_receive(port, queue, frames, BURST));
	af_packet_read_drops(port, &(struct port_drops){0});
	self->missed = 0;
}

static int af_packet_open(struct port *port, const char *name, struct error *error)
{
	int result;

	port->own = calloc(1, sizeof(struct af_packet));
	if (!port->own)
		return error_set(error, ENOMEM, "out of memory");
	port->ifindex = if_nametoindex(name);
	port->abilities.chains = true;
	port->abilities.reaches_mapped = true;

	result = claim_interface(port, name, error);
	if (result == 0)
		result = firewall_open(port, error);
	if (result == 0)
		result = create_device(port, name, error);
	if (result == 0)
		result = prepare_sockets(port, error);
	if (result == 0)
		result = start_device(port, error);
	if (result)
		return result;
	discard_early_frames(port);
	port_set_link(port, true);
	return 0;
}

static void af_packet_close(struct port *port)
{
	struct af_packet *self = port->own;

	ethdev_close(port);
	if (self)
		descriptor_close(&self->claim);
	free(self);
}

const struct port_kind af_packet_kind = {
	.name = "af_packet",
	.argument = "IFACE",
	.check = af_packet_check,
	.open = af_packet_open,
	.close = af_packet_close,
	.receive = ethdev_receive,
	.transmit = ethdev_transmit,
	.read_drops = af_packet_read_drops,
};
