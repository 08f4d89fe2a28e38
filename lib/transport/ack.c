/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/ack.h"

#include "wire/aeth.h"

static void retire_oldest(struct qp *qp)
{
	struct replay *replay = &qp->requester.replay;
	const struct replay_entry *entry = replay_oldest(replay);

	if (opcode_traits(entry->headers.opcode) & IS_LAST) {
		qp->requester.receives_claimed -= request_takes_receive(entry->wr_opcode);
		send_complete(qp, entry->wr_id, entry->wr_opcode, entry->offset + entry->len,
			      entry->signalled);
	}
	replay_pop(replay, &qp->lane->replay_stock);
}

/*
 * Any response acknowledges the SENDs and WRITEs before `end`. It says nothing of a READ or an
 * atomic there, except that its response was lost: then the result is false.
 */
static bool acknowledge_up_to(struct qp *qp, uint32_t end)
{
	const struct replay *replay = &qp->requester.replay;
	const uint32_t start = replay_oldest(replay)->headers.psn;
	uint32_t psn = start;

	while (psn != end && !replay_awaits_response(replay_oldest(replay))) {
		retire_oldest(qp);
		psn = psn_add(psn, 1);
	}
	if (psn != start)
		retry_progress(qp, psn);
	if (psn == end)
		return true;
	lane_count(qp->lane, COUNTER_rx_response_gap);
	retry_gap_seen(qp);
	return false;
}

static void bad_response(struct qp *qp)
{
	lane_count(qp->lane, COUNTER_rx_bad_response);
	qp_fail_request(qp, IBV_WC_BAD_RESP_ERR);
}

static void receive_nak(struct qp *qp, uint8_t syndrome)
{
	if (aeth_kind(syndrome) == AETH_RNR) {
		lane_count(qp->lane, COUNTER_rx_rnr_naks);
		retry_rnr_seen(qp, aeth_code(syndrome));
		return;
	}
	if (syndrome == AETH_NAK_SEQUENCE) {
		lane_count(qp->lane, COUNTER_rx_sequence_naks);
		retry_gap_seen(qp);
		return;
	}

	lane_count(qp->lane, COUNTER_rx_error_naks);
	if (syndrome == AETH_NAK_INVALID_REQUEST)
		qp_fail_request(qp, IBV_WC_REM_INV_REQ_ERR);
	else if (syndrome == AETH_NAK_REMOTE_ACCESS)
		qp_fail_request(qp, IBV_WC_REM_ACCESS_ERR);
	else if (syndrome == AETH_NAK_REMOTE_OPERATION)
		qp_fail_request(qp, IBV_WC_REM_OP_ERR);
	else
		bad_response(qp);
}

/* A response that starts again may begin with First, Middle or Only: its end is what is checked. */
static bool suits(const struct qp *qp, const struct replay_entry *entry,
		  const struct packet *packet)
{
	const uint16_t asked = opcode_traits(entry->headers.opcode);

	if (asked & IS_ATOMIC)
		return packet->traits & IS_ATOMIC;
	if (asked & IS_ATOMIC_WRITE)
		return packet->headers.opcode == OP_READ_RESPONSE_ONLY && packet->payload_len == 0;
	return (asked & packet->traits & IS_READ) &&
	       packet->payload_len == RTE_MIN(entry->len, qp->mtu) &&
	       !!(packet->traits & IS_LAST) == (entry->len <= qp->mtu);
}

static bool store(struct qp *qp, const struct replay_entry *entry, const struct packet *packet)
{
	const bool atomic = packet->traits & IS_ATOMIC;
	struct send_request request;

	if (send_request_fetch(qp, entry->request, &request) != IBV_WC_SUCCESS)
		return false;
	request.sgl.rights = IBV_ACCESS_LOCAL_WRITE;
	if (!writer_add(&qp->lane->writer, &request.sgl, entry->offset,
			atomic ? (const uint8_t *)&packet->headers.operand : packet->payload,
			atomic ? entry->len : packet->payload_len, &qp->requester.faulted))
		return false;
	if (packet->traits & IS_LAST)
		lane_settle(qp->lane);
	return !qp->requester.faulted;
}

static void receive_data(struct qp *qp, const struct packet *packet)
{
	struct replay_entry *entry = replay_oldest(&qp->requester.replay);
	const uint32_t next_psn = psn_add(packet->headers.psn, 1);

	if (unlikely(!suits(qp, entry, packet))) {
		bad_response(qp);
		return;
	}
	if (unlikely(!store(qp, entry, packet))) {
		lane_count(qp->lane, COUNTER_bad_requests);
		qp_fail_request(qp, IBV_WC_LOC_PROT_ERR);
		return;
	}

	if (packet->traits & IS_LAST) {
		qp->requester.awaited--;
		retire_oldest(qp);
	} else {
		entry->offset += qp->mtu;
		entry->len -= qp->mtu;
		entry->headers.psn = next_psn;
		entry->headers.va += qp->mtu;
		entry->headers.length = entry->len;
	}
	retry_progress(qp, next_psn);
}

static bool is_outstanding(const struct requester *requester, uint32_t psn)
{
	uint32_t oldest;

	if (!replay_count(&requester->replay))
		return false;
	oldest = replay_oldest(&requester->replay)->headers.psn;
	return psn_distance(oldest, psn) < psn_distance(oldest, requester->next_psn);
}

/* Only from an ACK that is up to date. Hardware's READ responses say 0 whatever it has. */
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
	const struct headers *headers = &packet->headers;
	const bool refused =
		(packet->traits & HAS_AETH) && aeth_kind(headers->syndrome) != AETH_ACK;

	if (!is_outstanding(&qp->requester, headers->psn)) {
		lane_count(qp->lane, COUNTER_rx_stale_response);
	} else if (headers->opcode == OP_ACK && !refused) {
		if (acknowledge_up_to(qp, psn_add(headers->psn, 1)))
			retry_ack_arrived(qp, headers->psn);
	} else if (acknowledge_up_to(qp, headers->psn)) {
		if (refused)
			receive_nak(qp, headers->syndrome);
		else
			receive_data(qp, packet);
	}
	if (headers->opcode == OP_ACK && !refused)
		note_credits(&qp->requester, headers);
}
