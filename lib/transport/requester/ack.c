/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/requester/ack.h"

#include "transport/qp/completion.h"
#include "transport/qp/error.h"
#include "transport/qp/send_wqe.h"
#include "transport/requester/retry.h"
#include "transport/requester/scoreboard.h"
#include "wire/aeth.h"

static void retire_oldest(struct qp *qp, const struct replay_entry *entry)
{
	struct requester *requester = &qp->requester;

	requester->rd_atomic_outstanding -= entry->awaits_response && !entry->after;
	if (entry->ends_message) {
		requester->credits_used -= wqe_consumes_recv(entry->wr_opcode);
		send_complete(qp, entry->wr_id, entry->wr_opcode, entry->offset + entry->len,
			      entry->signalled);
	}
	replay_pop(&requester->replay, qp->transport->replay_slabs);
}

/* Karn's rule: a packet that was sent twice can't be timed, and the backoff stays until one can. */
static void measure(struct qp *qp, const struct replay_entry *entry)
{
	if (entry->state == REPLAY_IN_FLIGHT && !entry->resent) {
		cwnd_measure(&qp->share.peer->cwnd, entry->sent_at, entry->delivered,
			     qp->transport->now);
		qp->requester.retry.backoff = 0;
	}
}

/* Marks the SENDs and WRITEs in the range as received. Returns true if any was not yet. */
static bool mark_received(struct qp *qp, uint32_t index, uint32_t end, bool timed)
{
	bool news = false;

	for (; index_before(index, end); index++) {
		struct replay_entry *entry = replay_at(&qp->requester.replay, index);

		if (entry->awaits_response || entry->state == REPLAY_RECEIVED)
			continue;
		timed &= !entry->resent;
		/* The ACK of a message that has not asked for one is late on purpose. */
		if (index + 1 == end && timed &&
		    (entry->headers.ack_request || !entry->ends_message))
			measure(qp, entry);
		scoreboard_received(qp, index, entry);
		news = true;
	}
	return news;
}

/*
 * Any response acknowledges the SENDs and WRITEs before `end`. It says nothing of a READ or an
 * atomic there, except that its response is late or lost. Returns true if it made progress.
 */
static bool acknowledge_up_to(struct qp *qp, uint32_t end, bool timed)
{
	struct scoreboard *scoreboard = &qp->requester.scoreboard;
	const struct replay *replay = &qp->requester.replay;

	if (!index_before(scoreboard->executed, end))
		return false;
	mark_received(qp, scoreboard->executed, end, timed);
	scoreboard->executed = end;
	scoreboard_passed(scoreboard, end, 0);
	while (replay->head != end && !replay_oldest(replay)->awaits_response)
		retire_oldest(qp, replay_oldest(replay));
	return true;
}

static void bad_response(struct qp *qp)
{
	transport_count(qp->transport, COUNTER_rx_bad_response);
	qp_fail_send(qp, IBV_WC_BAD_RESP_ERR);
}

/* Handles an RNR NAK or an error NAK for the oldest outstanding packet. */
static void receive_refusal(struct qp *qp, uint8_t syndrome)
{
	if (aeth_kind(syndrome) == AETH_RNR) {
		transport_count(qp->transport, COUNTER_rx_rnr_naks);
		retry_rnr_seen(qp, aeth_code(syndrome));
		return;
	}

	transport_count(qp->transport, COUNTER_rx_error_naks);
	if (syndrome == AETH_NAK_INVALID_REQUEST)
		qp_fail_send(qp, IBV_WC_REM_INV_REQ_ERR);
	else if (syndrome == AETH_NAK_REMOTE_ACCESS)
		qp_fail_send(qp, IBV_WC_REM_ACCESS_ERR);
	else if (syndrome == AETH_NAK_REMOTE_OPERATION)
		qp_fail_send(qp, IBV_WC_REM_OP_ERR);
	else
		bad_response(qp);
}

