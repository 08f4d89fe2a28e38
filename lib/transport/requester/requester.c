/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * WQEs complete in order, errors included. So a faulty WQE, or one that needs no packet, waits
 * until it is the oldest: it is fetched again after each acknowledgement.
 */
#include "transport/requester/requester.h"

#include "mem/window.h"
#include "transport/core/frame.h"
#include "transport/qp/completion.h"
#include "transport/requester/datagram.h"
#include "transport/requester/resend.h"
#include "transport/requester/retry.h"

/* Packets beyond this many hold no source mbuf, so that one QP can't exhaust the pool. */
#define SOURCES_HELD_MAX 256

static bool is_signalled(const struct qp *qp, const struct send_wqe *wqe)
{
	return qp->signal_all || (wqe->head.flags & IBV_SEND_SIGNALED);
}

static enum step complete_at_once(struct qp *qp, const struct send_wqe *wqe)
{
	qp->sq.next++;
	send_complete(qp, wqe->head.wr_id, wqe->head.opcode, wqe->length, is_signalled(qp, wqe));
	return STEP_DONE;
}

static uint8_t next_opcode(const struct qp *qp, const struct wqe_kind *kind, bool last)
{
	if (qp->requester.offset == 0 || kind->scatters)
		return qp->service | (last || kind->scatters ? kind->only : kind->first);
	return qp->service | (last ? kind->last : kind->middle);
}

/*
 * Only our own responder acknowledges a message that does not ask. The payload must be a copy,
 * since the program may deregister its buffer once it has a reply. After a loss, probes come too
 * soon for that, and a bind or an invalidation would have to wait for the ACK. Such messages must
 * not fill the window either.
 */
static bool could_go_unasked(const struct qp *qp, const struct send_wqe *wqe)
{
	return wqe->inline_data && !is_signalled(qp, wqe) && !qp->requester.retry.lossy &&
	       !qp->requester.has_local_ops && qp->share.in_flight + wqe->length < CWND_MIN / 2;
}

static bool asks_for_ack(const struct qp *qp, const struct send_wqe *wqe, uint32_t len, bool last)
{
	/* At a low rate, the wait for the end of a grant would look like loss. */
	if (peer_grant_ends(&qp->share, len) || qp->congestion.rate ||
	    replay_room(&qp->requester.replay) == 1)
		return true;
	return last && !(qp->requester.retry.peer_sacks && could_go_unasked(qp, wqe));
}

/* Once on a QP that would gain by it, a request is marked as a probe to see who the peer is. */
static void probe_peer(struct qp *qp, const struct send_wqe *wqe, struct headers *headers)
{
	struct retry *retry = &qp->requester.retry;

	if (retry->unsignalled < WAIT_DIALOGUE_REPLIES && could_go_unasked(qp, wqe) &&
	    headers->ack_request)
		headers->becn = ++retry->unsignalled == WAIT_DIALOGUE_REPLIES;
}

/* The headers of the WQE's next packet, which carries `len` of its bytes. */
static __rte_always_inline void describe_headers(struct headers *headers, const struct qp *qp,
						 const struct send_wqe *wqe, uint32_t len)
{
	const struct abi_send_wqe *head = &wqe->head;
	const bool last = qp->requester.offset + len == wqe->length;

	qp_headers_init(headers, qp, next_opcode(qp, wqe_kind(head->opcode), last),
			qp->requester.next_psn);
	headers->ack_request = qp->reliable && asks_for_ack(qp, wqe, len, last);
	headers->solicited = last && (head->flags & IBV_SEND_SOLICITED) &&
			     (opcode_traits(headers->opcode) & (IS_SEND | HAS_IMMEDIATE));
	headers->immediate = head->immediate;
	headers->srqn = head->srqn;
	headers->va = head->remote.va;
	headers->rkey = head->remote.rkey;
	headers->length = wqe->length;
}

/* Field by field: an initialiser would clear the entry with a slow string instruction. */
static __rte_always_inline void describe(struct replay_entry *entry, const struct qp *qp,
					 const struct send_wqe *wqe, uint32_t len)
{
	describe_headers(&entry->headers, qp, wqe, len);
	entry->source = NULL;
	entry->wr_id = wqe->head.wr_id;
	entry->sent_at = qp->transport->now;
	entry->wqe_index = wqe->index;
	entry->offset = qp->requester.offset;
	entry->len = (uint16_t)len;
	entry->source_offset = 0;
	entry->before = 0;
	entry->after = 0;
	entry->wr_opcode = wqe->head.opcode;
	entry->state = REPLAY_IN_FLIGHT;
	entry->signalled = is_signalled(qp, wqe);
	entry->ends_message = qp->requester.offset + len == wqe->length;
	entry->awaits_response = opcode_traits(entry->headers.opcode) & AWAITS_RESPONSE;
	entry->resent = false;
}

