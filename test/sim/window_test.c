/* SPDX-License-Identifier: BSD-3-Clause */
/* What the congestion window and loss recovery make of slow, long, shared and lossy paths. */
#include "sim/fabric.h"
#include "support/unit.h"

#define MEGABITS 1000000ULL
#define GIGABITS 1000000000ULL
#define MESSAGE (64U << 10)
#define DEPTH 128
#define QPS_MAX 64
#define TCP_SEGMENT 1500
#define TCP_IN_FLIGHT_MAX 1024

/* A sender like Linux's CUBIC on a short path, where it grows as Reno does. */
struct tcp {
	double window;
	uint64_t cut_at;
	uint64_t delivered;
	uint32_t head, tail;
	struct segment {
		uint64_t sent_at;
		uint64_t known_at; /* when the sender learns its fate */
		bool lost;
	} segments[TCP_IN_FLIGHT_MAX];
};

struct trial {
	struct fabric_config network;
	enum ibv_wr_opcode opcode;
	enum ibv_mtu mtu;
	unsigned int qps;
	uint32_t message;      /* MESSAGE if 0 */
	uint8_t max_rd_atomic; /* the device's limit if 0 */
	unsigned int dead_qps; /* of `qps`: their far ends never answer */
	bool beside_tcp;
	uint64_t warm_up;
	uint64_t duration;
	uint64_t later_delay_ns; /* of each link, from half way through the warm-up */
};

/* Of the time after the warm-up, except that resends count from the start. */
struct outcome {
	double use; /* of the bottleneck, by payload that arrived in order */
	double tcp_use;
	double fairness;
	double resent;
};

static struct fabric fabric;
static struct tcp tcp;
static struct endpoint *requesters[QPS_MAX];
static struct buffer *near, *far;

static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};
#define FOR_EACH(item, array) \
	for (__typeof__ (&(array)[0])(item) = (array); (item) < (array) + COUNT_OF(array); (item)++)

static void run_tcp(const struct node *sink)
{
	for (; tcp.head != tcp.tail; tcp.head++) {
		const struct segment *segment = &tcp.segments[tcp.head % TCP_IN_FLIGHT_MAX];

		if (segment->known_at > fabric.now)
			break;
		if (!segment->lost) {
			tcp.window += tcp.cut_at ? 0.53 / tcp.window : 1;
			tcp.delivered += TCP_SEGMENT;
		} else if (segment->sent_at > tcp.cut_at) {
			tcp.window = RTE_MAX(0.7 * tcp.window, 2.0);
			tcp.cut_at = fabric.now;
		}
	}
	while (tcp.tail - tcp.head < RTE_MIN(tcp.window, (double)TCP_IN_FLIGHT_MAX)) {
		const uint64_t arrives_at = fabric_cross(&fabric, sink, TCP_SEGMENT);

		tcp.segments[tcp.tail++ % TCP_IN_FLIGHT_MAX] = (struct segment){
			fabric.now, arrives_at + 3 * fabric.config.delay_ns, !arrives_at};
	}
}

static void connect_to(struct endpoint *from, const struct endpoint *to, const struct trial *trial)
{
	const struct abi_address peer = node_address(to->node);
	struct ibv_qp_attr attr = endpoint_defaults();

	attr.path_mtu = trial->mtu;
	attr.dest_qp_num = to->qp.qpn;
	attr.max_rd_atomic = trial->max_rd_atomic ? trial->max_rd_atomic : LIMIT_RD_ATOMIC;
	attr.max_dest_rd_atomic = attr.max_rd_atomic;
	/* So that a dead QP stays. */
	if (from->qp.qpn - from->node->endpoints[0]->qp.qpn < trial->dead_qps)
		attr.timeout = 0;
	endpoint_connect(from, &peer, &attr);
}

static void run_until(const struct trial *trial, uint64_t end)
{
	const struct node *sink = fabric.ports[trial->opcode == IBV_WR_RDMA_WRITE].node;
	uint64_t post_at = 0;

	while (fabric.now < end) {
		if (fabric.now >= post_at) {
			for (unsigned int i = 0; i < trial->qps; i++)
				endpoint_keep_busy(requesters[i], trial->opcode, near, far);
			post_at = fabric.now + 50 * MICROSECONDS;
		}
		if (trial->beside_tcp)
			run_tcp(sink);
		fabric_step(&fabric, RTE_MIN(end, post_at));
	}
}

static uint32_t packets_done(unsigned int qp)
{
	return requesters[qp]->qp.requester.replay.head;
}

