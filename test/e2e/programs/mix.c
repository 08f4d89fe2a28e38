/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A verified mix of RC operations in both directions at once, on any verbs device.
 *
 *   mix -p PORT [-g GID] [-r ROUNDS] [-q QPS] [-s MAX_BYTES] [-t TIMEOUT] [-m heap|stack|file] [-w]
 *       [HOST]
 *
 * -w keeps to SENDs and WRITEs. All QPs share one CQ. Both ends derive each round's requests from
 * its number, so each knows what every byte of its memory must be when the round ends.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/random.h"
#include "support/peer.h"

#define SLOTS 16 /* requests on a QP in a round */
#define QPS_MAX 64
#define GUARD 8
#define BLANK 0xa5
#define INLINE_MAX 64
#define STACK_BYTES (2 << 20)
#define RECEIVE_ID 0x10000

struct card {
	uint64_t address;
	uint64_t rkey;
};

struct request {
	enum ibv_wr_opcode opcode;
	uint32_t len;
	uint64_t seed;
};

static struct {
	const char *host, *port, *memory;
	unsigned int gid, rounds, qps, max_bytes, timeout, opcodes;
} options = {NULL, "18600", "heap", 1, 20, 2, 20000, 16, IBV_WR_ATOMIC_FETCH_AND_ADD + 1};

static struct peer peer;
static unsigned int side;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static struct ibv_qp *qps[QPS_MAX];
static struct card target;
static uint8_t *expected; /* what the region must hold after this round */
static uint64_t peer_counters[QPS_MAX];
static uint64_t bytes_checked;

/* The region holds a counter for each QP, then a slot for each request of either end. */
static size_t slot_offset(unsigned int requester, unsigned int index)
{
	return QPS_MAX * sizeof(uint64_t) +
	       (size_t)(2 * index + requester) * (options.max_bytes + GUARD);
}

static size_t region_size(void)
{
	return slot_offset(0, options.qps * SLOTS);
}

static bool is_atomic(const struct request *request)
{
	return request->opcode >= IBV_WR_ATOMIC_CMP_AND_SWP;
}

static bool takes_receive(const struct request *request)
{
	return request->opcode > IBV_WR_RDMA_WRITE && request->opcode < IBV_WR_RDMA_READ;
}

static struct request plan(unsigned int round, unsigned int requester, unsigned int index)
{
	uint64_t random = (uint64_t)round << 32 | index << 1 | requester;
	struct request request = {.opcode = random_below(&random, options.opcodes)};
	const uint32_t most = random_below(&random, 3) ? options.max_bytes : INLINE_MAX + 16;

	request.len = is_atomic(&request) ? sizeof(uint64_t) : 1 + random_below(&random, most);
	request.seed = random_next(&random);
	return request;
}

static void fill(uint8_t *bytes, const struct request *request)
{
	uint64_t random = request->seed;

	for (uint32_t at = 0; at < request->len; at += sizeof(uint64_t)) {
		const uint64_t word = random_next(&random);

		memcpy(bytes + at, &word,
		       request->len - at < sizeof(word) ? request->len - at : sizeof(word));
	}
}

/* Half of the swaps find what they expect. */
static uint64_t compare_value(const struct request *request, uint64_t counter)
{
	return counter + (request->seed & 1);
}

