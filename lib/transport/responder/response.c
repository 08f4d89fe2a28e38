/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/response.h"

#include <errno.h>

#include "transport/core/frame.h"
#include "transport/qp/error.h"
#include "transport/qp/failure.h"
#include "transport/qp/xrc.h"
#include "wire/aeth.h"

static void mark_unsent(struct response_queue *responses, const struct responder_resource *resource,
			bool unsent)
{
	const size_t slot = resource - responses->slots;
	uint64_t *word = &responses->unsent[slot / 64];

	*word = (*word & ~(1ULL << slot % 64)) | (uint64_t)unsent << slot % 64;
}

bool response_has_resource(const struct response_queue *responses)
{
	return responses->count < LIMIT_RD_ATOMIC ||
	       responses->slots[responses->count % LIMIT_RD_ATOMIC].sent_once;
}

void response_add(struct qp *qp, const struct packet *request, uint64_t original)
{
	struct response_queue *responses = &qp->responder.responses;
	const struct headers *headers = &request->headers;
	const bool read = request->traits & IS_READ;
	struct responder_resource *resource;

	if (!responses->slots)
		responses->slots = slab_alloc(&qp->transport->resource_slab);
	resource = &responses->slots[responses->count % LIMIT_RD_ATOMIC];
	*resource = (struct responder_resource){
		.current = {headers->va, read ? headers->length : 0, headers->psn},
		.original = original,
		.rkey = headers->rkey,
		.srqn = headers->srqn,
		.first_psn = headers->psn,
		.packets = read ? qp_packet_count(qp, headers->length) : 1,
		.msn = qp->responder.msn,
		.request_opcode = headers->opcode,
	};
	mark_unsent(responses, resource, true);
	/* Once every slot is in use, only the place in the ring matters. */
	if (++responses->count == 2 * LIMIT_RD_ATOMIC)
		responses->count = LIMIT_RD_ATOMIC;
}

static struct responder_resource *find(struct response_queue *responses, uint32_t psn)
{
	/* Newest first: an old slot's PSNs may have come round again. */
	for (uint32_t age = 1; age <= RTE_MIN(responses->count, (uint32_t)LIMIT_RD_ATOMIC); age++) {
		struct responder_resource *resource =
			&responses->slots[(responses->count - age) % LIMIT_RD_ATOMIC];

		if (psn_distance(resource->first_psn, psn) < resource->packets)
			return resource;
	}
	return NULL;
}

/*
 * A READ is executed again, as the duplicate describes it. A requester that goes back N asks for
 * all the rest. One that asks for a gap still wants what we were sending.
 */
static void repeat_read(const struct qp *qp, struct responder_resource *resource,
			const struct headers *headers)
{
	const uint32_t end = psn_add(headers->psn, qp_packet_count(qp, headers->length));
	const struct read_cursor *current = &resource->current;

	if (end == psn_add(resource->first_psn, resource->packets)) {
		resource->interrupted.left = 0;
	} else if (current->left && !resource->interrupted.left &&
		   psn_before(end, psn_add(current->psn, qp_packet_count(qp, current->left)))) {
		if (!psn_before(headers->psn, current->psn))
			return;
		resource->interrupted = *current;
	}
	resource->current = (struct read_cursor){headers->va, headers->length, headers->psn};
	resource->rkey = headers->rkey;
	resource->srqn = headers->srqn;
	resource->started = false;
}

bool response_repeat(struct qp *qp, const struct packet *request)
{
	struct response_queue *responses = &qp->responder.responses;
	const struct headers *headers = &request->headers;
	struct responder_resource *resource = find(responses, headers->psn);

	if (!resource || resource->request_opcode != headers->opcode)
		return false;
	if (request->traits & IS_READ) {
		if (qp_packet_count(qp, headers->length) >
		    resource->packets - psn_distance(resource->first_psn, headers->psn))
			return false;
		resource->repeated = true;
		repeat_read(qp, resource, headers);
	}
	mark_unsent(responses, resource, true);
	return true;
}

