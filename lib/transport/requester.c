/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Requests complete in order, errors included. So one that is found faulty, or that needs no
 * packet, simply waits until it is the oldest: each acknowledgement brings us back to look again.
 */
#include "transport/requester.h"

#include <errno.h>

#include "mem/window.h"
#include "transport/datagram.h"
#include "transport/frame.h"

/* Within a long message, so that the table drains while it is being sent. */
#define ACK_REQUEST_INTERVAL 32

enum step {
	STEP_DONE,
	STEP_WAIT,    /* for a response, a timer or a doorbell */
	STEP_STARVED, /* of mbufs: try again soon */
	STEP_YIELD,   /* to the port */
};

static enum step refuse(struct qp *qp, uint32_t index, enum ibv_wc_status status)
{
	if (index == qp->sq.completed) {
		lane_count(qp->lane, COUNTER_bad_requests);
		qp_fail_request(qp, status);
	}
	return STEP_WAIT;
}

static enum step source_failed(struct qp *qp, uint32_t index, int error)
{
	if (error == -EFAULT)
		return refuse(qp, index, IBV_WC_LOC_PROT_ERR);
	lane_count(qp->lane, COUNTER_tx_no_mbuf);
	return STEP_STARVED;
}

static bool is_signalled(const struct qp *qp, const struct send_request *request)
{
	return qp->signal_all || (request->head.flags & IBV_SEND_SIGNALED);
}

static enum step complete_at_once(struct qp *qp, const struct send_request *request)
{
	qp->sq.next++;
	send_complete(qp, request->head.wr_id, request->head.opcode, request->length,
		      is_signalled(qp, request));
	return STEP_DONE;
}

static uint32_t payload_len(const struct replay_entry *entry)
{
	return opcode_traits(entry->headers.opcode) & HAS_PAYLOAD ? entry->len : 0;
}

/* Always a copy: the first transmission may have failed its ICRC because the source changed. */
static enum step resend(struct qp *qp, const struct replay_entry *entry, bool ack_request)
{
	const uint32_t len = payload_len(entry);
	struct headers headers = entry->headers;
	struct send_request request;
	uint8_t refetched[ROCE_MTU_MAX];
	const uint8_t *payload = refetched;

	if (send_request_fetch(qp, entry->request, &request) != IBV_WC_SUCCESS ||
	    !sgl_is_valid(&request.sgl) || (uint64_t)entry->offset + len > request.length)
		return refuse(qp, entry->request, IBV_WC_LOC_PROT_ERR);

	/* A valid key with a revoked source has been registered again, for other memory. */
	if (entry->source && !source_is_revoked(entry->source))
		payload = rte_pktmbuf_mtod_offset(entry->source, uint8_t *, entry->source_offset);
	else if (request.inline_data)
		payload = request.inline_data + entry->offset;
	else if (!sgl_read(&request.sgl, entry->offset, refetched, len))
		return refuse(qp, entry->request, IBV_WC_LOC_PROT_ERR);

	headers.ack_request = ack_request;
	if (!frame_send_copy(qp->lane, &qp->path, &headers, payload, len))
		return STEP_STARVED;
	lane_count(qp->lane, COUNTER_retransmits);
	qp->retransmits++;
	return STEP_DONE;
}

/* A question's two packets must follow each other, but may take two turns. */
static enum step send_probe(struct qp *qp, uint32_t *budget)
{
	struct retry *retry = &qp->requester.retry;
	const bool first_of_two = !retry->half_asked && retry_probe_asks(qp);
	const enum step step = resend(qp, replay_oldest(&qp->requester.replay), !first_of_two);

	if (step != STEP_DONE)
		return step;
	retry->half_asked = first_of_two;
	if (!first_of_two)
		retry_probe_sent(qp);
	--*budget;
	if (first_of_two || !retry->repairing)
		return STEP_DONE;
	/* Gaps are repaired one a round trip, so this must not wait behind new data. */
	qp->lane->urgent = true;
	return STEP_YIELD;
}

static enum step resend_next(struct qp *qp, uint32_t *budget)
{
	struct replay *replay = &qp->requester.replay;
	const struct replay_entry *entry = replay_at(replay, replay->cursor);
	const enum step step = resend(qp, entry, entry->headers.ack_request || qp->congestion.rate);

	if (step == STEP_DONE) {
		retry_packet_sent(qp, &entry->headers);
		replay->cursor++;
		--*budget;
	}
	return step;
}

static uint8_t next_opcode(const struct qp *qp, const struct request_kind *kind, bool last)
{
	const uint8_t service = qp->type == IBV_QPT_RC ? SERVICE_RC : SERVICE_UC;

	if (qp->requester.offset == 0)
		return service | (last ? kind->only : kind->first);
	return service | (last ? kind->last : kind->middle);
}

