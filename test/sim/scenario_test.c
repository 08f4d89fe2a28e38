/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random scenarios: a few hosts, QPs of every type, the CM, an impaired network, and mishaps on the
 * way. flow.c judges safety, and this file liveness and leaks. `scenario_test FIRST COUNT` picks
 * seeds.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "sim/fabric.h"
#include "sim/flow.h"
#include "sim/handshake.h"
#include "sim/random.h"
#include "support/unit.h"

#define NODES_MAX 4
#define PAIRS_MAX 3
#define QUICK_SEEDS 1500
#define TIME_LIMIT (300 * SECONDS)
/* How often a program that has something to post looks, when nothing else happens. */
#define PROGRAM_PACE (30 * MICROSECONDS)

enum mishap {
	MISHAP_NONE,
	MISHAP_PARTITION_HEALS,
	MISHAP_POOL_RUNS_DRY,
	MISHAP_PARTITION,
	MISHAP_DEREGISTER,
	MISHAP_ERROR_STATE,
	MISHAP_DESTROY,
	MISHAP_KINDS,
};

struct hoard {
	struct rte_mempool *pool;
	void **objects;
	unsigned int count;
};

struct scenario {
	uint64_t random;
	struct fabric fabric;
	unsigned int flow_count;
	struct flow flows[2 * PAIRS_MAX]; /* the two of a pair are neighbours */
	bool abandoned[2 * PAIRS_MAX];	  /* a QP of it was destroyed with no completions */
	enum mishap mishap;
	uint64_t mishap_at;
	uint64_t mishap_ends_at;
	struct hoard hoard;
	struct handshake handshake; /* may join the first pair */
};

static uint64_t first_seed = 1;
static uint64_t seed_count = QUICK_SEEDS;
static uint64_t running_seed;
static uint64_t totals[COUNTER_COUNT];

static double pick_chance(uint64_t *random, double most)
{
	return random_below(random, 2) ? most * random_below(random, 101) / 100 : 0;
}

static struct fabric_config pick_network(uint64_t *random)
{
	struct fabric_config config = {.bits_per_second =
					       (1ULL + random_below(random, 100)) * 1000000000};

	config.delay_ns = 500 + random_below(random, 20000);
	config.burst = 2U << random_below(random, 5);
	if (random_below(random, 8) == 0)
		return config;
	config.impairments.loss = pick_chance(random, 0.08);
	config.impairments.duplication = pick_chance(random, 0.05);
	config.impairments.reordering = pick_chance(random, 0.10);
	config.impairments.corruption = pick_chance(random, 0.02);
	if (random_below(random, 3) == 0) {
		config.queue_bytes = 64000 + random_below(random, 200000);
		config.mark_to_bytes = 1 + random_below(random, 60000);
		config.mark_chance = 0.2;
	}
	return config;
}

static bool is_perfect(const struct fabric_config *config)
{
	const struct impairments *bad = &config->impairments;

	return bad->loss + bad->duplication + bad->reordering + bad->corruption == 0 &&
	       !config->queue_bytes;
}

static uint32_t pick_psn(uint64_t *random)
{
	return random_below(random, 2) ? PSN_MASK - random_below(random, 200)
				       : random_below(random, PSN_MASK);
}

static void connect_pair(uint64_t *random, struct endpoint *ends[2], enum ibv_mtu mtu)
{
	uint32_t psns[2];

	psns[0] = pick_psn(random);
	psns[1] = pick_psn(random);
	for (unsigned int side = 0; side < 2; side++) {
		const struct abi_address peer = node_address(ends[!side]->node);
		struct ibv_qp_attr attr = endpoint_defaults();

		attr.path_mtu = mtu;
		attr.dest_qp_num = ends[!side]->qp.qpn;
		attr.sq_psn = psns[side];
		attr.rq_psn = psns[!side];
		attr.max_rd_atomic = (uint8_t)(1 + random_below(random, LIMIT_RD_ATOMIC));
		attr.max_dest_rd_atomic = LIMIT_RD_ATOMIC;
		attr.min_rnr_timer = (uint8_t)(1 + random_below(random, 14));
		endpoint_connect(ends[side], &peer, &attr);
		/* A flow is too short to start delaying ACKs by itself. */
		ends[side]->qp.responder.ack_delay.replies = WAIT_DIALOGUE_REPLIES;
	}
}