static uint64_t after_atomic(const struct request *request, uint64_t counter)
{
	if (request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		return counter + request->seed;
	return compare_value(request, counter) == counter ? request->seed : counter;
}

static void set_up(void *memory)
{
	peer_open(&peer, options.host, options.port, options.gid, options.timeout);
	cq = ibv_create_cq(peer.pd->context, 2 * QPS_MAX * SLOTS, NULL, NULL, 0);
	mr = ibv_reg_mr(peer.pd, memory, region_size(), IBV_ACCESS_LOCAL_WRITE | PEER_ACCESS);
	require(cq && mr);
	for (unsigned int i = 0; i < options.qps; i++) {
		struct ibv_qp_init_attr attr = {.send_cq = cq,
						.recv_cq = cq,
						.cap = {SLOTS, SLOTS, 2, 2, INLINE_MAX},
						.qp_type = IBV_QPT_RC};

		qps[i] = ibv_create_qp(peer.pd, &attr);
		require(qps[i]);
		peer_connect(&peer, qps[i]);
	}
	peer_exchange(&peer, &(struct card){(uintptr_t)memory, mr->rkey}, &target, sizeof(target));
}

/* A slot as one element or, by the request's seed, two. */
static int describe_slot(size_t offset, const struct request *request, struct ibv_sge sges[2])
{
	const uint32_t second = is_atomic(request) || (request->seed & 2) ? 0 : request->len / 3;

	sges[0] = (struct ibv_sge){(uintptr_t)mr->addr + offset, request->len - second, mr->lkey};
	sges[1] = (struct ibv_sge){sges[0].addr + sges[0].length, second, mr->lkey};
	return second ? 2 : 1;
}

/* Makes ready for one of the peer's requests. Returns how many completions it will bring. */
static unsigned int prepare_for_peer(unsigned int round, unsigned int index)
{
	const struct request request = plan(round, !side, index);
	const size_t offset = slot_offset(!side, index);
	struct ibv_sge sges[2];
	struct ibv_recv_wr wr = {RECEIVE_ID | index, NULL, sges,
				 describe_slot(offset, &request, sges)};
	struct ibv_recv_wr *bad;

	if (is_atomic(&request)) {
		uint64_t *counter = (uint64_t *)expected + index / SLOTS;

		*counter = after_atomic(&request, *counter);
		return 0;
	}
	fill(expected + offset, &request);
	if (request.opcode == IBV_WR_RDMA_READ)
		fill((uint8_t *)mr->addr + offset, &request);
	if (takes_receive(&request))
		require(!ibv_post_recv(qps[index / SLOTS], &wr, &bad));
	return takes_receive(&request);
}

static bool is_signalled(unsigned int round, unsigned int index)
{
	return index % SLOTS == SLOTS - 1 || (plan(round, side, index).seed & 4);
}

static void post_own(unsigned int round, unsigned int index)
{
	const struct request request = plan(round, side, index);
	const size_t offset = slot_offset(side, index);
	uint64_t *counter = &peer_counters[index / SLOTS];
	struct ibv_sge sges[2];
	struct ibv_send_wr wr = {
		.wr_id = index,
		.sg_list = sges,
		.num_sge = describe_slot(offset, &request, sges),
		.opcode = request.opcode,
		.send_flags = is_signalled(round, index) ? IBV_SEND_SIGNALED : 0,
		.imm_data = htonl(index),
		.wr.rdma = {target.address + offset, (uint32_t)target.rkey},
	};
	struct ibv_send_wr *bad;

	if (is_atomic(&request)) {
		wr.wr.atomic.remote_addr = target.address + index / SLOTS * sizeof(uint64_t);
		wr.wr.atomic.compare_add = request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP
						   ? compare_value(&request, *counter)
						   : request.seed;
		wr.wr.atomic.swap = request.seed;
		wr.wr.atomic.rkey = (uint32_t)target.rkey;
		memcpy(expected + offset, counter, sizeof(*counter));
		*counter = after_atomic(&request, *counter);
	} else {
		fill(expected + offset, &request);
	}
	if (request.opcode < IBV_WR_RDMA_READ) {
		fill((uint8_t *)mr->addr + offset, &request);
		wr.send_flags |=
			request.len <= INLINE_MAX && (request.seed & 8) ? IBV_SEND_INLINE : 0;
	}
	require(!ibv_post_send(qps[index / SLOTS], &wr, &bad));
}

static void check_receive(unsigned int round, unsigned int index, const struct ibv_wc *wc)
{
	const struct request request = plan(round, !side, index);
	const size_t offset = slot_offset(!side, index);

	require(takes_receive(&request) && wc->byte_len == request.len);
	require(request.opcode == IBV_WR_SEND ? !(wc->wc_flags & IBV_WC_WITH_IMM)
					      : ntohl(wc->imm_data) == index);
	require(memcmp((uint8_t *)mr->addr + offset, expected + offset, request.len) == 0);
}

static void await_completions(unsigned int round, unsigned int count)
{
	unsigned int next[2][QPS_MAX] = {0}; /* the least index that may complete on each queue */

	while (count) {
		struct ibv_wc wc;
		const int polled = ibv_poll_cq(cq, 1, &wc);
		unsigned int index;
		bool receive;

		require(polled >= 0);
		if (!polled)
			continue;
		if (wc.status != IBV_WC_SUCCESS)
			errx(1, "round %u, request %#lx: %s", round, wc.wr_id,
			     ibv_wc_status_str(wc.status));
		index = wc.wr_id % RECEIVE_ID;
		receive = wc.wr_id & RECEIVE_ID;
		require(wc.qp_num == qps[index / SLOTS]->qp_num &&
			index >= next[receive][index / SLOTS]);
		next[receive][index / SLOTS] = index + 1;
		if (receive)
			check_receive(round, index, &wc);
		else
			require(is_signalled(round, index));
		count--;
	}
}

static void run_round(unsigned int round)
{
	const size_t slots = slot_offset(0, 0);
	const uint8_t *memory = mr->addr;
	unsigned int completions = 0;
	struct ibv_wc wc;

	memset((uint8_t *)mr->addr + slots, BLANK, mr->length - slots);
	memset(expected + slots, BLANK, mr->length - slots);
	for (unsigned int index = 0; index < options.qps * SLOTS; index++)
		completions += prepare_for_peer(round, index) + is_signalled(round, index);
	peer_meet(&peer);
	for (unsigned int index = 0; index < options.qps * SLOTS; index++) {
		post_own(round, index);
		bytes_checked += plan(round, side, index).len;
	}
	await_completions(round, completions);
	peer_meet(&peer);

	require(ibv_poll_cq(cq, 1, &wc) == 0);
	if (memcmp(memory, expected, mr->length) == 0)
		return;
	for (size_t at = 0;; at++) {
		if (memory[at] != expected[at])
			errx(1, "round %u: byte %zu is %#x, not %#x", round, at, memory[at],
			     expected[at]);
	}
}

static void parse_options(int argc, char **argv)
{
	static const char numbered[] = "grqst";
	unsigned int *const numbers[] = {&options.gid, &options.rounds, &options.qps,
					 &options.max_bytes, &options.timeout};
	int flag;

	while ((flag = getopt(argc, argv, "p:m:wg:r:q:s:t:")) != -1) {
		if (flag == 'p')
			options.port = optarg;
		else if (flag == 'm')
			options.memory = optarg;
		else if (flag == 'w')
			options.opcodes = IBV_WR_RDMA_READ;
		else if (flag == '?')
			exit(2);
		else
			*numbers[strchr(numbered, flag) - numbered] =
				(unsigned int)strtoul(optarg, NULL, 10);
	}
	options.host = argv[optind];
	options.max_bytes = (options.max_bytes + 7) & ~7U;
	side = options.host != NULL;
	require(options.qps <= QPS_MAX && options.max_bytes >= INLINE_MAX + 16);
}

static void *map_file(void)
{
	FILE *file = tmpfile();
	void *memory;

	require(file && ftruncate(fileno(file), (off_t)region_size()) == 0);
	memory = mmap(NULL, region_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
	require(memory != MAP_FAILED && fclose(file) == 0);
	return memory;
}

int main(int argc, char **argv)
{
	_Alignas(8) uint8_t stack[STACK_BYTES] = {0};

	parse_options(argc, argv);
	expected = calloc(1, region_size());
	if (strcmp(options.memory, "stack") == 0)
		set_up(region_size() <= sizeof(stack) ? stack : NULL);
	else
		set_up(strcmp(options.memory, "file") == 0 ? map_file() : calloc(1, region_size()));

	for (unsigned int round = 0; round < options.rounds; round++)
		run_round(round);
	printf("verified %u rounds, in which this end asked for %lu bytes\n", options.rounds,
	       bytes_checked);
	return 0;
}