static void set_up(const struct trial *trial)
{
	const uint32_t message = trial->message ? trial->message : MESSAGE;

	fabric_init(&fabric, &trial->network, 1);
	near = buffer_create(fabric_add_node(&fabric, false), message, true, ACCESS_ALL);
	far = buffer_create(fabric_add_node(&fabric, false), message, true, ACCESS_ALL);
	for (unsigned int i = 0; i < trial->qps; i++) {
		struct endpoint *responder =
			endpoint_create(fabric.ports[1].node, IBV_QPT_RC, 1, NULL);

		requesters[i] = endpoint_create(fabric.ports[0].node, IBV_QPT_RC, DEPTH, NULL);
		connect_to(requesters[i], responder, trial);
		if (i >= trial->dead_qps)
			connect_to(responder, requesters[i], trial);
	}
	tcp = (struct tcp){.window = 10};
}

/* Data packets that the network carried or dropped, beyond one for each PSN. */
static double share_resent(const struct trial *trial)
{
	const struct transport *source =
		&fabric.ports[trial->opcode == IBV_WR_RDMA_READ].node->transport;
	const double sent = (double)transport_payload_sent(source) / mtu_bytes(trial->mtu);
	double psns = 0;

	for (unsigned int i = 0; i < trial->qps; i++)
		psns += requesters[i]->qp.requester.replay.tail;
	return RTE_MAX(1 - psns / sent, 0.0);
}

static struct outcome run(const struct trial *trial)
{
	const double capacity =
		(double)fabric_port_rate(&trial->network) / 8 * (double)trial->duration / SECONDS;
	uint32_t before[QPS_MAX];
	double sum = 0, squares = 0;
	struct outcome outcome;

	set_up(trial);
	run_until(trial, trial->warm_up / 2);
	if (trial->later_delay_ns)
		fabric.config.delay_ns = trial->later_delay_ns;
	run_until(trial, trial->warm_up);
	for (unsigned int i = 0; i < trial->qps; i++)
		before[i] = packets_done(i);
	tcp.delivered = 0;
	run_until(trial, trial->warm_up + trial->duration);

	for (unsigned int i = 0; i < trial->qps; i++) {
		const double bytes = (double)(packets_done(i) - before[i]) * mtu_bytes(trial->mtu);

		sum += bytes;
		squares += bytes * bytes;
	}
	outcome = (struct outcome){sum / capacity, (double)tcp.delivered / capacity,
				   sum * sum / ((trial->qps - trial->dead_qps) * squares),
				   share_resent(trial)};
	print_message("%-5s %5lu Mb/s, MTU %u, %2u QPs: use %.3f, TCP's %.3f, Jain's index %.3f, "
		      "resent %.4f\n",
		      trial->opcode == IBV_WR_RDMA_READ ? "READ" : "WRITE",
		      (unsigned long)(fabric_port_rate(&trial->network) / MEGABITS),
		      mtu_bytes(trial->mtu), trial->qps, outcome.use, outcome.tcp_use,
		      outcome.fairness, outcome.resent);

	fabric_fini(&fabric);
	buffer_destroy(near);
	buffer_destroy(far);
	assert_no_mbuf_leaked();
	return outcome;
}

/* Fast hosts, and a queue of 256 kB before a slower link. It runs for so many bytes of that. */
static struct trial behind(uint64_t bits_per_second, enum ibv_wr_opcode opcode, uint64_t bytes)
{
	const uint64_t duration = bytes * 8 * SECONDS / bits_per_second;

	return (struct trial){
		.network = {.bits_per_second = 25 * GIGABITS,
			    .bottleneck_bits_per_second = bits_per_second,
			    .delay_ns = 10 * MICROSECONDS,
			    .queue_bytes = 256000,
			    .burst = 32},
		.opcode = opcode,
		.mtu = IBV_MTU_1024,
		.qps = 1,
		.warm_up = duration / 10,
		.duration = duration,
	};
}

static void for_each_bottleneck(void (*check)(struct trial trial), uint64_t bytes)
{
	static const uint64_t rates[] = {200 * MEGABITS, GIGABITS};

	FOR_EACH(rate, rates)
	{
		FOR_EACH(opcode, opcodes)
		{
			struct trial trial = behind(*rate, *opcode, bytes);

			for (unsigned int i = 0; i < 4; i++) {
				trial.mtu = i & 1 ? IBV_MTU_4096 : IBV_MTU_1024;
				trial.qps = i & 2 ? QPS_MAX : 1;
				check(trial);
			}
		}
	}
}

static void check_alone(struct trial trial)
{
	const struct outcome outcome = run(&trial);

	assert_true(outcome.use > 0.85);
	assert_true(outcome.resent < 0.02);
	assert_true(outcome.fairness > 0.95);
}

