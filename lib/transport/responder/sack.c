/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/sack.h"

#include "transport/core/frame.h"
#include "wire/aeth.h"

_Static_assert((REORDER_MAX << SACK_LENGTH_BITS) - 1 <= MSN_MASK,
	       "a SACK can name any buffered PSN");

/* A READ or an atomic is not reported: only its response is of use to the requester. */
void sack_add(struct qp *qp, const struct packet *packet)
{
	struct sack_queue *queue = &qp->responder.reorder.index->sacks;
	const uint32_t psn = packet->headers.psn;

	if (packet->traits & AWAITS_RESPONSE)
		return;
	queue->due = true;
	if (queue->count > RTE_MAX(queue->old, queue->next)) {
		struct psn_run *last = &queue->runs[queue->count - 1];

		if (psn == psn_add(last->psn, last->count) && last->count < SACK_LENGTH_MAX) {
			last->count++;
			return;
		}
	}
	if (queue->count < SACK_QUEUE_RUNS)
		queue->runs[queue->count++] = (struct psn_run){psn, 1};
}

void sack_add_all(struct qp *qp)
{
	const struct reorder_buffer *reorder = &qp->responder.reorder;
	uint32_t left = reorder->count;

	if (left)
		sack_queue_clear(&reorder->index->sacks);
	for (uint32_t psn = reorder->first_psn; left; psn = psn_add(psn, 1)) {
		const struct packet *packet = reorder_find(reorder, psn);

		if (packet) {
			sack_add(qp, packet);
			left--;
		}
	}
}

uint32_t sack_send(struct qp *qp, uint32_t budget)
{
	struct sack_queue *queue = &qp->responder.reorder.index->sacks;
	const uint32_t expected = qp->responder.expected_psn;
	struct headers headers =
		qp_response_headers(qp, OP_ACK, psn_previous(expected), 0, AETH_ACK_NO_CREDITS);
	uint32_t sent = 0;

	headers.becn = true;
	headers.ack_request = true;
	for (; queue->next < queue->count; queue->next++) {
		const struct psn_run *run = &queue->runs[queue->next];

		if (psn_before(run->psn, expected))
			continue;
		headers.msn =
			psn_distance(expected, run->psn) << SACK_LENGTH_BITS | (run->count - 1);
		if (sent == budget || !frame_send_copy(qp->transport, &qp->path, &headers, NULL, 0))
			return sent;
		transport_count(qp->transport, COUNTER_tx_sacks);
		sent++;
	}
	queue->count -= queue->old;
	memmove(queue->runs, queue->runs + queue->old, queue->count * sizeof(queue->runs[0]));
	queue->old = queue->count;
	queue->next = 0;
	queue->due = false;
	return sent;
}
