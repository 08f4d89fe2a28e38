/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/driver.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <event2/event.h>
#include <rte_errno.h>
#include <rte_mbuf_dyn.h>

#include "dpdk/eal_log.h"

/* Beside its descriptors: its worker's cache and burst, and frames on their way to others. */
#define MBUFS_PER_QUEUE 2048U
#define MBUFS_SHARED 2048U
#define MBUF_CACHE 128
#define MBUF_OVERHEAD 512U
/* NICs count a buffer in whole KiB, and scatter a frame unless it fits with two tags and a CRC. */
#define ROOM_UNIT 1024U
#define FRAMING (ETHERNET_LEN + 2 * VLAN_TAG_LEN + ETHER_CRC_LEN)
/* The pool puts a header of one cache line before each mbuf. */
#define PAGE_SIZED_MBUF (4096U - RTE_CACHE_LINE_SIZE)

static void run_callback(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	const struct port_event *entry = arg;

	entry->callback(entry->arg);
}

struct event *port_add_event(struct port *port, int fd, long period_us, void (*callback)(void *arg),
			     void *arg)
{
	const struct timeval period = {.tv_usec = period_us};
	struct port_event *entry = &port->events[port->event_count];
	struct event *event;

	if (port->event_count == PORT_EVENTS_MAX)
		return NULL;
	event = event_new(port->hooks.events, fd, EV_PERSIST | (fd < 0 ? 0 : EV_READ), run_callback,
			  entry);
	if (!event)
		return NULL;
	*entry = (struct port_event){event, callback, arg};
	port->event_count++;
	return event_add(event, fd < 0 ? &period : NULL) == 0 ? event : NULL;
}

void port_quiesce(const struct port *port)
{
	if (port->opened)
		port->hooks.quiesce(port->hooks.arg);
}

void port_wake(struct port *port, unsigned int queue)
{
	const struct port_queue_state *state = &port->queues[queue];

	eventfd_write(state->kick_fd >= 0 ? state->kick_fd : state->wake_fd, 1);
}

static unsigned int pool_size(unsigned int queues, unsigned int descriptors)
{
	return MBUFS_SHARED +
	       (MBUFS_PER_QUEUE + descriptors) * RTE_MAX(1U, RTE_MIN(queues, PORT_QUEUES_MAX));
}

static uint32_t room_for(uint32_t mtu)
{
	return RTE_ALIGN_CEIL(RTE_MAX(mtu + FRAMING, (uint32_t)FRAME_MAX), ROOM_UNIT);
}

/* Without huge pages, a pool gives an object whole pages, or a share of one. */
size_t port_pool_memory(unsigned int queues, unsigned int descriptors, uint32_t mtu)
{
	const size_t size = (size_t)room_for(mtu) + MBUF_OVERHEAD;
	const size_t pages = RTE_ALIGN_CEIL(size, (size_t)getpagesize());

	return pool_size(queues, descriptors) * (pages / (pages / size));
}

static int populate(struct port *port, uint32_t size, unsigned int flags, int node)
{
	static unsigned int pools_made;
	const struct port_abilities *abilities = &port->abilities;
	char name[RTE_MEMPOOL_NAMESIZE];

	(void)snprintf(name, sizeof(name), "uroce_receive_%u", pools_made++);
	rte_mempool_free(port->pool);
	port->pool = rte_mempool_create_empty(
		name, pool_size(abilities->queues, abilities->rx_descriptors), size, MBUF_CACHE,
		sizeof(struct rte_pktmbuf_pool_private), node, flags);
	if (!port->pool)
		return -rte_errno;
	rte_pktmbuf_pool_init(port->pool, NULL);
	return rte_mempool_populate_default(port->pool);
}

int port_make_pool(struct port *port, bool page_sized, struct error *error)
{
	/* The host's frames may be longer than any of RoCE's. */
	const uint32_t mtu =
		port->config.host_if ? port->mtu_max : RTE_MAX(port->config.mtu, port->device_mtu);
	const uint32_t size =
		page_sized ? PAGE_SIZED_MBUF
			   : sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM + room_for(mtu);
	const unsigned int flags = page_sized ? RTE_MEMPOOL_F_NO_SPREAD : 0;
	int result = populate(port, size, flags, port->abilities.node);

	/* Far memory is better than none. */
	if (result < 0 && port->abilities.node != SOCKET_ID_ANY)
		result = populate(port, size, flags, SOCKET_ID_ANY);
	if (result < 0)
		return eal_error(error, result, "make the receive buffers");
	rte_mempool_obj_iter(port->pool, rte_pktmbuf_init, NULL);
	return 0;
}

int port_offer_icrc(struct port *port, bool fills, struct error *error)
{
	static const struct rte_mbuf_dynflag good = {.name = "uroce_rx_icrc_good"};
	static const struct rte_mbuf_dynflag wanted = {.name = "uroce_tx_icrc_wanted"};
	const int good_bit = rte_mbuf_dynflag_register(&good);
	const int wanted_bit = fills ? rte_mbuf_dynflag_register(&wanted) : 0;

	if (good_bit < 0 || wanted_bit < 0)
		return eal_error(error, -rte_errno, "register an mbuf flag");
	port->abilities.icrc_good_flag = RTE_BIT64(good_bit);
	port->abilities.icrc_wanted_flag = fills ? RTE_BIT64(wanted_bit) : 0;
	return 0;
}
