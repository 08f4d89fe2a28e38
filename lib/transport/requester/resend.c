/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/requester/resend.h"

#include "transport/core/frame.h"
#include "transport/requester/retry.h"
#include "transport/requester/scoreboard.h"

/* With more gaps than this in a READ, one request asks for them all, not one each round trip. */
#define READ_GAPS_MAX 8
#define READ_GAPS_MAX_PACED 2

/* Always a copy: the first transmission may have failed its ICRC because the source changed. */
static enum step resend(struct qp *qp, const struct replay_entry *entry,
			const struct headers *headers)
{
	const uint32_t len = payload_len(entry);
	struct send_wqe wqe;
	uint8_t refetched[ROCE_MTU_MAX];
	const uint8_t *payload = refetched;
	int error = 0;

	if (send_wqe_fetch(qp, entry->wqe_index, &wqe) != IBV_WC_SUCCESS ||
	    !payload_is_valid(&wqe) || (uint64_t)entry->offset + len > wqe.length)
		return refuse(qp, entry->wqe_index, IBV_WC_LOC_PROT_ERR);

	/* A valid key with a revoked source has been registered again, for other memory. */
	if (entry->source && !source_is_revoked(entry->source))
		payload = rte_pktmbuf_mtod_offset(entry->source, uint8_t *, entry->source_offset);
	else if (wqe.inline_data)
		payload = wqe.inline_data + entry->offset;
	else
		error = sgl_read(&wqe.sgl, entry->offset, refetched, len);
	if (error)
		return source_failed(qp, entry->wqe_index, error);

	if (!frame_send_copy(qp->transport, &qp->path, headers, payload, len))
		return STEP_STARVED;
	transport_count(qp->transport, COUNTER_retransmits);
	qp->retransmits++;
	return STEP_DONE;
}

/* Sends the packet at `index` again, or one READ request for `count` responses from there. */
static enum step resend_run(struct qp *qp, uint32_t index, uint32_t count, bool probe)
{
	const struct replay *replay = &qp->requester.replay;
	const struct replay_entry *entry = replay_at(replay, index);
	struct headers headers = entry->headers;
	enum step step;

	/* The probe that asks for SACKs may have been lost, so each go-back-N asks again. */
	headers.becn = probe || (!qp->requester.retry.peer_sacks &&
				 index == qp->requester.scoreboard.executed);
	headers.ack_request |= probe || entry->awaits_response || index == replay->head ||
			       qp->requester.scoreboard.lost == 1 || qp->congestion.rate ||
			       peer_grant_ends(&qp->share, entry->len);
	if (opcode_operation(headers.opcode) == OP_READ_REQUEST)
		headers.length = (count - 1) * qp->mtu + replay_at(replay, index + count - 1)->len;
	step = resend(qp, entry, &headers);
	if (step != STEP_DONE)
		return step;
	for (uint32_t i = 0; i < count; i++)
		scoreboard_resent(qp, replay_at(replay, index + i));
	retry_packet_sent(qp);
	return STEP_DONE;
}

/* Until the responder is known to have a READ request, a part of it would pass for a new one. */
static bool must_repeat_whole(const struct qp *qp, uint32_t index, const struct replay_entry *entry)
{
	return !index_before(index - entry->before, qp->requester.scoreboard.executed);
}

/*
 * Soft-RoCE forgets the part of a READ request that lies before a repeat, and would ignore a later
 * request for it. So only the first gap in a request may be asked for.
 */
static bool follows_gap(const struct replay *replay, uint32_t index)
{
	const uint32_t before = RTE_MIN(replay_at(replay, index)->before, index - replay->head);

	for (uint32_t back = 1; back <= before; back++) {
		if (replay_at(replay, index - back)->state != REPLAY_RECEIVED)
			return true;
	}
	return false;
}

/* How many PSNs from the lost one at `index` to ask for in one request. */
static uint32_t gap_length(const struct qp *qp, uint32_t index)
{
	const struct replay *replay = &qp->requester.replay;
	const uint32_t gaps_max = qp->share.peer->paced_until ? READ_GAPS_MAX_PACED : READ_GAPS_MAX;
	const uint32_t after = replay_at(replay, index)->after;
	uint32_t first_end = 1, last_end = 1, gaps = 1;

	for (uint32_t i = 1; i <= after; i++) {
		if (replay_at(replay, index + i)->state != REPLAY_LOST)
			continue;
		gaps += i != last_end;
		last_end = i + 1;
		if (gaps == 1)
			first_end = last_end;
	}
	return gaps > gaps_max ? last_end : first_end;
}

enum step resend_probe(struct qp *qp, uint32_t *budget)
{
	const struct replay *replay = &qp->requester.replay;
	uint32_t index = qp->requester.retry.probe_index;
	const struct replay_entry *entry = replay_at(replay, index);
	uint32_t count = 1;
	enum step step;

	if (must_repeat_whole(qp, index, entry)) {
		index -= entry->before;
		count += entry->before + entry->after;
	} else if (follows_gap(replay, index)) {
		qp->requester.retry.probe_due = false;
		return STEP_DONE;
	}
	step = resend_run(qp, index, count, true);
	if (step == STEP_DONE) {
		retry_probe_sent(qp, index + count);
		--*budget;
	}
	return step;
}

bool resend_find_lost(struct requester *requester)
{
	const struct replay *replay = &requester->replay;
	struct scoreboard *scoreboard = &requester->scoreboard;

	if (index_before(scoreboard->cursor, replay->head))
		scoreboard->cursor = replay->head;
	for (; scoreboard->cursor != replay->tail; scoreboard->cursor++) {
		const struct replay_entry *entry = replay_at(replay, scoreboard->cursor);

		if (entry->state != REPLAY_LOST)
			continue;
		if (!follows_gap(replay, scoreboard->cursor))
			return true;
		scoreboard->cursor += entry->after;
	}
	return false;
}

/* The oldest packet ignores the window, since the timers and all completions wait for it. */
enum step resend_next(struct qp *qp, uint32_t *budget)
{
	const struct replay *replay = &qp->requester.replay;
	const uint32_t index = qp->requester.scoreboard.cursor;
	const struct replay_entry *entry = replay_at(replay, index);
	const bool whole = must_repeat_whole(qp, index, entry);
	const uint32_t wanted = whole ? entry->after + 1U : gap_length(qp, index);
	const uint32_t allowed = peer_allowance(&qp->share, wanted, wanted * entry->len, false);
	enum step step;

	if (!allowed && index != replay->head)
		return STEP_HELD;
	step = resend_run(qp, index, whole ? wanted : RTE_MAX(allowed, 1U), false);
	*budget -= step == STEP_DONE;
	return step;
}
