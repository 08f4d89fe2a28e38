/* SPDX-License-Identifier: BSD-3-Clause */
/* The ports that need no rights, through port.h. The test is control thread and worker at once. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <event2/event.h>
#include <rte_mbuf.h>

#include "dpdk/eal.h"
#include "net/gids.h"
#include "net/port.h"
#include "port/drivers.h"
#include "port/impair/impair_queue.h"
#include "support/unit.h"
#include "wire/layout.h"

#define BURST 32

struct answer {
	bool given;
	int error;
	uint8_t mac[MAC_LEN];
};

static char directory[] = "/tmp/port_test.XXXXXX";
static char memif_spec[64];
static struct event_base *events;
static struct rte_mempool *pool;
static unsigned int changes, quiesces;

static void count_change(void *arg)
{
	(void)arg;
	changes++;
}

static void count_quiesce(void *arg)
{
	(void)arg;
	quiesces++;
}

static struct ip_addr ip(const char *text)
{
	struct ip_addr addr;

	assert_true(ip_parse(text, &addr));
	return addr;
}

static int try_open(const struct port_config *config, struct port **port, struct error *error)
{
	const struct port_hooks hooks = {events, NULL, count_change, count_quiesce, NULL};

	return port_probe(config, &hooks, port, error);
}

static struct port *open_port(const struct port_config *config)
{
	struct error error;
	struct port *port = NULL;

	if (try_open(config, &port, &error) != 0)
		fail_msg("%s", error.text);
	return port;
}

static struct port *open_memif(const char *v4, const char *v6, unsigned int queues)
{
	return open_port(&(struct port_config){
		.spec = memif_spec,
		.queues = queues,
		.address_count = 2,
		.addresses = {{ip(v6), 64}, {ip(v4), 24}},
	});
}

static void await_link(const struct port *port, bool up)
{
	while (port_state(port)->link_up != up)
		event_base_loop(events, EVLOOP_ONCE);
}

static void take_answer(void *arg, int error, const uint8_t mac[MAC_LEN])
{
	struct answer *answer = arg;

	*answer = (struct answer){.given = true, .error = error};
	memcpy(answer->mac, mac, MAC_LEN);
}

static struct answer resolve(struct port *port, unsigned int gid, struct ip_addr dst)
{
	struct answer answer = {0};

	assert_non_null(port_resolve(port, gid, &dst, 100, take_answer, &answer));
	assert_false(answer.given);
	while (!answer.given)
		event_base_loop(events, EVLOOP_ONCE);
	return answer;
}

static int source_for(struct port *port, const char *dst)
{
	const struct ip_addr addr = ip(dst);

	return port_source_for(port, &addr);
}

static void assert_gid(const struct port_gid *gid, const char *expected)
{
	char text[IP_TEXT_MAX];

	assert_true(gid->valid);
	assert_string_equal(ip_format(&gid->addr, text), expected);
}

static void send_frame(struct port *port, unsigned int queue, uint16_t len)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);

	assert_non_null(frame);
	memset(rte_pktmbuf_append(frame, len), (int)queue + 1, len);
	assert_int_equal(port_transmit(port, queue, &frame, 1), 1);
}

/* Receives exactly one frame, and returns the queue that sent it. */
static unsigned int receive_frame(struct port *port, unsigned int queue, uint16_t len)
{
	struct rte_mbuf *frames[BURST];
	unsigned int sender;

	assert_int_equal(port_receive(port, queue, frames, BURST), 1);
	assert_int_equal(frames[0]->data_len, len);
	sender = *rte_pktmbuf_mtod_offset(frames[0], uint8_t *, len - 1) - 1U;
	rte_pktmbuf_free(frames[0]);
	return sender;
}

static uint64_t take_signals(const struct port *port, unsigned int queue)
{
	eventfd_t signals = 0;

	eventfd_read(port_wake_fd(port, queue), &signals);
	return signals;
}