static void a_slow_link_is_filled_fairly_and_not_flooded(void **state __rte_unused)
{
	for_each_bottleneck(check_alone, 16000000);
}

static void check_beside_tcp(struct trial trial)
{
	struct outcome outcome;

	trial.beside_tcp = true;
	outcome = run(&trial);
	assert_true(outcome.use > 0.25);
	assert_true(outcome.tcp_use > 0.25);
}

static void tcp_gets_its_share_and_so_do_we(void **state __rte_unused)
{
	for_each_bottleneck(check_beside_tcp, 40000000);
}

static void long_reads_keep_to_the_window_with_few_requests(void **state __rte_unused)
{
	static const uint8_t limits[] = {1, 2, 16};

	FOR_EACH(limit, limits)
	{
		struct trial trial = behind(GIGABITS, IBV_WR_RDMA_READ, 40000000);

		trial.message = 8U << 20;
		trial.max_rd_atomic = *limit;
		check_alone(trial);
	}
}

/* As a socket's does, it overflows long before the delay shows. */
static void a_small_buffer_on_a_fast_path_seldom_overflows(void **state __rte_unused)
{
	FOR_EACH(opcode, opcodes)
	{
		struct trial trial = behind(20 * GIGABITS, *opcode, 60000000);

		trial.network.bits_per_second = 100 * GIGABITS;
		trial.network.queue_bytes = 208 << 10;
		check_alone(trial);
		trial.qps = QPS_MAX;
		check_alone(trial);
	}
}

static struct trial long_path(enum ibv_wr_opcode opcode)
{
	struct trial trial = behind(GIGABITS, opcode, 200000000);

	trial.network.delay_ns = 5 * MILLISECONDS;
	trial.warm_up = 500 * MILLISECONDS;
	return trial;
}

static void one_qp_fills_a_round_trip_of_20_ms_even_with_stray_loss(void **state __rte_unused)
{
	FOR_EACH(opcode, opcodes)
	{
		struct trial trial = long_path(*opcode);

		assert_true(run(&trial).use > 0.85);
		trial.network.impairments.loss = 0.001;
		assert_true(run(&trial).use > 0.8);
	}
}

static void a_route_that_grows_longer_is_not_taken_for_a_queue(void **state __rte_unused)
{
	struct trial trial = behind(200 * MEGABITS, IBV_WR_RDMA_WRITE, 10000000);

	trial.mtu = IBV_MTU_4096;
	trial.later_delay_ns = 5 * MILLISECONDS;
	trial.warm_up = 7 * SECONDS;
	assert_true(run(&trial).use > 0.85);
}

static void dead_qps_do_not_hold_the_window(void **state __rte_unused)
{
	FOR_EACH(opcode, opcodes)
	{
		struct trial trial = behind(GIGABITS, *opcode, 16000000);

		trial.qps = QPS_MAX;
		trial.dead_qps = QPS_MAX - 2;
		trial.warm_up = 100 * MILLISECONDS;
		assert_true(run(&trial).use > 0.85);
	}
}

static void loss_and_reordering_cost_little(void **state __rte_unused)
{
	static const struct {
		struct impairments impairments;
		double least; /* of the clean rate */
	} cases[] = {{{.loss = 0.01}, 0.9}, {{.loss = 0.05}, 0.7}, {{.reordering = 0.05}, 0.9}};

	FOR_EACH(opcode, opcodes)
	{
		for (enum ibv_mtu mtu = IBV_MTU_1024; mtu <= IBV_MTU_4096; mtu += 2) {
			struct trial trial = behind(10 * GIGABITS, *opcode, 30000000);
			double clean;

			trial.network.bits_per_second = 10 * GIGABITS;
			trial.mtu = mtu;
			clean = run(&trial).use;
			FOR_EACH(bad, cases)
			{
				trial.network.impairments = bad->impairments;
				assert_true(run(&trial).use > bad->least * clean);
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slow_link_is_filled_fairly_and_not_flooded),
		cmocka_unit_test(tcp_gets_its_share_and_so_do_we),
		cmocka_unit_test(long_reads_keep_to_the_window_with_few_requests),
		cmocka_unit_test(a_small_buffer_on_a_fast_path_seldom_overflows),
		cmocka_unit_test(one_qp_fills_a_round_trip_of_20_ms_even_with_stray_loss),
		cmocka_unit_test(a_route_that_grows_longer_is_not_taken_for_a_queue),
		cmocka_unit_test(dead_qps_do_not_hold_the_window),
		cmocka_unit_test(loss_and_reordering_cost_little),
	};

	return cmocka_run_group_tests(tests, sim_start, sim_stop);
}
