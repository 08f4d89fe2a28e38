/* SPDX-License-Identifier: BSD-3-Clause */
/* The rig's client, which posts and polls by the rules, though its requests may be wrong. */
#include "fuzz/rig.h"
#include "transport/qp/send_wqe.h"

#define SGES_MAX 4
#define INLINE_MAX 512

static uint32_t take_list(const struct rig *rig, struct input *input, struct ibv_sge *sges)
{
	const uint32_t count = (1 + take_below(input, SGES_MAX + 1)) % (SGES_MAX + 1);

	for (uint32_t i = 0; i < count; i++) {
		const uint32_t len = take_mostly(input, rig_take_length(input));

		sges[i] = rig_take_range(rig, input, len);
	}
	return count;
}

static uint8_t take_opcode(const struct rig *rig, struct input *input)
{
	uint8_t opcode = take_below(input, IBV_WR_ATOMIC_WRITE + 1);

	if (take_rarely(input))
		return take(input, 1);
	while (!(wqe_kind(opcode)->qp_types & 1 << rig->qp->type))
		opcode = (opcode + 5) % (IBV_WR_ATOMIC_WRITE + 1);
	return opcode;
}

static void take_binding(const struct rig *rig, struct input *input, struct abi_send_wqe *head)
{
	const struct window *window = &rig->windows[take_flag(input)];
	const struct ibv_sge range = rig_take_range(rig, input, RIG_REGION_LEN - take(input, 1));

	head->bind.va = range.addr;
	head->bind.length = take_mostly(input, range.length);
	head->bind.region_key = range.lkey;
	head->bind.window_key = window->entry.key;
	head->bind.type = window->type;
	head->bind.new_key = take(input, 1);
	head->bind.access = take_rarely(input) ? take(input, 1) : ACCESS_REMOTE;
}

void rig_post_send(struct rig *rig, struct input *input)
{
	const struct send_queue *queue = &rig->qp->sq;
	struct abi_send_wqe head = {.wr_id = ++rig->last_posted};
	struct ibv_sge tail[INLINE_MAX / sizeof(struct ibv_sge)] = {0};

	if (queue->shared->produced - queue->completed > queue->mask || rig->qp->xrcd)
		return;
	head.opcode = take_opcode(rig, input);
	head.flags = IBV_SEND_SIGNALED ^ take_below(input, 2 * IBV_SEND_INLINE);
	head.immediate = rig_take_window_key(rig, input);
	if (wqe_kind(head.opcode)->scatters)
		head.flags &= ~IBV_SEND_INLINE;

	if (opcode_traits(wqe_kind(head.opcode)->only) & (IS_ATOMIC | IS_ATOMIC_WRITE)) {
		head.num_sge = 1;
		head.inline_len = sizeof(uint64_t);
		tail[0] = rig_take_range(rig, input, sizeof(uint64_t));
	} else if (head.opcode == ABI_WR_FLUSH && !take_rarely(input)) {
		head.flush.placement = ABI_FLUSH_GLOBAL;
	} else if ((head.flags & IBV_SEND_INLINE) && take_rarely(input)) {
		head.flags |= ABI_SEND_STAGED;
		head.buffer = take_below(input, ABI_STAGING_BUFFERS + 1);
		head.inline_len = take_below(input, ABI_STAGED_MAX + 2);
	} else if (head.flags & IBV_SEND_INLINE) {
		head.inline_len = take_below(input, INLINE_MAX + 1);
	} else {
		head.num_sge = take_list(rig, input, tail);
	}
	if (head.opcode == IBV_WR_BIND_MW) {
		take_binding(rig, input, &head);
	} else if (rig->qp->type == IBV_QPT_UD) {
		head.datagram.address = node_address(take_flag(input) ? rig->node : rig->peer);
		scribble_rarely(input, &head.datagram, sizeof(head.datagram));
	}
	endpoint_post_send(rig->endpoint, &head, tail);
}

void rig_post_receive(struct rig *rig, struct input *input)
{
	const struct recv_queue *queue = endpoint_rq(rig->endpoint);
	struct ibv_sge sges[SGES_MAX];
	const uint32_t count = take_list(rig, input, sges);

	for (uint32_t copies = 1 + take_below(input, 8); copies; copies--) {
		if (queue->ring->shared->produced - queue->ring->shared->consumed <=
		    queue->ring->mask)
			endpoint_post_recv(rig->endpoint, ++rig->last_posted, sges, count);
	}
}

static bool poll_one(struct client_cq *cq, struct abi_cqe *completion)
{
	struct abi_cqe *next = &cq->ring.shared->slots[cq->polled & cq->ring.mask];

	/* A program that receives into memory that it has unmapped would crash by itself. */
	if (next->deliver_to < RIG_REGION_LEN)
		next->deliver_to = 0;
	return client_cq_poll(cq, completion);
}

static void poll_queue(struct rig *rig, struct client_cq *cq, uint64_t *last)
{
	struct abi_cqe completion;

	while (poll_one(cq, &completion)) {
		if (!rig->scribbled)
			assert_in_range(completion.wr_id, *last + 1, rig->last_posted);
		*last = completion.wr_id;
		rig->delivered |= completion.status == IBV_WC_SUCCESS;
	}
}

void rig_poll(struct rig *rig, struct input *input)
{
	poll_queue(rig, &rig->endpoint->sends, &rig->last_sent);
	poll_queue(rig, &rig->endpoint->receives, &rig->last_received);
	rig->endpoint->receives.ring.shared->armed = take_below(input, 2 * ABI_ARM_ANY);
}