static void add_pair(struct scenario *scenario)
{
	static const enum ibv_qp_type types[] = {IBV_QPT_RC,	  IBV_QPT_RC, IBV_QPT_RC,
						 IBV_QPT_RC,	  IBV_QPT_UC, IBV_QPT_UD,
						 IBV_QPT_XRC_SEND};
	uint64_t *random = &scenario->random;
	struct fabric *fabric = &scenario->fabric;
	const enum ibv_qp_type type = types[random_below(random, COUNT_OF(types))];
	const enum ibv_mtu mtu = IBV_MTU_256 + random_below(random, 5);
	const unsigned int first = random_below(random, fabric->node_count);
	const unsigned int second =
		(first + 1 + random_below(random, fabric->node_count - 1)) % fabric->node_count;
	const bool one_way = type == IBV_QPT_XRC_SEND;
	struct endpoint *ends[2];

	ends[0] = endpoint_create(fabric->ports[first].node, type, FLOW_DEPTH, NULL);
	ends[1] = endpoint_create(fabric->ports[second].node, one_way ? IBV_QPT_XRC_RECV : type,
				  FLOW_DEPTH, NULL);
	if (type == IBV_QPT_RC && scenario->flow_count == 0 &&
	    scenario->mishap < MISHAP_PARTITION && random_below(random, 2))
		handshake_start(&scenario->handshake, fabric, ends, mtu, random_next(random));
	else
		connect_pair(random, ends, mtu);
	for (unsigned int side = 0; side < 2U - one_way; side++) {
		struct flow *flow = &scenario->flows[scenario->flow_count++];

		flow_init(flow, ends[side], ends[!side], mtu_bytes(mtu), random_next(random));
		flow->may_lose = !is_perfect(&fabric->config) || scenario->mishap != MISHAP_NONE;
	}
}

static void scenario_init(struct scenario *scenario, uint64_t seed)
{
	uint64_t *random = &scenario->random;
	struct fabric_config network;
	bool ipv6;

	*scenario = (struct scenario){.random = seed};
	network = pick_network(random);
	ipv6 = random_below(random, 2);
	fabric_init(&scenario->fabric, &network, random_next(random));
	for (unsigned int left = 2 + random_below(random, NODES_MAX - 1); left; left--) {
		struct transport *transport = &fabric_add_node(&scenario->fabric, ipv6)->transport;

		transport->link.chains = random_below(random, 4);
		transport->delays_acks = random_below(random, 2);
	}

	scenario->mishap =
		random_below(random, 2) ? MISHAP_NONE : random_below(random, MISHAP_KINDS);
	scenario->mishap_at = scenario->mishap == MISHAP_NONE
				      ? UINT64_MAX
				      : random_below(random, 200 * MICROSECONDS);
	scenario->mishap_ends_at = UINT64_MAX;
	for (unsigned int left = 1 + random_below(random, PAIRS_MAX); left; left--)
		add_pair(scenario);
}

static void hoard_pool(struct hoard *hoard, uint64_t *random)
{
	struct rte_mempool *const pools[] = {sim_pools.sources.filled, sim_pools.sources.attached,
					     sim_pools.small_frames, sim_pools.large_frames};
	const unsigned int spared = random_below(random, 2) * random_below(random, 40);

	hoard->pool = pools[random_below(random, COUNT_OF(pools))];
	/* Emptying the cache keeps what earlier seeds left there from changing this one. */
	rte_mempool_cache_flush(NULL, hoard->pool);
	hoard->count = rte_mempool_avail_count(hoard->pool) - spared;
	hoard->objects = calloc(hoard->count, sizeof(void *));
	assert_int_equal(rte_mempool_generic_get(hoard->pool, hoard->objects, hoard->count, NULL),
			 0);
}

static void end_mishap(struct scenario *scenario)
{
	struct hoard *hoard = &scenario->hoard;

	scenario->mishap_ends_at = UINT64_MAX;
	scenario->fabric.ports[0].cut_off &= scenario->mishap == MISHAP_PARTITION;
	if (hoard->objects)
		rte_mempool_generic_put(hoard->pool, hoard->objects, hoard->count, NULL);
	free(hoard->objects);
	hoard->objects = NULL;
}

/* Only the first pair, or the flows of the first node, are harmed: the others must not notice. */
static void start_mishap(struct scenario *scenario)
{
	struct flow *victim = &scenario->flows[0];
	const struct node *first_node = scenario->fabric.ports[0].node;

	scenario->mishap_at = UINT64_MAX;
	scenario->mishap_ends_at =
		scenario->fabric.now + random_below(&scenario->random, 20 * MILLISECONDS);
	for (unsigned int i = 0; i < scenario->flow_count; i++) {
		struct flow *flow = &scenario->flows[i];

		if (scenario->mishap == MISHAP_PARTITION)
			flow->may_fail =
				flow->from->node == first_node || flow->to->node == first_node;
		else
			flow->may_fail = scenario->mishap > MISHAP_PARTITION &&
					 (flow == victim || flow->to == victim->from);
	}

	switch (scenario->mishap) {
	case MISHAP_POOL_RUNS_DRY:
		hoard_pool(&scenario->hoard, &scenario->random);
		break;
	case MISHAP_DEREGISTER:
		buffer_deregister(random_below(&scenario->random, 2) ? victim->local
								     : victim->remote);
		break;
	case MISHAP_ERROR_STATE:
		endpoint_move(victim->from, IBV_QPS_ERR);
		break;
	case MISHAP_DESTROY:
		endpoint_move(victim->from, IBV_QPS_RESET);
		scenario->abandoned[0] = true;
		break;
	default:
		scenario->fabric.ports[0].cut_off = true;
	}
}