/* Sends an ACK, an RNR NAK or another NAK, as the syndrome says. */
static bool send_ack(struct qp *qp, uint32_t psn, uint8_t syndrome, bool acks_probe)
{
	struct headers headers = qp_response_headers(qp, OP_ACK, psn, qp->responder.msn, syndrome);

	headers.becn = acks_probe;
	if (!frame_send_copy(qp->transport, &qp->path, &headers, NULL, 0))
		return false;
	if (aeth_kind(syndrome) == AETH_RNR)
		transport_count(qp->transport, COUNTER_tx_rnr_naks);
	else if (syndrome == AETH_NAK_SEQUENCE)
		transport_count(qp->transport, COUNTER_tx_sequence_naks);
	else if (aeth_kind(syndrome) == AETH_NAK)
		transport_count(qp->transport, COUNTER_tx_error_naks);
	return true;
}

static void finish(struct response_queue *responses, struct responder_resource *resource)
{
	if (resource->interrupted.left) {
		resource->current = resource->interrupted;
		resource->interrupted.left = 0;
		resource->started = false;
		return;
	}
	resource->current.left = 0;
	resource->sent_once = true;
	mark_unsent(responses, resource, false);
}

/* The result of an atomic, or the empty response to an atomic write, a FLUSH or an empty READ. */
static uint32_t send_single(struct qp *qp, struct responder_resource *resource)
{
	const bool atomic = opcode_traits(resource->request_opcode) & IS_ATOMIC;
	struct headers headers =
		qp_response_headers(qp, atomic ? OP_ATOMIC_ACK : OP_READ_RESPONSE_ONLY,
				    resource->current.psn, resource->msn, AETH_ACK_NO_CREDITS);

	headers.operand = resource->original;
	if (!frame_send_copy(qp->transport, &qp->path, &headers, NULL, 0))
		return 0;
	finish(&qp->responder.responses, resource);
	return 1;
}

static uint8_t read_opcode(const struct qp *qp, const struct responder_resource *resource)
{
	if (resource->current.left <= qp->mtu)
		return resource->started ? OP_READ_RESPONSE_LAST : OP_READ_RESPONSE_ONLY;
	return resource->started ? OP_READ_RESPONSE_MIDDLE : OP_READ_RESPONSE_FIRST;
}

static struct headers read_headers(const struct qp *qp, const struct responder_resource *resource)
{
	return qp_response_headers(qp, read_opcode(qp, resource), resource->current.psn,
				   resource->msn, AETH_ACK_NO_CREDITS);
}

static void advance_read(struct responder_resource *resource, uint32_t len)
{
	resource->started = true;
	resource->current.psn = psn_add(resource->current.psn, 1);
	resource->current.va += len;
	resource->current.left -= len;
}

/* The program may be writing to mapped memory, so what is summed must be a copy. */
static bool send_source(struct qp *qp, struct responder_resource *resource, struct rte_mbuf *source,
			uint32_t *sent)
{
	const bool must_copy = source_is_live(source) && !qp->transport->icrc_wanted_flag;

	for (uint32_t at = 0; at < source->data_len; at += qp->mtu, ++*sent) {
		const uint32_t len = RTE_MIN(resource->current.left, qp->mtu);
		const struct headers headers = read_headers(qp, resource);

		if (!frame_send_source(qp->transport, &qp->path, &headers, source, at, len,
				       must_copy))
			return false;
		advance_read(resource, len);
	}
	return true;
}

static uint32_t send_batched(struct qp *qp, struct responder_resource *resource,
			     struct mr_range range, uint32_t budget)
{
	uint32_t sent = 0;

	for (; sent < budget && resource->current.left; sent++, range.offset += qp->mtu) {
		const uint32_t len = RTE_MIN(resource->current.left, qp->mtu);
		const struct headers headers = read_headers(qp, resource);

		if (!frame_send_indirect(qp->transport, &qp->path, &headers, &range, len))
			break;
		advance_read(resource, len);
	}
	if (!resource->current.left)
		finish(&qp->responder.responses, resource);
	return sent;
}

