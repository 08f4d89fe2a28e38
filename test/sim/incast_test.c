/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * 32 hosts write to one as fast as they can, through a switch with ECN and no PFC.
 * `incast_test FILE` also writes the course of each run there, for incast.gnuplot.
 */
#include <stdio.h>

#include "sim/fabric.h"
#include "support/unit.h"

#define SENDERS 32
#define MESSAGE (64 * 1024)
#define DEPTH 16
#define LINE_RATE 25000000000ULL
#define SAMPLE MILLISECONDS
/* All start at the line rate together. Use and fairness are measured over the whole run. */
#define SAMPLES 100

struct sender {
	struct endpoint *endpoint;
	struct endpoint *peer;
	struct buffer *source;
};

struct outcome {
	double use; /* of the link, by payload that arrived in order */
	double fairness;
	uint64_t overflows;
};

static FILE *course;

static void connect_to(struct endpoint *from, const struct endpoint *to)
{
	const struct abi_address peer = node_address(to->node);
	struct ibv_qp_attr attr = endpoint_defaults();

	attr.path_mtu = IBV_MTU_4096;
	attr.dest_qp_num = to->qp.qpn;
	endpoint_connect(from, &peer, &attr);
}

static struct outcome measure(const struct fabric *fabric, const struct sender *senders)
{
	double sum = 0;
	double squares = 0;

	for (unsigned int i = 0; i < SENDERS; i++) {
		const double bits = 8.0 * ROCE_MTU_MAX * senders[i].peer->qp.responder.expected_psn;

		sum += bits;
		squares += bits * bits;
	}
	return (struct outcome){
		.use = sum / ((double)LINE_RATE * (double)fabric->now / SECONDS),
		.fairness = sum * sum / (SENDERS * squares),
		.overflows = fabric->overflows,
	};
}

/* One line: the algorithm, the time, the queue, the drops, and each sender's packets so far. */
static void record(const char *name, const struct fabric *fabric, const struct sender *senders)
{
	if (!course)
		return;
	fprintf(course, "%s %llu %lu %lu", name, fabric->now / MILLISECONDS,
		fabric_queue_bytes(fabric, fabric->ports[0].node), fabric->overflows);
	for (unsigned int i = 0; i < SENDERS; i++)
		fprintf(course, " %u", senders[i].peer->qp.responder.expected_psn);
	fputc('\n', course);
}

static struct outcome run_incast(const struct congestion_algorithm *algorithm, uint64_t seed)
{
	static const struct fabric_config network = {
		.bits_per_second = LINE_RATE,
		.delay_ns = 2 * MICROSECONDS,
		.queue_bytes = 2000000,
		.mark_from_bytes = 100000,
		.mark_to_bytes = 1000000,
		.mark_chance = 0.2,
		.burst = 2,
	};
	static struct fabric fabric;
	const char *name = algorithm ? algorithm->name : "none";
	struct sender senders[SENDERS] = {0};
	struct outcome outcome;
	struct buffer *sink;
	struct node *receiver;

	fabric_init(&fabric, &network, seed);
	receiver = fabric_add_node(&fabric, false);
	sink = buffer_create(receiver, MESSAGE, true, ACCESS_ALL);
	for (struct sender *sender = senders; sender < senders + SENDERS; sender++) {
		struct node *node = fabric_add_node(&fabric, false);

		node->transport.congestion.algorithm = algorithm;
		sender->source = buffer_create(node, MESSAGE, true, ACCESS_ALL);
		sender->endpoint = endpoint_create(node, IBV_QPT_RC, DEPTH, NULL);
		sender->peer = endpoint_create(receiver, IBV_QPT_RC, DEPTH, NULL);
		connect_to(sender->endpoint, sender->peer);
		connect_to(sender->peer, sender->endpoint);
	}

	for (uint64_t until = SAMPLE; until <= SAMPLES * SAMPLE; until += SAMPLE) {
		while (fabric.now < until) {
			for (unsigned int i = 0; i < SENDERS; i++)
				endpoint_keep_busy(senders[i].endpoint, IBV_WR_RDMA_WRITE,
						   senders[i].source, sink);
			fabric_step(&fabric, until);
		}
		if (seed == 1)
			record(name, &fabric, senders);
	}
	outcome = measure(&fabric, senders);
	print_message("%s: link use %.3f, Jain's index %.3f, %lu frames dropped\n", name,
		      outcome.use, outcome.fairness, outcome.overflows);

	fabric_fini(&fabric);
	buffer_destroy(sink);
	for (unsigned int i = 0; i < SENDERS; i++)
		buffer_destroy(senders[i].source);
	assert_no_mbuf_leaked();
	return outcome;
}

static void dcqcn_keeps_the_link_full_and_fair(void **state __rte_unused)
{
	const struct outcome without = run_incast(NULL, 1);

	for (uint64_t seed = 1; seed <= 3; seed++) {
		const struct outcome with = run_incast(&congestion_dcqcn, seed);

		assert_true(with.use > 0.85);
		assert_true(with.fairness > 0.9);
		assert_true(with.overflows < without.overflows);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(dcqcn_keeps_the_link_full_and_fair)};
	int failures;

	if (argc == 2 && !(course = fopen(argv[1], "w"))) {
		perror(argv[1]);
		return 1;
	}
	failures = cmocka_run_group_tests(tests, sim_start, sim_stop);
	return course && fclose(course) ? 1 : failures;
}