/* A re-read may start or end at any PSN, so First, Middle and Last are not checked. */
static bool suits(const struct replay_entry *entry, const struct packet *packet)
{
	const uint32_t asked = opcode_traits(entry->headers.opcode);

	if (asked & IS_ATOMIC)
		return packet->traits & IS_ATOMIC;
	if (asked & (IS_ATOMIC_WRITE | IS_FLUSH))
		return opcode_operation(packet->headers.opcode) == OP_READ_RESPONSE_ONLY &&
		       packet->payload_len == 0;
	return (asked & packet->traits & IS_READ) && packet->payload_len == entry->len;
}

/* Returns as writer_add(). */
static int store(struct qp *qp, const struct replay_entry *entry, const struct packet *packet)
{
	const bool atomic = packet->traits & IS_ATOMIC;
	struct send_wqe wqe;
	int error;

	if (send_wqe_fetch(qp, entry->wqe_index, &wqe) != IBV_WC_SUCCESS)
		return -EFAULT;
	wqe.sgl.rights = IBV_ACCESS_LOCAL_WRITE;
	error = writer_add(&qp->transport->writer, &wqe.sgl, entry->offset,
			   atomic ? (const uint8_t *)&packet->headers.operand : packet->payload,
			   atomic ? entry->len : packet->payload_len,
			   (struct write_owner){&qp->requester.fault, entry->wqe_index});
	if (entry->ends_message)
		writer_end_message(&qp->transport->writer);
	/* The operand lasts only as long as the parsed packet. */
	if (atomic)
		transport_flush_writes(qp->transport);
	return error;
}

void ack_refuse_store(struct qp *qp)
{
	transport_count(qp->transport, COUNTER_bad_requests);
	qp_fail_send(qp, IBV_WC_LOC_PROT_ERR);
}

/* Stores the oldest entry's response, then those that follow it in the reorder buffer. */
static void store_in_order(struct qp *qp, const struct packet *packet)
{
	struct requester *requester = &qp->requester;
	const struct replay *replay = &requester->replay;
	uint32_t psn = packet->headers.psn;

	do {
		const struct replay_entry *entry = replay_oldest(replay);
		const int error = entry->awaits_response ? store(qp, entry, packet) : 0;

		if (unlikely(error == -EAGAIN)) {
			retry_page_fault(qp);
			break;
		}
		if (unlikely(error)) {
			ack_refuse_store(qp);
			return;
		}
		retire_oldest(qp, entry);
		psn = psn_add(psn, 1);
		reorder_prefetch(&requester->reorder, psn);
		packet = reorder_find(&requester->reorder, psn);
	} while (replay->head != requester->scoreboard.executed &&
		 replay_oldest(replay)->state == REPLAY_RECEIVED);
	if (unlikely(requester->reorder.count))
		reorder_trim(&requester->reorder, qp->transport, psn);
}

/* Handles a READ or an atomic response. Returns true if it made progress. */
static bool receive_data(struct qp *qp, uint32_t index, const struct packet *packet)
{
	struct requester *requester = &qp->requester;
	struct scoreboard *scoreboard = &requester->scoreboard;
	const bool news = acknowledge_up_to(qp, index, false);
	struct replay_entry *entry = replay_at(&requester->replay, index);
	const bool oldest = index == requester->replay.head;

	if (unlikely(!suits(entry, packet))) {
		if (oldest)
			bad_response(qp);
		return news;
	}
	if (unlikely(!oldest)) {
		transport_count(qp->transport, COUNTER_rx_response_gap);
		if (entry->state == REPLAY_RECEIVED)
			return news;
	}
	scoreboard->executed += scoreboard->executed == index;
	if (unlikely(!oldest) && !reorder_insert(&requester->reorder, qp->transport, packet,
						 replay_oldest(&requester->replay)->headers.psn)) {
		scoreboard_passed(scoreboard, index + 1, 0);
		return news;
	}
	if (entry->headers.ack_request)
		measure(qp, entry);
	scoreboard_received(qp, index, entry);
	if (likely(oldest))
		store_in_order(qp, packet);
	return true;
}