/* The headers of the request's next packet, which takes `len` of its bytes. */
static void describe_headers(struct headers *headers, const struct qp *qp,
			     const struct send_request *request, uint32_t len)
{
	const struct abi_send *head = &request->head;
	const bool last = qp->requester.offset + len == request->length;
	const bool swaps = head->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
	const uint32_t psn = qp->requester.next_psn;

	*headers = qp_headers(qp, next_opcode(qp, request_kind(head->opcode), last), psn);
	/* At a low rate, the wait for every 32nd packet would look like loss. */
	headers->ack_request = qp->type == IBV_QPT_RC && (last || qp->congestion.rate ||
							  (psn + 1) % ACK_REQUEST_INTERVAL == 0);
	headers->solicited = last && (head->flags & IBV_SEND_SOLICITED) &&
			     (opcode_traits(headers->opcode) & (IS_SEND | HAS_IMMEDIATE));
	headers->immediate = head->immediate;
	headers->va = head->remote.va;
	headers->rkey = head->remote.rkey;
	headers->length = request->length;
	headers->operand = swaps ? head->remote.swap : head->remote.compare_add;
	headers->compare = swaps ? head->remote.compare_add : 0;
}

/* Field by field: an initialiser would clear the entry with a slow string instruction. */
static void describe(struct replay_entry *entry, const struct qp *qp,
		     const struct send_request *request, uint32_t len)
{
	describe_headers(&entry->headers, qp, request, len);
	entry->source = NULL;
	entry->wr_id = request->head.wr_id;
	entry->request = request->index;
	entry->offset = qp->requester.offset;
	entry->len = len;
	entry->source_offset = 0;
	entry->wr_opcode = request->head.opcode;
	entry->signalled = is_signalled(qp, request);
}

static void record(struct qp *qp, const struct replay_entry *sent)
{
	struct requester *requester = &qp->requester;

	*replay_push(&requester->replay, &qp->lane->replay_stock) = *sent;
	if (sent->source)
		rte_mbuf_refcnt_update(sent->source, 1);
	requester->replay.cursor++;
	requester->awaited += replay_awaits_response(sent);
	requester->receives_claimed += sent->offset == 0 && request_takes_receive(sent->wr_opcode);
	retry_packet_sent(qp, &sent->headers);
}

/* Moves past a packet that has been sent. Nothing moves for one that could not be. */
static void advance(struct qp *qp, const struct send_request *request,
		    const struct replay_entry *sent)
{
	struct requester *requester = &qp->requester;

	if (qp->type == IBV_QPT_RC)
		record(qp, sent);
	requester->next_psn = psn_add(requester->next_psn, qp_packet_count(qp, sent->len));
	requester->offset += sent->len;
	if (requester->offset < request->length)
		return;
	requester->offset = 0;
	if (qp->type == IBV_QPT_RC)
		qp->sq.next++;
	else
		complete_at_once(qp, request);
}

/* One packet of an inline or empty message, or the request for a READ or an atomic. */
static enum step send_unsourced(struct qp *qp, const struct send_request *request, uint32_t *budget)
{
	const uint32_t offset = qp->requester.offset;
	const uint32_t left = request->length - offset;
	struct replay_entry sent;

	describe(&sent, qp, request, request->inline_data ? RTE_MIN(left, qp->mtu) : left);
	if (!frame_send_copy(qp->lane, &qp->path, &sent.headers,
			     request->inline_data ? request->inline_data + offset : NULL,
			     payload_len(&sent)))
		return STEP_STARVED;
	advance(qp, request, &sent);
	--*budget;
	return STEP_DONE;
}

static enum step send_source(struct qp *qp, const struct send_request *request,
			     struct rte_mbuf *source, uint32_t *budget)
{
	/* UC hands the buffer back before the port has sent it. */
	const bool must_copy = qp->type != IBV_QPT_RC && source_is_live(source);

	for (uint32_t at = 0; at < source->data_len; at += qp->mtu) {
		struct replay_entry sent;

		describe(&sent, qp, request, RTE_MIN(source->data_len - at, qp->mtu));
		sent.source = source;
		sent.source_offset = (uint16_t)at;
		if (!frame_send_source(qp->lane, &qp->path, &sent.headers, source, at, sent.len,
				       must_copy))
			return STEP_STARVED;
		advance(qp, request, &sent);
		--*budget;
	}
	return STEP_DONE;
}

static enum step send_payload(struct qp *qp, const struct send_request *request, uint32_t *budget)
{
	const uint32_t offset = qp->requester.offset;
	const uint32_t packets = RTE_MIN(*budget, replay_room(&qp->requester.replay));
	const uint32_t len = RTE_MIN(request->length - offset, packets * qp->mtu);
	struct rte_mbuf *sources[SOURCE_BURST];
	const int count =
		source_get(&qp->lane->pools->sources, &request->sgl, offset, len, sources);
	enum step step = STEP_DONE;