static void loop_has_localhost(void **state)
{
	struct port *port = open_port(&(struct port_config){.spec = "loop", .queues = 2});
	const struct port_state *loop = port_state(port);

	(void)state;
	assert_true(loop->link_up);
	assert_true(loop->mtu >= ROCE_MTU_MAX + ROCE_OVERHEAD);
	assert_gid(&loop->gids[0], "fe80::7fff:fe00:1");
	assert_gid(&loop->gids[1], "127.0.0.1");
	assert_gid(&loop->gids[2], "::1");
	assert_false(loop->gids[3].valid);
	assert_string_equal(loop->gids[1].ifname, "lo");
	assert_int_equal(source_for(port, "::1"), 2);
	assert_int_equal(source_for(port, "192.0.2.1"), -ENETUNREACH);
	assert_memory_equal(resolve(port, 1, ip("127.0.0.1")).mac, loop->mac, MAC_LEN);
	assert_memory_equal(resolve(port, 1, ip("239.1.2.3")).mac, "\x01\x00\x5e\x01\x02\x03",
			    MAC_LEN);
	assert_int_equal(resolve(port, 1, ip("192.0.2.1")).error, -ENETUNREACH);
	assert_int_equal(resolve(port, 3, ip("127.0.0.1")).error, -EADDRNOTAVAIL);
	port_close(port);
}

static void gids_keep_their_indices(void **state)
{
	const struct port_gid own = {.valid = true, .addr = ip("fe80::1")};
	const struct port_gid a = {.valid = true, .addr = ip("192.0.2.1")};
	const struct port_gid b = {.valid = true, .addr = ip("192.0.2.2")};
	const struct port_gid tagged = {.valid = true, .addr = own.addr, .vlan_id = 7};
	struct port_gid table[PORT_GIDS] = {0};

	(void)state;
	assert_true(gids_update(table, &(struct gid_list){3, {own, a, b}}));
	assert_false(gids_update(table, &(struct gid_list){3, {own, b, a}}));
	assert_true(gids_update(table, &(struct gid_list){2, {own, b}}));
	assert_false(table[1].valid);
	assert_gid(&table[2], "192.0.2.2");
	assert_true(gids_update(table, &(struct gid_list){4, {own, tagged, b, a}}));
	assert_int_equal(table[1].vlan_id, 7);
	assert_gid(&table[2], "192.0.2.2");
	assert_gid(&table[3], "192.0.2.1");
}

static void memif_derives_addresses(void **state)
{
	struct port *port = open_memif("192.0.2.1", "2001:db8::1", 1);
	const struct port_state *memif = port_state(port);

	(void)state;
	assert_gid(&memif->gids[1], "192.0.2.1");
	assert_gid(&memif->gids[2], "2001:db8::1");
	assert_int_equal(source_for(port, "fe80::9"), 0);
	assert_int_equal(source_for(port, "192.0.2.9"), 1);
	assert_int_equal(source_for(port, "2001:db8::9"), 2);
	assert_int_equal(source_for(port, "192.0.3.9"), -ENETUNREACH);
	assert_memory_equal(resolve(port, 1, ip("192.0.2.9")).mac, "\x02\x00\xc0\x00\x02\x09",
			    MAC_LEN);
	assert_memory_equal(resolve(port, 0, ip("fe80::c0ff:fe00:209")).mac,
			    "\x02\x00\xc0\x00\x02\x09", MAC_LEN);
	assert_int_equal(resolve(port, 1, ip("2001:db8::9")).error, -ENETUNREACH);
	port_close(port);
}

static void check_unequal_queues(struct port *three, struct port *two)
{
	for (unsigned int queue = 0; queue < 3; queue++) {
		send_frame(three, queue, FRAME_MAX);
		assert_int_equal(receive_frame(two, queue % 2, FRAME_MAX), queue);
	}
	for (unsigned int queue = 0; queue < 2; queue++) {
		send_frame(two, queue, 60);
		assert_int_equal(receive_frame(three, queue, 60), queue);
	}
}

static void check_wakes_only_a_sleeper(struct port *sender, struct port *receiver)
{
	take_signals(receiver, 0);
	send_frame(sender, 0, 60);
	receive_frame(receiver, 0, 60);
	assert_int_equal(take_signals(receiver, 0), 0);

	assert_true(port_prepare_sleep(receiver, 0));
	for (int i = 0; i < 2; i++) {
		send_frame(sender, 0, 60);
		receive_frame(receiver, 0, 60);
	}
	assert_int_equal(take_signals(receiver, 0), 1);
	port_resume(receiver, 0);
}