/* The replay table's index for a PSN, which need not be outstanding. */
static uint32_t index_of(const struct requester *requester, uint32_t psn)
{
	return requester->replay.tail - psn_distance(psn, requester->next_psn);
}

static bool is_outstanding(const struct replay *replay, uint32_t index)
{
	return index - replay->head < replay_count(replay);
}

static void receive_sack(struct qp *qp, const struct headers *sack)
{
	const struct requester *requester = &qp->requester;
	const struct psn_run run = sack_run(sack);
	const uint32_t index = index_of(requester, run.psn);

	transport_count(qp->transport, COUNTER_rx_sacks);
	/* A later RNR NAK has overtaken it, and the responder has emptied its reorder buffer. */
	if (retry_in_rnr_wait(&requester->retry))
		return;
	/*
	 * Its sender awaits a PSN from before our oldest. Either it is old news, or the two ends
	 * disagree on the first PSN, and then what the responder keeps must not pass for progress.
	 */
	if (!is_outstanding(&requester->replay, index_of(requester, psn_add(sack->psn, 1))))
		return;
	if (!is_outstanding(&requester->replay, index) ||
	    run.count > requester->replay.tail - index)
		return;
	/* A SACK in response to a probe may name old packets, which must not be timed. */
	if (mark_received(qp, index, index + run.count,
			  replay_at(&requester->replay, index)->sent_at >
				  requester->retry.probe_sent_at))
		retry_progress(qp);
}

/* A NAK behind a missing response is ignored: it comes again once that gap is repaired. */
static void receive_nak(struct qp *qp, uint32_t index, uint8_t syndrome)
{
	if (syndrome == AETH_NAK_SEQUENCE) {
		transport_count(qp->transport, COUNTER_rx_sequence_naks);
		if (index == qp->requester.scoreboard.executed)
			retry_gap_seen(qp, index);
	} else if (index == qp->requester.replay.head) {
		receive_refusal(qp, syndrome);
	}
}

/* Takes credits only from an up-to-date ACK. In READ responses, hardware always advertises 0. */
static void note_credits(struct requester *requester, const struct headers *ack)
{
	const struct replay *replay = &requester->replay;
	const uint32_t oldest =
		replay_count(replay) ? replay_oldest(replay)->headers.psn : requester->next_psn;

	if (psn_add(ack->psn, 1) == oldest) {
		requester->has_credits = ack->syndrome != AETH_ACK_NO_CREDITS;
		requester->credits = aeth_credits(ack->syndrome);
	}
}

void ack_receive(struct qp *qp, const struct packet *packet)
{
	struct requester *requester = &qp->requester;
	const struct headers *headers = &packet->headers;
	const uint32_t index = index_of(requester, headers->psn);
	const bool refused =
		(packet->traits & HAS_AETH) && aeth_kind(headers->syndrome) != AETH_ACK;
	const bool is_ack = opcode_operation(headers->opcode) == OP_ACK;
	const bool acks = is_ack && !refused;
	const bool reports = is_ack && headers->becn;

	if (unlikely(reports)) {
		requester->retry.peer_sacks = true;
		if (is_sack(headers))
			receive_sack(qp, headers);
		else
			retry_probe_acked(qp);
	}

	if (!is_outstanding(&requester->replay, index)) {
		qp->transport->counters[COUNTER_rx_stale_response] += !reports;
	} else if (acks) {
		if (acknowledge_up_to(qp, index + 1, !reports))
			retry_progress(qp);
		retry_ack_arrived(qp, index + 1);
	} else if (refused) {
		if (acknowledge_up_to(qp, index, false))
			retry_progress(qp);
		receive_nak(qp, index, headers->syndrome);
	} else if (receive_data(qp, index, packet)) {
		retry_progress(qp);
	}
	if (acks)
		note_credits(requester, headers);
	peer_heard(&qp->share);
	scoreboard_watch(qp);
}