	if (unlikely(count < 0))
		return source_failed(qp, request->index, count);
	for (int i = 0; i < count; i++) {
		if (step == STEP_DONE)
			step = send_source(qp, request, sources[i], budget);
		rte_pktmbuf_free_seg(sources[i]);
	}
	return step;
}

static enum step send_datagram(struct qp *qp, const struct send_request *request, uint32_t *budget)
{
	enum ibv_wc_status status;

	if (*budget < DATAGRAM_FRAMES_MAX || !datagram_send(qp, request, &status))
		return STEP_STARVED;
	if (status != IBV_WC_SUCCESS)
		return refuse(qp, request->index, status);
	*budget -= DATAGRAM_FRAMES_MAX;
	return complete_at_once(qp, request);
}

static enum step run_local(struct qp *qp, const struct send_request *request, uint32_t *budget)
{
	const struct abi_send *head = &request->head;

	if (request->index != qp->sq.completed)
		return STEP_WAIT;
	if (head->opcode == IBV_WR_BIND_MW ? !window_bind(&qp->scope, head)
					   : !window_invalidate(&qp->scope, head->immediate))
		return refuse(qp, request->index, IBV_WC_MW_BIND_ERR);
	--*budget;
	return complete_at_once(qp, request);
}

static bool may_start(const struct qp *qp, const struct send_request *request)
{
	const struct requester *requester = &qp->requester;
	const uint8_t opcode = request_kind(request->head.opcode)->only;
	/* As on hardware, a limit of 0 still allows one. */
	const uint32_t awaited_max = RTE_MAX(qp->attr.max_rd_atomic, 1);

	if ((request->head.flags & IBV_SEND_FENCE) && requester->awaited)
		return false;
	if ((opcode_traits(opcode) & AWAITS_RESPONSE) && requester->awaited >= awaited_max)
		return false;
	/* With no credit, one message may still go: its ACK or RNR NAK is how we learn of more. */
	if (requester->has_credits &&
	    requester->receives_claimed >= RTE_MAX(requester->credits, 1U) &&
	    request_takes_receive(request->head.opcode))
		return false;
	/* Beyond half the PSN space, the responder could not tell a duplicate from a gap. */
	return !replay_count(&requester->replay) ||
	       psn_distance(replay_oldest(&requester->replay)->headers.psn, requester->next_psn) +
			       qp_packet_count(qp, request->length) <=
		       PSN_WINDOW;
}

static enum step send_next(struct qp *qp, uint32_t *budget)
{
	const uint32_t offset = qp->requester.offset;
	struct send_request request;
	enum ibv_wc_status status;

	if (!replay_room(&qp->requester.replay) || (qp->state == IBV_QPS_SQD && offset == 0) ||
	    !send_queue_has_next(&qp->sq, qp->lane))
		return STEP_WAIT;

	status = send_request_fetch(qp, qp->sq.next, &request);
	if (unlikely(status != IBV_WC_SUCCESS))
		return refuse(qp, request.index, status);
	if (offset == 0 && !sgl_is_valid(&request.sgl))
		return refuse(qp, request.index, IBV_WC_LOC_PROT_ERR);
	/* The client has rewritten a request that we are in the middle of. */
	if (unlikely(offset &&
		     (offset >= request.length || !request_kind(request.head.opcode)->last)))
		return refuse(qp, request.index, IBV_WC_LOC_QP_OP_ERR);

	if (qp->type == IBV_QPT_UD)
		return send_datagram(qp, &request, budget);
	if (request_kind(request.head.opcode)->local)
		return run_local(qp, &request, budget);
	if (offset == 0 && !may_start(qp, &request))
		return STEP_WAIT;
	if (request.inline_data || !request.length || request_kind(request.head.opcode)->gets_data)
		return send_unsourced(qp, &request, budget);
	return send_payload(qp, &request, budget);
}

static void check_drained(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	if (requester->draining && !requester->offset && !replay_count(&requester->replay)) {
		requester->draining = false;
		if (qp->attr.en_sqd_async_notify)
			event_post(&qp->events, IBV_EVENT_SQ_DRAINED);
	}
}

bool requester_transmit(struct qp *qp, uint32_t budget)
{
	const struct requester *requester = &qp->requester;
	enum step step = retry_in_rnr_wait(&requester->retry) ? STEP_WAIT : STEP_DONE;

	while (step == STEP_DONE && budget) {
		if (unlikely(requester->retry.probe_due))
			step = send_probe(qp, &budget);
		else if (unlikely(requester->replay.cursor != requester->replay.tail))
			step = resend_next(qp, &budget);
		else
			step = send_next(qp, &budget);
	}
	check_drained(qp);
	return step != STEP_WAIT;
}