/* The first to go is the server, so the other takes over; the second to go is a client. */
static void memif_outlives_its_peers(void **state)
{
	struct port *first = open_memif("192.0.2.2", "2001:db8::2", 2);
	struct port *port = open_memif("192.0.2.1", "2001:db8::1", 3);
	uint64_t drops[PORT_DROPS];
	struct port *third;
	struct error error;

	(void)state;
	assert_int_equal(changes, 0);
	assert_int_equal(try_open(&(struct port_config){.spec = memif_spec}, &third, &error),
			 -EBUSY);
	for (unsigned int life = 1; life <= 3; life++) {
		struct port *peer = life == 1 ? first : open_memif("192.0.2.2", "2001:db8::2", 2);

		await_link(port, true);
		await_link(peer, true);
		check_unequal_queues(port, peer);
		check_wakes_only_a_sleeper(port, peer);
		check_wakes_only_a_sleeper(peer, port);

		port_close(peer);
		/* Until the control thread has heard, the rings must stay. */
		send_frame(port, 0, 60);
		await_link(port, false);
		assert_int_equal(quiesces, life);
		send_frame(port, 0, 60);
		port_read_drops(port, drops);
		assert_int_equal(drops[PORT_TX_LINK_DOWN], life);
	}
	port_close(port);
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
}

/* A frame that points into `region`, as one does into a program's registered memory. */
static uint16_t offer_clone(struct port *port, struct rte_mbuf *region)
{
	struct rte_mbuf *frame = rte_pktmbuf_clone(region, pool);

	assert_non_null(frame);
	if (port_transmit(port, 0, &frame, 1))
		return 1;
	rte_pktmbuf_free(frame);
	return 0;
}

static void an_impaired_port_that_is_full_holds_copies_and_loses_none(void **state)
{
	struct port *port = open_memif("192.0.2.1", "2001:db8::1", 1);
	struct port *peer = open_memif("192.0.2.2", "2001:db8::2", 1);
	struct impair_queue *wrapper = impair_queue_create(port, 0, pool);
	struct rte_mbuf *region = rte_pktmbuf_alloc(pool), *frames[BURST];
	struct impairment rules, off;
	unsigned int in_flight = 0;
	struct error error;

	(void)state;
	await_link(port, true);
	await_link(peer, true);
	assert_int_equal(impairment_parse(&rules, "loss,qp=5", &error), 0);
	assert_int_equal(impairment_parse(&off, "off", &error), 0);
	memset(rte_pktmbuf_append(region, 60), 0, 60);
	impair_queue_set(wrapper, &rules);
	while (offer_clone(port, region))
		in_flight++;
	assert_true(port_is_blocked(port, 0));
	assert_int_equal(rte_mbuf_refcnt_read(region), 1);

	impair_queue_set(wrapper, &off);
	for (uint16_t count = 1; count; in_flight -= count) {
		assert_int_equal(port_loop_back(port, 0, frames, 0, BURST), 0);
		assert_int_equal(port_receive(port, 0, frames, BURST), 0);
		count = port_receive(peer, 0, frames, BURST);
		rte_pktmbuf_free_bulk(frames, count);
	}
	assert_int_equal(in_flight, 0);

	/* Only the wrapper would take a frame that the port has no room for. */
	while (offer_clone(port, region))
		assert_false(port_is_blocked(port, 0));
	rte_pktmbuf_free(region);
	impair_queue_destroy(wrapper);
	port_close(peer);
	port_close(port);
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
}

static int start(void **state)
{
	struct eal_config eal = {.memory = 1 << 20};
	struct error error;

	(void)state;
	assert_non_null(mkdtemp(directory));
	(void)snprintf(memif_spec, sizeof(memif_spec), "memif:%s/wire", directory);
	port_add_needs(&(struct port_config){.spec = memif_spec, .queues = 3}, &eal);
	port_add_needs(&(struct port_config){.spec = memif_spec, .queues = 2}, &eal);
	if (eal_start(&eal, &error))
		fail_msg("%s", error.text);
	events = event_base_new();
	pool = rte_pktmbuf_pool_create("test", 63, 0, 0, RTE_PKTMBUF_HEADROOM + FRAME_MAX,
				       SOCKET_ID_ANY);
	return events && pool ? 0 : -1;
}

/* Fails if a port has left a file behind. */
static int stop(void **state)
{
	(void)state;
	event_base_free(events);
	return rmdir(directory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(loop_has_localhost),
		cmocka_unit_test(gids_keep_their_indices),
		cmocka_unit_test(memif_derives_addresses),
		cmocka_unit_test(memif_outlives_its_peers),
		cmocka_unit_test(an_impaired_port_that_is_full_holds_copies_and_loses_none),
	};

	return cmocka_run_group_tests(tests, start, stop);
}
