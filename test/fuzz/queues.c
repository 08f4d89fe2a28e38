/* SPDX-License-Identifier: BSD-3-Clause */
/* A client that scribbles over its queues' entries and indices, between the transport's calls. */
#include "fuzz/rig.h"

static void scribble_index(struct rig *rig, struct input *input)
{
	struct abi_work_queue *sends = rig->qp->sq.shared,
			      *receives = endpoint_rq(rig->endpoint)->ring->shared;
	struct abi_cq_ring *sent = rig->endpoint->sends.ring.shared;
	struct abi_cq_ring *received = rig->endpoint->receives.ring.shared;
	_Atomic uint32_t *const indices[] = {
		&sends->produced,    &sends->consumed,	  &sends->wants_doorbell,
		&receives->produced, &receives->consumed, &receives->wants_doorbell,
		&sent->consumed,     &sent->armed,	  &received->consumed,
		&received->armed,
	};
	_Atomic uint32_t *index = take_from(input, indices);

	*index = take_mostly(input, *index + take_below(input, 9) - 4);
	rig->scribbled = true;
}

/* An entry that was posted lately, and so may be half carried out. */
static uint8_t *take_slot(struct input *input, struct abi_work_queue *queue, uint32_t mask,
			  uint32_t stride)
{
	const uint32_t age = take_flag(input) ? take_below(input, mask + 1) : 0;

	return queue->slots + (size_t)((queue->produced - 1 - age) & mask) * stride;
}

static void scribble_send(struct rig *rig, struct input *input)
{
	const struct send_queue *queue = &rig->qp->sq;
	uint8_t *slot = take_slot(input, queue->shared, queue->mask, queue->stride);

	scribble(input, slot, abi_send_stride(0, 0));
	rig->scribbled = true;
}

static void scribble_receive(struct rig *rig, struct input *input)
{
	const struct recv_ring *ring = endpoint_rq(rig->endpoint)->ring;

	scribble(input, take_slot(input, ring->shared, ring->mask, ring->stride), ring->stride);
	rig->scribbled = true;
}

/* Puts a whole new request, which is likely to pass the checks, in the place of an earlier one. */
static void replace_send(struct rig *rig, struct input *input)
{
	const struct send_queue *queue = &rig->qp->sq;
	const uint32_t produced = queue->shared->produced;

	queue->shared->produced = queue->completed + take_below(input, 4);
	rig_post_send(rig, input);
	queue->shared->produced = produced;
	rig->scribbled = true;
}

static void ring(struct rig *rig, struct input *input)
{
	qp_doorbell(rig->qp);
	rig->endpoint->ready = true;
	rig_transmit(rig, input);
}

bool fuzz_one(struct input *input)
{
	static rig_step_fn *const steps[] = {
		rig_transmit,	      rig_post_send,
		rig_post_send,	      rig_post_receive,
		rig_receive_requests, rig_receive_responses,
		rig_pass_time,	      rig_poll,
		rig_disturb,	      ring,
		scribble_index,	      scribble_send,
		scribble_receive,     replace_send,
		rig_receive_repair,
	};

	return rig_run(input, steps, COUNT_OF(steps));
}