/* The requester ignores the NAK for a stale duplicate, so the QP does not fail then. */
static uint32_t refuse_read(struct qp *qp, struct responder_resource *resource,
			    const struct sgl *sgl, bool may_be_stale)
{
	if (!send_ack(qp, resource->current.psn, AETH_NAK_REMOTE_ACCESS, false))
		return 0;
	transport_count(qp->transport, COUNTER_rx_access_denied);
	if (may_be_stale) {
		finish(&qp->responder.responses, resource);
	} else {
		failure_of_response(qp, sgl);
		event_post(&qp->events, IBV_EVENT_QP_ACCESS_ERR);
		qp_fail(qp);
	}
	return 1;
}

/*
 * A response that can't be read in its batch is lost. So a duplicate is read at once, and gets the
 * NAK. But one whose region is gone may be stale, if the whole response has been sent before.
 */
static uint32_t send_read(struct qp *qp, struct responder_resource *resource, uint32_t budget)
{
	const struct ibv_sge sge = {resource->current.va, resource->current.left, resource->rkey};
	const struct key_scope scope = qp->xrcd ? xrc_scope(qp, resource->srqn) : qp->scope;
	const struct sgl sgl = {&scope, &sge, 1, IBV_ACCESS_REMOTE_READ};
	const uint32_t len = RTE_MIN(resource->current.left, budget * qp->mtu);
	struct rte_mbuf *sources[SOURCE_BURST];
	struct mr_range range;
	const bool is_indirect = sgl_resolve_indirect(&sgl, 0, len, &range);
	uint32_t sent = 0;
	bool flowing = true;
	int count;

	if (is_indirect && !resource->repeated)
		return send_batched(qp, resource, range, budget);
	count = source_get(&qp->transport->pools->sources, &sgl, 0, len, sources);
	if (unlikely(count == -EFAULT))
		return refuse_read(qp, resource, &sgl, resource->sent_once && !is_indirect);
	if (unlikely(count < 0))
		transport_count_wait(qp->transport, count);
	for (int i = 0; i < count; i++) {
		flowing = flowing && send_source(qp, resource, sources[i], &sent);
		rte_pktmbuf_free_seg(sources[i]);
	}
	/* A peer that reads a flag and then the data that it announces must not get older data. */
	atomic_thread_fence(memory_order_acquire);
	if (!resource->current.left)
		finish(&qp->responder.responses, resource);
	return sent;
}

static struct responder_resource *oldest_unsent(struct response_queue *responses)
{
	uint32_t slot = responses->count % LIMIT_RD_ATOMIC;
	uint64_t bits;

	while (!(bits = responses->unsent[slot / 64] >> slot % 64))
		slot = RTE_ALIGN_CEIL(slot + 1, 64) % LIMIT_RD_ATOMIC;
	return &responses->slots[slot + rte_bsf64(bits)];
}

/* An ACK carries the last PSN that was executed, and a NAK the one that is expected. */
uint32_t response_send_ack(struct qp *qp)
{
	struct response_queue *responses = &qp->responder.responses;
	const uint32_t expected = qp->responder.expected_psn;
	const bool positive = aeth_kind(responses->syndrome) == AETH_ACK;

	if (!send_ack(qp, positive ? psn_previous(expected) : expected, responses->syndrome,
		      responses->probed))
		return 0;
	responses->ack_due = false;
	responses->probed = false;
	responses->overdue = false;
	qp->responder.ack_delay.unasked_until = 0;
	ack_delay_cancel(&qp->responder.ack_delay);
	if (responses->fatal)
		qp_fail(qp);
	return 1;
}

uint32_t response_send(struct qp *qp, uint32_t budget)
{
	struct response_queue *responses = &qp->responder.responses;
	uint32_t total = 0;

	while (total < budget && response_pending(responses)) {
		struct responder_resource *resource = oldest_unsent(responses);
		const uint32_t sent = resource->current.left
					      ? send_read(qp, resource, budget - total)
					      : send_single(qp, resource);

		if (!sent)
			break;
		total += sent;
	}
	return total;
}