/* Returns when the programs next want to run, or UINT64_MAX. */
static uint64_t run_programs(struct scenario *scenario)
{
	const struct handshake *handshake = &scenario->handshake;
	uint64_t next = handshake_run(&scenario->handshake);

	for (unsigned int i = 0; i < scenario->flow_count; i++) {
		if (scenario->abandoned[i] ||
		    (handshake->fabric && i < 2 && !handshake->ends[i].established))
			continue;
		flow_run(&scenario->flows[i]);
		if (flow_wants_to_post(&scenario->flows[i]))
			next = RTE_MIN(next, scenario->fabric.now + PROGRAM_PACE);
	}
	return next;
}

static void run_until_quiet(struct scenario *scenario)
{
	struct fabric *fabric = &scenario->fabric;

	for (;;) {
		const uint64_t programs = run_programs(scenario);
		const uint64_t mishap = RTE_MIN(scenario->mishap_at, scenario->mishap_ends_at);
		const uint64_t limit = RTE_MIN(programs, mishap);

		if (limit == UINT64_MAX && fabric_next(fabric) == UINT64_MAX)
			return;
		if (fabric->now > TIME_LIMIT)
			fail_msg("it never ends");
		fabric_step(fabric, limit);
		if (fabric->now >= scenario->mishap_ends_at)
			end_mishap(scenario);
		if (fabric->now >= scenario->mishap_at) {
			run_programs(scenario);
			start_mishap(scenario);
		}
	}
}

/* A move to the error state must give back every receive request that no SRQ keeps. */
static void check_flush(struct scenario *scenario, struct flow *flow)
{
	if (flow->to->qp.state == IBV_QPS_RESET)
		return;
	flow->may_fail = true;
	endpoint_move(flow->to, IBV_QPS_ERR);
	run_until_quiet(scenario);
	assert_int_equal(flow->receives_outstanding,
			 flow->to->qp.xrcd ? recv_queue_available(&flow->to->own_srq) : 0);
}

static void run_scenario(uint64_t seed)
{
	static struct scenario scenario;

	scenario_init(&scenario, seed);
	run_until_quiet(&scenario);
	for (unsigned int i = 0; i < scenario.flow_count; i++) {
		if (scenario.abandoned[i])
			continue;
		if (!flow_is_done(&scenario.flows[i]))
			fail_msg("flow %u hangs after %u requests", i, scenario.flows[i].completed);
		flow_finish(&scenario.flows[i]);
	}
	handshake_part(&scenario.handshake);
	for (unsigned int i = 0; i < scenario.flow_count; i++) {
		if (!scenario.abandoned[i])
			check_flush(&scenario, &scenario.flows[i]);
	}

	handshake_finish(&scenario.handshake);
	for (unsigned int node = 0; node < scenario.fabric.node_count; node++) {
		for (unsigned int i = 0; i < COUNTER_COUNT; i++)
			totals[i] += scenario.fabric.ports[node].node->transport.counters[i];
	}
	fabric_fini(&scenario.fabric);
	for (unsigned int i = 0; i < scenario.flow_count; i++)
		flow_fini(&scenario.flows[i]);
	assert_no_mbuf_leaked();
}

static void every_byte_arrives_once_in_order_and_intact(void **state __rte_unused)
{
	for (running_seed = first_seed; running_seed < first_seed + seed_count; running_seed++)
		run_scenario(running_seed);
	running_seed = 0;
}

static int name_failed_seed(void **state __rte_unused)
{
	if (running_seed)
		print_error("to run this scenario again: scenario_test %" PRIu64 " 1\n",
			    running_seed);
	return 0;
}

static void the_scenarios_reach_every_kind_of_trouble(void **state __rte_unused)
{
	static const enum counter expected[] = {
		COUNTER_retransmits,
		COUNTER_probes,
		COUNTER_timeouts,
		COUNTER_rx_bad_icrc,
		COUNTER_rx_duplicate,
		COUNTER_rx_out_of_sequence,
		COUNTER_rx_response_gap,
		COUNTER_rx_rnr_naks,
		COUNTER_rx_error_naks,
		COUNTER_retries_exceeded,
		COUNTER_bad_requests,
		COUNTER_tx_no_mbuf,
		COUNTER_tx_referenced_bytes,
		COUNTER_rx_kept_used,
		COUNTER_rx_cnp,
		COUNTER_rx_sacks,
		COUNTER_window_waits,
		COUNTER_window_cuts,
	};

	if (seed_count < QUICK_SEEDS)
		skip();
	for (size_t i = 0; i < COUNT_OF(expected); i++) {
		if (!totals[expected[i]])
			fail_msg("%s stayed at zero", counter_name(expected[i]));
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(every_byte_arrives_once_in_order_and_intact,
					  name_failed_seed),
		cmocka_unit_test(the_scenarios_reach_every_kind_of_trouble),
	};

	if (argc == 3) {
		first_seed = strtoull(argv[1], NULL, 10);
		seed_count = strtoull(argv[2], NULL, 10);
	}
	return cmocka_run_group_tests(tests, sim_start, sim_stop);
}
