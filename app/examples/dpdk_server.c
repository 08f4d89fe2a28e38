/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * dpdk_server EAL-ARGUMENTS -- PORT [UROCED-OPTIONS]: a DPDK application with uroce in it. One
 * lcore runs the engine and counts the packets that are not RoCE, while the main one serves a
 * write_client. For example:
 *
 *   dpdk_server -l 0-1 --vdev net_af_packet,iface=eth0 -- 7471 --port ethdev:0
 */
#include <ctype.h>
#include <endian.h>
#include <err.h>
#include <rte_ethdev.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <uroce/dpdk.h>
#include <uroce/uroce.h>

#define BURST 32
#define DESCRIPTORS 512

static atomic_bool done;
static unsigned long other_packets;

static void check(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, strerror(-result));
}

static void log_line(const char *line)
{
	warnx("%s", line);
}

static void start_port(uint16_t id)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"receive", 4095, 128, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	check(pool ? 0 : -rte_errno, "pool");
	check(rte_eth_dev_configure(id, 1, 1, &(struct rte_eth_conf){0}), "configure");
	check(rte_eth_rx_queue_setup(id, 0, DESCRIPTORS, rte_socket_id(), NULL, pool), "queue");
	check(rte_eth_tx_queue_setup(id, 0, DESCRIPTORS, rte_socket_id(), NULL), "queue");
	check(rte_eth_dev_start(id), "start");
}

static int run_lcore(void *engine)
{
	while (!done) {
		struct rte_mbuf *others[BURST];
		const uint16_t count = uroce_dpdk_poll(engine, 0, others, BURST);

		/* The application's own work on its packets goes here. */
		other_packets += count;
		rte_pktmbuf_free_bulk(others, count);
	}
	return 0;
}

static void serve(uint16_t port)
{
	static char text[4096];
	struct uroce_event event = {0};
	struct uroce_listener *listener;
	struct uroce_region *region;
	struct uroce *uroce;
	uint64_t target[2];

	check(uroce_open(NULL, &uroce), "open");
	check(uroce_register(uroce, text, sizeof(text) - 1, UROCE_REMOTE_WRITE, &region),
	      "register");
	target[0] = htobe64((uintptr_t)text);
	target[1] = htobe64(uroce_key(region));
	check(uroce_listen(uroce, NULL, port, &listener), "listen");

	while (event.type != UROCE_CLOSED) {
		const struct uroce_conn_options options = {.greeting = target,
							   .greeting_size = sizeof(target)};

		check(uroce_poll(uroce, &event, 1, -1), "poll");
		if (event.type == UROCE_CALLING)
			check(uroce_accept(event.conn, &options), "accept");
	}
	uroce_close(uroce);
	/* A peer's bytes must not get to steer the terminal. */
	for (const char *c = text; *c; c++)
		putchar(isprint((unsigned char)*c) ? *c : '?');
	putchar('\n');
}

int main(int argc, char **argv)
{
	const int taken = rte_eal_init(argc, argv);
	struct uroce_dpdk_options options = {.log = log_line};
	struct uroce_dpdk *engine;

	if (taken < 0 || argc - taken < 2 || rte_lcore_count() < 2)
		errx(2, "usage: dpdk_server EAL-ARGUMENTS -- PORT [UROCED-OPTIONS], on two lcores");
	argv += taken;
	options.arguments = (const char *const *)&argv[2];

	start_port(0);
	check(uroce_dpdk_start(&options, &engine), "uroce");
	check(rte_eal_remote_launch(run_lcore, engine, rte_get_next_lcore(-1, 1, 0)), "launch");
	serve(strtoul(argv[1], NULL, 10));
	done = true;
	rte_eal_mp_wait_lcore();
	printf("%lu other packets\n", other_packets);

	uroce_dpdk_stop(engine);
	return rte_eth_dev_close(0) != 0;
}