static void record(struct qp *qp, const struct replay_entry *sent)
{
	struct requester *requester = &qp->requester;
	struct replay_entry *entry = replay_push(&requester->replay, qp->transport->replay_slabs);

	*entry = *sent;
	entry->delivered = qp->share.peer->cwnd.delivered;
	if (replay_count(&requester->replay) > SOURCES_HELD_MAX)
		entry->source = NULL;
	else if (sent->source)
		rte_mbuf_refcnt_update(sent->source, 1);
	requester->rd_atomic_outstanding += sent->awaits_response && !sent->before;
	requester->credits_used += sent->offset == 0 && wqe_consumes_recv(sent->wr_opcode);
	peer_charge(&qp->share, packet_charge(sent->len));
	retry_packet_sent(qp);
}

/* Advances the PSN and the send queue past a packet that has been sent. */
static void advance(struct qp *qp, const struct send_wqe *wqe, const struct replay_entry *sent)
{
	struct requester *requester = &qp->requester;

	if (qp->reliable)
		record(qp, sent);
	requester->next_psn = psn_add(requester->next_psn, 1);
	requester->offset += sent->len;
	if (requester->offset < wqe->length)
		return;
	requester->offset = 0;
	if (qp->reliable)
		qp->sq.next++;
	else
		complete_at_once(qp, wqe);
}

/* What only an atomic or a FLUSH has. The length of a FLUSH is that of the peer's range. */
static void describe_operands(struct headers *headers, const struct abi_send_wqe *head)
{
	if (head->opcode == ABI_WR_FLUSH) {
		headers->length = head->flush.length;
		headers->immediate = (head->flush.placement & FETH_PLACEMENT_MASK) |
				     (head->flush.selectivity & FETH_SELECTIVITY_MASK)
					     << FETH_SELECTIVITY_SHIFT;
	} else if (head->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		headers->operand = head->remote.swap;
		headers->compare = head->remote.compare_add;
	} else {
		headers->operand = head->remote.compare_add;
	}
}

/* One packet of an inline or empty message, an atomic or a FLUSH. */
static enum step send_unsourced(struct qp *qp, const struct send_wqe *wqe, uint32_t *budget)
{
	const uint32_t offset = qp->requester.offset;
	const uint32_t left = wqe->length - offset;
	struct replay_entry sent;

	describe(&sent, qp, wqe, wqe->inline_data ? RTE_MIN(left, qp->mtu) : left);
	if (unlikely(sent.awaits_response))
		describe_operands(&sent.headers, &wqe->head);
	probe_peer(qp, wqe, &sent.headers);
	if (!frame_send_copy(qp->transport, &qp->path, &sent.headers,
			     wqe->inline_data ? wqe->inline_data + offset : NULL,
			     payload_len(&sent)))
		return STEP_STARVED;
	advance(qp, wqe, &sent);
	--*budget;
	return STEP_DONE;
}

/* Asks for the next `count` responses of a READ. */
static enum step send_read(struct qp *qp, const struct send_wqe *wqe, uint32_t count,
			   uint32_t *budget)
{
	const uint32_t offset = qp->requester.offset;
	const uint32_t timed = peer_timed_response(&qp->share, count);
	struct replay_entry sent;

	describe(&sent, qp, wqe, 0);
	sent.headers.ack_request = true;
	sent.headers.va += offset;
	sent.headers.length = RTE_MIN(wqe->length - offset, count * qp->mtu);
	if (!frame_send_copy(qp->transport, &qp->path, &sent.headers, NULL, 0))
		return STEP_STARVED;

	for (; sent.before < count; sent.before++) {
		sent.after = (uint16_t)(count - 1 - sent.before);
		sent.len = (uint16_t)RTE_MIN(wqe->length - sent.offset, qp->mtu);
		sent.ends_message = sent.offset + sent.len == wqe->length;
		sent.headers.ack_request = sent.before == timed;
		advance(qp, wqe, &sent);
		sent.headers.psn = qp->requester.next_psn;
		sent.headers.va += sent.len;
		sent.offset += sent.len;
	}
	--*budget;
	return STEP_DONE;
}

