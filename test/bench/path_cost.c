/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a packet costs the transport, with two of them on one core and a clock that stands still.
 *
 *   path_cost BURSTS
 *
 * Prints the time stamp counter's rate, then a line for each path and stage with its cycles for one
 * data packet. The port's copy and the client's work belong to no stage.
 */
#include <err.h>
#include <rte_cycles.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim/node.h"
#include "support/unit.h"

#define BURST 32U
#define REGION ((size_t)BURST * ROCE_MTU_MAX)
/* Not inlined or cloned, so that callgrind finds it by name. */
#define NAMED __attribute__((noinline, used)) static void

static const struct path_shape {
	const char *name;
	enum ibv_wr_opcode opcode;
	uint32_t size;
} shapes[] = {
	{"write-64", IBV_WR_RDMA_WRITE, 64},	 {"send-64", IBV_WR_SEND, 64},
	{"write-64k", IBV_WR_RDMA_WRITE, 65536}, {"send-64k", IBV_WR_SEND, 65536},
	{"read-64k", IBV_WR_RDMA_READ, 65536},
};

struct end {
	struct endpoint *endpoint;
	struct buffer *buffer;
	struct transport *transport;
	uint32_t count;
	struct rte_mbuf *arrived[BURST];
	struct packet packets[BURST];
};

NAMED stage_build(struct end *end)
{
	qp_transmit(&end->endpoint->qp, BURST);
}

NAMED stage_parse(struct end *end)
{
	for (uint32_t i = 0; i < end->count; i++)
		assert_true(transport_parse(end->transport, end->arrived[i], &end->packets[i]));
}

NAMED stage_verify(struct end *end)
{
	for (uint32_t i = 0; i < end->count; i++)
		assert_true(transport_verify(end->transport, &end->packets[i]));
}

NAMED stage_execute(struct end *end)
{
	for (uint32_t i = 0; i < end->count; i++)
		qp_receive(&end->endpoint->qp, &end->packets[i]);
	transport_flush_writes(end->transport);
}

NAMED stage_free(struct end *end)
{
	rte_pktmbuf_free_bulk(end->transport->to_port.frames, end->transport->to_port.count);
	end->transport->to_port.count = 0;
}

enum {
	BUILD,
	FREE,
	PARSE,
	VERIFY,
	EXECUTE,
	STAGES
};

static void timed(void (*stage)(struct end *end), struct end *end, uint64_t *spent)
{
	const uint64_t start = rte_rdtsc_precise();

	stage(end);
	*spent += rte_rdtsc_precise() - start;
}

static void carry(struct end *from, struct end *to, uint64_t spent[STAGES])
{
	const struct frame_queue *sent = &from->transport->to_port;

	timed(stage_build, from, &spent[BUILD]);
	for (to->count = 0; to->count < sent->count; to->count++) {
		struct rte_mbuf *frame = to->arrived[to->count];

		rte_pktmbuf_reset(frame);
		for (const struct rte_mbuf *part = sent->frames[to->count]; part; part = part->next)
			memcpy(rte_pktmbuf_append(frame, part->data_len),
			       rte_pktmbuf_mtod(part, void *), part->data_len);
	}
	timed(stage_free, from, &spent[FREE]);
	timed(stage_parse, to, &spent[PARSE]);
	timed(stage_verify, to, &spent[VERIFY]);
	timed(stage_execute, to, &spent[EXECUTE]);
}

/* Small payloads travel in the queue entry, as the client library puts them. */
static unsigned int post_burst(const struct path_shape *shape, struct end *ends)
{
	const bool small = shape->size <= ABI_SMALL_MESSAGE;
	const unsigned int messages = small ? BURST : REGION / shape->size;

	for (size_t i = 0; i < messages; i++) {
		const struct ibv_sge own = buffer_sge(ends[0].buffer, i * shape->size, shape->size);
		const struct ibv_sge far = buffer_sge(ends[1].buffer, i * shape->size, shape->size);
		const struct abi_send_wqe head = {
			.opcode = (uint8_t)shape->opcode,
			.flags = (small ? IBV_SEND_INLINE : 0) |
				 (i == messages - 1 ? IBV_SEND_SIGNALED : 0),
			.num_sge = 1,
			.inline_len = shape->size,
			.remote = {.va = far.addr, .rkey = far.lkey},
		};

		if (shape->opcode == IBV_WR_SEND)
			endpoint_post_recv(ends[1].endpoint, i, &far, 1);
		endpoint_post_send(ends[0].endpoint, &head,
				   small ? (void *)(uintptr_t)own.addr : &own);
	}
	return messages;
}

static unsigned int successes(struct client_cq *cq)
{
	struct abi_cqe completion;
	unsigned int count = 0;

	while (client_cq_poll(cq, &completion))
		count += completion.status == IBV_WC_SUCCESS;
	return count;
}

static void connect_ends(struct end *ends)
{
	struct ibv_qp_attr attr = endpoint_defaults();

	for (unsigned int i = 0; i < 2; i++) {
		struct node *node = node_create(i + 1, false);

		node->transport.congestion.initial_window = 8 * REGION;
		ends[i].transport = &node->transport;
		ends[i].endpoint = endpoint_create(node, IBV_QPT_RC, BURST, NULL);
		ends[i].buffer = buffer_create(node, REGION, true, ACCESS_ALL);
		assert_int_equal(
			rte_pktmbuf_alloc_bulk(sim_pools.large_frames, ends[i].arrived, BURST), 0);
	}
	attr.path_mtu = IBV_MTU_4096;
	attr.dest_qp_num = ends[0].endpoint->qp.qpn;
	for (unsigned int i = 0; i < 2; i++) {
		const struct abi_address peer = node_address(ends[!i].endpoint->node);

		endpoint_connect(ends[i].endpoint, &peer, &attr);
		qp_transmit(&ends[i].endpoint->qp, BURST); /* finds the send queue empty */
	}
}

NAMED measure(const struct path_shape *shape, struct end *ends, unsigned long bursts)
{
	static const char *const names[STAGES] = {"build", "free", "parse", "verify", "execute"};
	const double packets = (double)bursts * BURST;
	uint64_t spent[2][STAGES] = {0};
	unsigned int messages = 0;

	for (unsigned int i = 0; i < 2; i++)
		memset(ends[i].buffer->bytes, (int)i + 1, REGION);
	while (bursts--) {
		messages = post_burst(shape, ends);
		carry(&ends[0], &ends[1], spent[0]);
		carry(&ends[1], &ends[0], spent[1]);
		assert_int_equal(successes(&ends[0].endpoint->sends), 1);
		assert_int_equal(successes(&ends[1].endpoint->receives),
				 shape->opcode == IBV_WR_SEND ? messages : 0);
	}
	assert_memory_equal(ends[0].buffer->bytes, ends[1].buffer->bytes,
			    (size_t)messages * shape->size);

	for (unsigned int way = 0; way < 2; way++)
		for (unsigned int stage = 0; stage < STAGES; stage++)
			printf("%s.%s.%s %.2f\n", shape->name, way ? "response" : "request",
			       names[stage], (double)spent[way][stage] / packets);
}

int main(int argc, char **argv)
{
	static struct end ends[2];

	if (argc != 2)
		errx(2, "usage: path_cost BURSTS");
	if (sim_start(NULL) != 0)
		errx(1, "DPDK did not start");
	connect_ends(ends);
	printf("hz %" PRIu64 "\n", rte_get_tsc_hz());
	for (size_t i = 0; i < RTE_DIM(shapes); i++)
		measure(&shapes[i], ends, strtoul(argv[1], NULL, 10));
	return 0;
}
