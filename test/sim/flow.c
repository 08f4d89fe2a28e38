/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim/flow.h"

#include "sim/random.h"
#include "support/unit.h"
#include "transport/qp/send_wqe.h"

#define POISON 0xa5
#define COUNTER_BYTES 64 /* at the start of the remote buffer */
#define GUARD 8
#define INLINE_MAX 512
#define PIECES_MAX 4
#define UNRELIABLE_REQUESTS 12

static bool is_reliable(const struct flow *flow)
{
	return flow->from->qp.reliable;
}

static bool is_atomic(const struct flow_request *request)
{
	return request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static bool is_send(const struct flow_request *request)
{
	return request->opcode == IBV_WR_SEND || request->opcode == IBV_WR_SEND_WITH_IMM;
}

static bool is_write(const struct flow_request *request)
{
	return request->opcode == IBV_WR_RDMA_WRITE ||
	       request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static bool takes_receive(const struct flow_request *request)
{
	return is_send(request) || request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static uint32_t header_len(const struct flow *flow)
{
	return flow->from->qp.type == IBV_QPT_UD ? GRH_LEN : 0;
}

/* Fills with the request's own bytes, or with `check` compares with them. */
static void pattern(const struct flow *flow, unsigned int index, uint8_t *bytes, bool check)
{
	const uint32_t len = flow->requests[index].len;
	uint64_t word = flow->salt * (2 * index + 1);

	for (uint32_t at = 0; at < len; at += sizeof(word), word += 0x9e3779b97f4a7c15ULL) {
		const size_t part = RTE_MIN(len - at, sizeof(word));

		if (!check)
			memcpy(bytes + at, &word, part);
		else if (memcmp(bytes + at, &word, part) != 0)
			fail_msg("request %u has wrong data at byte %u of %u", index, at, len);
	}
}

static uint32_t pick_length(uint64_t *random, uint32_t mtu)
{
	switch (random_below(random, 16)) {
	case 0:
		return 0;
	case 1 ... 5:
		return 1 + random_below(random, 80);
	case 6 ... 9:
		return (1 + random_below(random, 4)) * mtu + random_below(random, 3) - 1;
	case 10:
		/* At small MTUs, more than the smallest replay table holds. */
		return random_below(random, 8) ? random_below(random, 20000)
					       : random_below(random, 90000);
	default:
		return random_below(random, 3 * mtu);
	}
}

static void plan_atomic(struct flow *flow, struct flow_request *request)
{
	request->len = sizeof(uint64_t);
	request->original = flow->counter;
	request->operand = random_next(&flow->random);
	request->compare = flow->counter + random_below(&flow->random, 2);
	if (request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		flow->counter += request->operand;
	else if (request->compare == flow->counter)
		flow->counter = request->operand;
}

/* Some flows have only SENDs and WRITEs, since READs and atomics change how loss is repaired. */
static void plan(struct flow *flow, uint32_t mtu)
{
	const uint32_t opcodes =
		random_below(&flow->random, 2) ? IBV_WR_ATOMIC_FETCH_AND_ADD + 1 : IBV_WR_RDMA_READ;

	flow->count = 1 + random_below(&flow->random,
				       is_reliable(flow) ? FLOW_REQUESTS : UNRELIABLE_REQUESTS);
	for (unsigned int i = 0; i < flow->count; i++) {
		struct flow_request *request = &flow->requests[i];

		request->opcode = is_reliable(flow) ? random_below(&flow->random, opcodes)
						    : IBV_WR_SEND_WITH_IMM;
		request->len = is_reliable(flow) ? pick_length(&flow->random, mtu)
						 : random_below(&flow->random,
								header_len(flow) ? mtu : 4 * mtu);
		if (is_atomic(request))
			plan_atomic(flow, request);
		if (i % 8 == 7 || i == flow->count - 1 || random_below(&flow->random, 2))
			request->flags |= IBV_SEND_SIGNALED;
		if (random_below(&flow->random, 8) == 0)
			request->flags |= IBV_SEND_FENCE;
		if ((is_send(request) || is_write(request)) && request->len <= INLINE_MAX &&
		    random_below(&flow->random, 2))
			request->flags |= IBV_SEND_INLINE;
	}
}

/* An unreliable receive may get any of the messages, so each has room for the longest. */
static uint32_t room_for(const struct flow *flow, const struct flow_request *request)
{
	return is_reliable(flow) ? request->len : GRH_LEN + 4 * ROCE_MTU_MAX;
}

void flow_init(struct flow *flow, struct endpoint *from, struct endpoint *to, uint32_t mtu,
	       uint64_t seed)
{
	size_t size = COUNTER_BYTES;

	*flow = (struct flow){.from = from, .to = to, .random = seed};
	flow->salt = random_next(&flow->random) | 1;
	flow->receive_eagerness = !is_reliable(flow) || random_below(&flow->random, 3) ? 1 : 0.05;
	plan(flow, mtu);
	for (unsigned int i = 0; i < flow->count; i++) {
		flow->requests[i].place = size;
		size += room_for(flow, &flow->requests[i]) + GUARD;
	}
	flow->local = buffer_create(from->node, size, random_below(&flow->random, 2), ACCESS_ALL);
	flow->remote = buffer_create(to->node, size, random_below(&flow->random, 2), ACCESS_ALL);
	memset(flow->local->bytes, POISON, size);
	memset(flow->remote->bytes + sizeof(uint64_t), POISON, size - sizeof(uint64_t));
}

/* Cuts a range into a list at random places, some of them equal. */
static uint16_t split(struct flow *flow, const struct buffer *buffer, size_t place, uint32_t len,
		      struct ibv_sge sges[PIECES_MAX])
{
	const uint16_t count = random_below(&flow->random, 2)
				       ? 1
				       : (uint16_t)(1 + random_below(&flow->random, PIECES_MAX));

	for (uint16_t i = 0; i < count; i++) {
		const uint32_t piece = i == count - 1 ? len : random_below(&flow->random, len + 1);

		sges[i] = buffer_sge(buffer, place, piece);
		place += piece;
		len -= piece;
	}
	return count;
}

static void post_request(struct flow *flow)
{
	const unsigned int index = flow->posted++;
	const struct flow_request *request = &flow->requests[index];
	const struct ibv_sge target =
		buffer_sge(flow->remote, is_atomic(request) ? 0 : request->place, 0);
	const bool swaps = request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
	uint8_t *local = flow->local->bytes + request->place;
	struct ibv_sge sges[PIECES_MAX];
	struct abi_send_wqe head = {
		.wr_id = index,
		.opcode = (uint8_t)request->opcode,
		.flags = request->flags,
		.num_sge = split(flow, flow->local, request->place, request->len, sges),
		.inline_len = request->len,
		.immediate = index,
		.srqn = flow->to->xrc_srq.srqn,
		.remote = {target.addr, target.lkey, swaps ? request->compare : request->operand,
			   request->operand},
	};

	if (flow->from->qp.type == IBV_QPT_UD) {
		head.datagram.address = node_address(flow->to->node);
		head.datagram.qpn = flow->to->qp.qpn;
		head.datagram.qkey = NODE_QKEY;
	}
	if (!is_atomic(request))
		pattern(flow, index,
			request->opcode == IBV_WR_RDMA_READ ? flow->remote->bytes + request->place
							    : local,
			false);
	endpoint_post_send(flow->from, &head,
			   request->flags & IBV_SEND_INLINE ? (void *)local : sges);
	if (request->flags & IBV_SEND_INLINE)
		memset(local, POISON, request->len);
}

static unsigned int next_receiving(const struct flow *flow, unsigned int index)
{
	while (index < flow->count && !takes_receive(&flow->requests[index]))
		index++;
	return index;
}

static bool may_post_receive(const struct flow *flow)
{
	return next_receiving(flow, flow->receives_posted) < flow->count &&
	       flow->receives_outstanding < FLOW_DEPTH;
}

static void post_receive(struct flow *flow)
{
	const unsigned int index = next_receiving(flow, flow->receives_posted);
	const struct flow_request *request = &flow->requests[index];
	struct ibv_sge sges[PIECES_MAX];
	const uint16_t count = is_send(request) ? split(flow, flow->remote, request->place,
							room_for(flow, request), sges)
						: 0;

	endpoint_post_recv(flow->to, index, sges, count);
	flow->receives_posted = index + 1;
	flow->receives_outstanding++;
}

static void check_arrival(struct flow *flow, unsigned int index, struct buffer *buffer)
{
	struct flow_request *request = &flow->requests[index];

	if (request->arrived)
		return;
	pattern(flow, index, buffer->bytes + request->place, true);
	memset(buffer->bytes + request->place, POISON, request->len);
	request->arrived = true;
}

static void check_unreliable_receive(struct flow *flow, const struct abi_cqe *completion)
{
	const struct flow_request *slot = &flow->requests[completion->wr_id];
	uint8_t *bytes = flow->remote->bytes + slot->place;

	assert_in_range(completion->immediate, 0, flow->posted - 1);
	if (!flow->may_lose)
		assert_int_equal(completion->immediate, completion->wr_id);
	assert_int_equal(completion->byte_len,
			 header_len(flow) + flow->requests[completion->immediate].len);
	pattern(flow, completion->immediate, bytes + header_len(flow), true);
	/* A message that was cut short may have left bytes beyond this one. */
	memset(bytes, POISON, room_for(flow, slot));
	flow->requests[completion->wr_id].arrived = true;
}

static void check_reliable_receive(struct flow *flow, const struct abi_cqe *completion)
{
	const unsigned int index = (unsigned int)completion->wr_id;
	const struct flow_request *request = &flow->requests[index];

	assert_true(index < flow->posted);
	assert_int_equal(completion->opcode,
			 is_send(request) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(completion->byte_len, request->len);
	assert_int_equal(completion->flags, request->opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM);
	if (completion->flags)
		assert_int_equal(completion->immediate, index);
	/* Every earlier WRITE must be there too. */
	for (unsigned int i = 0; i <= index; i++) {
		if (i == index || is_write(&flow->requests[i]))
			check_arrival(flow, i, flow->remote);
	}
}

static void check_receive(struct flow *flow, const struct abi_cqe *completion)
{
	assert_true(flow->receives_outstanding-- > 0);
	assert_int_equal(completion->wr_id, next_receiving(flow, flow->received));
	flow->received = (unsigned int)completion->wr_id + 1;
	if (completion->status != IBV_WC_SUCCESS) {
		if (!flow->may_fail)
			fail_msg("receive %u failed with status %u", flow->received - 1,
				 completion->status);
		flow->receive_failed = true;
		return;
	}
	assert_false(flow->receive_failed);
	if (is_reliable(flow))
		check_reliable_receive(flow, completion);
	else
		check_unreliable_receive(flow, completion);
}

static void check_success(struct flow *flow, unsigned int index)
{
	const struct flow_request *request = &flow->requests[index];
	uint8_t *local = flow->local->bytes + request->place;

	if (is_atomic(request)) {
		assert_memory_equal(local, &request->original, sizeof(uint64_t));
	} else if (request->opcode == IBV_WR_RDMA_READ) {
		check_arrival(flow, index, flow->local);
		memset(flow->remote->bytes + request->place, POISON, request->len);
	} else if (is_reliable(flow) && is_send(request)) {
		assert_true(request->arrived);
	} else if (is_reliable(flow)) {
		check_arrival(flow, index, flow->remote);
	}
	memset(local, POISON, request->len);
}

static void check_completion(struct flow *flow, const struct abi_cqe *completion)
{
	const unsigned int index = (unsigned int)completion->wr_id;

	assert_in_range(index, flow->completed, flow->posted - 1);
	assert_int_equal(completion->send_index, index + 1);
	for (; flow->completed < index; flow->completed++) {
		assert_false(flow->failed ||
			     (flow->requests[flow->completed].flags & IBV_SEND_SIGNALED));
		check_success(flow, flow->completed);
	}
	flow->completed++;

	if (flow->failed) {
		assert_int_equal(completion->status, IBV_WC_WR_FLUSH_ERR);
	} else if (completion->status == IBV_WC_SUCCESS) {
		assert_true(flow->requests[index].flags & IBV_SEND_SIGNALED);
		assert_int_equal(completion->opcode,
				 wqe_kind((uint8_t)flow->requests[index].opcode)->wc_opcode);
		check_success(flow, index);
		return;
	} else if (!flow->may_fail) {
		fail_msg("request %u failed with status %u", index, completion->status);
	}
	flow->failed = true;
}

static bool may_post_request(const struct flow *flow)
{
	return flow->posted < flow->count && flow->posted - flow->completed < FLOW_DEPTH;
}

static void poll_both(struct flow *flow)
{
	struct abi_cqe completion;

	while (client_cq_poll(&flow->to->receives, &completion))
		check_receive(flow, &completion);
	while (client_cq_poll(&flow->from->sends, &completion))
		check_completion(flow, &completion);
}

void flow_run(struct flow *flow)
{
	poll_both(flow);
	while (may_post_receive(flow) && random_chance(&flow->random, flow->receive_eagerness))
		post_receive(flow);
	while (may_post_request(flow) && random_below(&flow->random, 8))
		post_request(flow);
}

bool flow_wants_to_post(const struct flow *flow)
{
	return may_post_request(flow) || may_post_receive(flow);
}

bool flow_is_done(const struct flow *flow)
{
	return flow->completed == flow->count;
}

static void assert_poison(const uint8_t *bytes, size_t len, unsigned int index)
{
	if (len && (bytes[0] != POISON || memcmp(bytes, bytes + 1, len - 1) != 0))
		fail_msg("the memory of request %u was written after it was handed back", index);
}

void flow_finish(struct flow *flow)
{
	const bool whole = !flow->may_fail && (is_reliable(flow) || !flow->may_lose);

	poll_both(flow);
	if (whole)
		assert_int_equal(flow->receives_outstanding, 0);
	if (!flow->failed)
		assert_memory_equal(flow->remote->bytes, &flow->counter, sizeof(uint64_t));

	for (unsigned int i = 0; i < flow->count; i++) {
		const struct flow_request *request = &flow->requests[i];
		const uint32_t room = room_for(flow, request);
		const uint32_t unknown =
			(is_reliable(flow) ? !flow->failed || (request->arrived &&
							       request->opcode != IBV_WR_RDMA_READ)
					   : request->arrived)
				? 0
				: room;

		assert_poison(flow->remote->bytes + request->place + unknown,
			      room - unknown + GUARD, i);
		assert_poison(flow->local->bytes + request->place + (flow->failed ? room : 0),
			      GUARD + (flow->failed ? 0 : room), i);
	}
}

void flow_fini(struct flow *flow)
{

	buffer_destroy(flow->local);
	buffer_destroy(flow->remote);
}