static enum step send_source(struct qp *qp, const struct send_wqe *wqe, struct rte_mbuf *source,
			     uint32_t *budget)
{
	/* UC hands the buffer back before the port has sent it. */
	const bool must_copy = !qp->reliable && source_is_live(source);

	for (uint32_t at = 0; at < source->data_len; at += qp->mtu) {
		struct replay_entry sent;

		describe(&sent, qp, wqe, RTE_MIN(source->data_len - at, qp->mtu));
		sent.source = source;
		sent.source_offset = (uint16_t)at;
		if (!frame_send_source(qp->transport, &qp->path, &sent.headers, source, at,
				       sent.len, must_copy))
			return STEP_STARVED;
		advance(qp, wqe, &sent);
		--*budget;
	}
	return STEP_DONE;
}

/* These packets hold no source mbuf, and are read through the WQE again if they are lost. */
static enum step send_batched(struct qp *qp, const struct send_wqe *wqe, struct mr_range range,
			      uint32_t len, uint32_t *budget)
{
	for (uint32_t at = 0; at < len; at += qp->mtu, range.offset += qp->mtu) {
		struct replay_entry sent;

		describe(&sent, qp, wqe, RTE_MIN(len - at, qp->mtu));
		if (!frame_send_indirect(qp->transport, &qp->path, &sent.headers, &range, sent.len))
			return STEP_STARVED;
		advance(qp, wqe, &sent);
		--*budget;
	}
	return STEP_DONE;
}

static enum step send_sourced(struct qp *qp, const struct send_wqe *wqe, uint32_t len,
			      uint32_t *budget)
{
	const uint32_t offset = qp->requester.offset;
	struct rte_mbuf *sources[SOURCE_BURST];
	const int count =
		source_get(&qp->transport->pools->sources, &wqe->sgl, offset, len, sources);
	enum step step = STEP_DONE;

	if (unlikely(count < 0))
		return source_failed(qp, wqe->index, count);
	for (int i = 0; i < count; i++) {
		if (step == STEP_DONE)
			step = send_source(qp, wqe, sources[i], budget);
		rte_pktmbuf_free_seg(sources[i]);
	}
	return step;
}

static enum step send_payload(struct qp *qp, const struct send_wqe *wqe, uint32_t packets,
			      uint32_t *budget)
{
	const uint32_t offset = qp->requester.offset;
	const uint32_t len = RTE_MIN(wqe->length - offset, packets * qp->mtu);
	struct mr_range range;

	/* UC completes at once, and so must have read its payload. */
	if (qp->type != IBV_QPT_UC && sgl_resolve_indirect(&wqe->sgl, offset, len, &range))
		return send_batched(qp, wqe, range, len, budget);
	return send_sourced(qp, wqe, len, budget);
}

static enum step send_datagram(struct qp *qp, const struct send_wqe *wqe, uint32_t *budget)
{
	enum ibv_wc_status status;

	if (*budget < DATAGRAM_FRAMES_MAX || !datagram_send(qp, wqe, &status))
		return STEP_STARVED;
	if (status != IBV_WC_SUCCESS)
		return refuse(qp, wqe->index, status);
	*budget -= DATAGRAM_FRAMES_MAX;
	return complete_at_once(qp, wqe);
}

static enum step run_local(struct qp *qp, const struct send_wqe *wqe, uint32_t *budget)
{
	const struct abi_send_wqe *head = &wqe->head;

	qp->requester.has_local_ops = true;
	if (wqe->index != qp->sq.completed)
		return STEP_WAIT;
	if (head->opcode == IBV_WR_BIND_MW ? !window_bind(&qp->scope, head)
					   : !window_invalidate(&qp->scope, head->immediate))
		return refuse(qp, wqe->index, IBV_WC_MW_BIND_ERR);
	--*budget;
	return complete_at_once(qp, wqe);
}

/* As on hardware, a limit of 0 still allows one. */
static uint32_t rd_atomic_max(const struct qp *qp)
{
	return RTE_MAX(qp->attr.max_rd_atomic, 1);
}

static bool may_send(const struct qp *qp, const struct send_wqe *wqe)
{
	const struct requester *requester = &qp->requester;
	const uint8_t opcode = wqe_kind(wqe->head.opcode)->only;

	if ((opcode_traits(opcode) & AWAITS_RESPONSE) &&
	    requester->rd_atomic_outstanding >= rd_atomic_max(qp))
		return false;
	if (requester->offset)
		return true;
	if ((wqe->head.flags & IBV_SEND_FENCE) && requester->rd_atomic_outstanding)
		return false;
	/* With no credit, one message may still go: its ACK or RNR NAK is how we learn of more. */
	return !requester->has_credits ||
	       requester->credits_used < RTE_MAX(requester->credits, 1U) ||
	       !wqe_consumes_recv(wqe->head.opcode);
}

/* Without a window, the smallest table is what limits the packets in flight. */
static uint32_t make_room(struct qp *qp, uint32_t wanted)
{
	struct replay *replay = &qp->requester.replay;

	if (unlikely(replay_room(replay) <= wanted) && qp->share.peer->has_window)
		replay_grow(replay, qp->transport->replay_slabs, wanted + 1);
	return RTE_MIN(replay_room(replay), wanted);
}

/* A long READ is split into requests that fit the window and the replay table. */
static enum step continue_read(struct qp *qp, const struct send_wqe *wqe, uint32_t *budget)
{
	const uint32_t left = wqe->length - qp->requester.offset;
	const uint32_t allowed = peer_read_allowance(&qp->share, qp_packet_count(qp, left), left,
						     rd_atomic_max(qp), qp->requester.retry.lossy);
	const uint32_t count = make_room(qp, allowed);

	if (!allowed)
		return STEP_HELD;
	if (count < RTE_MIN(allowed, REPLAY_ENTRIES_MIN / 2))
		return STEP_WAIT;
	return send_read(qp, wqe, count, budget);
}

static enum step continue_message(struct qp *qp, const struct send_wqe *wqe, uint32_t *budget)
{
	const uint32_t left = wqe->length - qp->requester.offset;
	uint32_t packets = *budget;

	if (qp->reliable) {
		const uint32_t allowed = peer_allowance(&qp->share, qp_packet_count(qp, left), left,
							!qp->requester.offset);

		if (!allowed)
			return STEP_HELD;
		packets = make_room(qp, RTE_MIN(allowed, packets));
		if (!packets)
			return STEP_WAIT;
	}
	if (wqe->inline_data || !left || wqe_kind(wqe->head.opcode)->scatters)
		return send_unsourced(qp, wqe, budget);
	return send_payload(qp, wqe, packets, budget);
}

/* Fetches the WQE at `sq.next`, and sends as much of it as the budget and the window allow. */
static enum step send_next(struct qp *qp, uint32_t *budget)
{
	const uint32_t offset = qp->requester.offset;
	struct send_wqe wqe;
	enum ibv_wc_status status;

	if ((qp->state == IBV_QPS_SQD && offset == 0) ||
	    !send_queue_has_next(&qp->sq, qp->transport))
		return STEP_WAIT;

	status = send_wqe_fetch(qp, qp->sq.next, &wqe);
	if (unlikely(status != IBV_WC_SUCCESS))
		return refuse(qp, wqe.index, status);
	if (offset == 0 && !payload_is_valid(&wqe))
		return refuse(qp, wqe.index, IBV_WC_LOC_PROT_ERR);
	/* The client has rewritten a WQE that is partly sent. */
	if (unlikely(offset &&
		     (offset >= wqe.length || wqe.head.opcode != qp->requester.wr_opcode)))
		return refuse(qp, wqe.index, IBV_WC_LOC_QP_OP_ERR);

	if (qp->type == IBV_QPT_UD)
		return send_datagram(qp, &wqe, budget);
	if (wqe_kind(wqe.head.opcode)->local)
		return run_local(qp, &wqe, budget);
	if (!may_send(qp, &wqe))
		return STEP_WAIT;
	qp->requester.wr_opcode = wqe.head.opcode;
	if (wqe.head.opcode == IBV_WR_RDMA_READ)
		return continue_read(qp, &wqe, budget);
	return continue_message(qp, &wqe, budget);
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

/* Returns true if the QP has been granted more of the window meanwhile. */
static bool end_turn(struct qp *qp, enum step step)
{
	replay_release(&qp->requester.replay, qp->transport->replay_slabs);
	/* A QP that waits for DCQCN or for a page fault must not hold on to its grant. */
	if (step == STEP_WAIT || step == STEP_FAULTED ||
	    (unlikely(qp->congestion.rate) && step != STEP_HELD))
		peer_yield(&qp->share);
	else
		peer_update(&qp->share);
	return step == STEP_HELD && qp->share.grant;
}

bool requester_transmit(struct qp *qp, uint32_t budget)
{
	struct requester *requester = &qp->requester;
	enum step step = retry_in_rnr_wait(&requester->retry) ? STEP_WAIT : STEP_DONE;
	bool granted = false;

	qp->share.wake_at = 0;
	if (qp->share.waiting)
		peer_update(&qp->share);
	while (step == STEP_DONE && budget) {
		if (unlikely(requester->retry.probe_due))
			step = resend_probe(qp, &budget);
		else if (unlikely(requester->scoreboard.lost) && resend_find_lost(requester))
			step = resend_next(qp, &budget);
		else
			step = send_next(qp, &budget);
	}
	if (qp->share.peer)
		granted = end_turn(qp, step);
	check_drained(qp);
	return granted || (step != STEP_WAIT && step != STEP_HELD);
}
