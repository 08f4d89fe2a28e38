/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/response.h"

#include <errno.h>

#include "transport/qp/failure.h"
#include "transport/core/frame.h"
#include "transport/qp.h"
#include "wire/aeth.h"

static void mark_unsent(struct answers *answers, const struct answer *answer, bool unsent)
{
	const size_t slot = answer - answers->slots;
	uint64_t *word = &answers->unsent[slot / 64];

	*word = (*word & ~(1ULL << slot % 64)) | (uint64_t)unsent << slot % 64;
}

void answers_clear(struct qp *qp)
{
	if (qp->responder.answers.slots)
		slab_free(&qp->transport->answer_slab, qp->responder.answers.slots);
	qp->responder.answers = (struct answers){0};
}

bool answers_have_room(const struct answers *answers)
{
	return answers->count < LIMIT_RD_ATOMIC ||
	       answers->slots[answers->count % LIMIT_RD_ATOMIC].answered;
}

void answers_add(struct qp *qp, const struct packet *request, uint64_t original)
{
	struct answers *answers = &qp->responder.answers;
	const struct headers *headers = &request->headers;
	const bool read = request->traits & IS_READ;
	struct answer *answer;

	if (!answers->slots)
		answers->slots = slab_alloc(&qp->transport->answer_slab);
	answer = &answers->slots[answers->count % LIMIT_RD_ATOMIC];
	*answer = (struct answer){
		.current = {headers->va, read ? headers->length : 0, headers->psn},
		.original = original,
		.rkey = headers->rkey,
		.first_psn = headers->psn,
		.packets = read ? qp_packet_count(qp, headers->length) : 1,
		.msn = qp->responder.msn,
		.request_opcode = headers->opcode,
	};
	mark_unsent(answers, answer, true);
	/* Once every slot is in use, only the place in the ring matters. */
	if (++answers->count == 2 * LIMIT_RD_ATOMIC)
		answers->count = LIMIT_RD_ATOMIC;
}

static struct answer *find(struct answers *answers, uint32_t psn)
{
	/* Newest first: an old slot's PSNs may have come round again. */
	for (uint32_t age = 1; age <= RTE_MIN(answers->count, (uint32_t)LIMIT_RD_ATOMIC); age++) {
		struct answer *answer = &answers->slots[(answers->count - age) % LIMIT_RD_ATOMIC];

		if (psn_distance(answer->first_psn, psn) < answer->packets)
			return answer;
	}
	return NULL;
}

/*
 * A READ is executed again, as the duplicate describes it. A requester that goes back N asks for
 * all the rest. One that asks for a gap still wants what we were sending.
 */
static void repeat_read(const struct qp *qp, struct answer *answer, const struct headers *headers)
{
	const uint32_t end = psn_add(headers->psn, qp_packet_count(qp, headers->length));
	const struct extent *current = &answer->current;

	if (end == psn_add(answer->first_psn, answer->packets)) {
		answer->interrupted.left = 0;
	} else if (current->left && !answer->interrupted.left &&
		   psn_before(end, psn_add(current->psn, qp_packet_count(qp, current->left)))) {
		if (!psn_before(headers->psn, current->psn))
			return;
		answer->interrupted = *current;
	}
	answer->current = (struct extent){headers->va, headers->length, headers->psn};
	answer->rkey = headers->rkey;
	answer->started = false;
}

bool answers_repeat(struct qp *qp, const struct packet *request)
{
	struct answers *answers = &qp->responder.answers;
	const struct headers *headers = &request->headers;
	struct answer *answer = find(answers, headers->psn);

	if (!answer || answer->request_opcode != headers->opcode)
		return false;
	if (request->traits & IS_READ) {
		if (qp_packet_count(qp, headers->length) >
		    answer->packets - psn_distance(answer->first_psn, headers->psn))
			return false;
		repeat_read(qp, answer, headers);
	}
	mark_unsent(answers, answer, true);
	return true;
}

static struct headers answer_headers(const struct qp *qp, uint8_t opcode, uint32_t psn,
				     uint32_t msn, uint8_t syndrome)
{
	struct headers headers = qp_headers(qp, opcode, psn);

	headers.msn = msn;
	headers.syndrome = syndrome;
	return headers;
}

static bool send_ack(struct qp *qp, uint32_t psn, uint8_t syndrome, bool answers_probe)
{
	struct headers headers = answer_headers(qp, OP_ACK, psn, qp->responder.msn, syndrome);

	headers.becn = answers_probe;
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

static void finish(struct answers *answers, struct answer *answer)
{
	if (answer->interrupted.left) {
		answer->current = answer->interrupted;
		answer->interrupted.left = 0;
		answer->started = false;
		return;
	}
	answer->current.left = 0;
	answer->answered = true;
	mark_unsent(answers, answer, false);
}

/* The result of an atomic, or the empty response to an atomic write or an empty READ. */
static uint32_t send_single(struct qp *qp, struct answer *answer)
{
	const bool atomic = opcode_traits(answer->request_opcode) & IS_ATOMIC;
	struct headers headers =
		answer_headers(qp, atomic ? OP_ATOMIC_ACK : OP_READ_RESPONSE_ONLY,
			       answer->current.psn, answer->msn, AETH_ACK_NO_CREDITS);

	headers.operand = answer->original;
	if (!frame_send_copy(qp->transport, &qp->path, &headers, NULL, 0))
		return 0;
	finish(&qp->responder.answers, answer);
	return 1;
}

static uint8_t read_opcode(const struct qp *qp, const struct answer *answer)
{
	if (answer->current.left <= qp->mtu)
		return answer->started ? OP_READ_RESPONSE_LAST : OP_READ_RESPONSE_ONLY;
	return answer->started ? OP_READ_RESPONSE_MIDDLE : OP_READ_RESPONSE_FIRST;
}

/* The owner may be writing, so live memory is copied: a stale ICRC would never pass. */
static bool send_source(struct qp *qp, struct answer *answer, struct rte_mbuf *source,
			uint32_t *sent)
{
	for (uint32_t at = 0; at < source->data_len; at += qp->mtu) {
		const uint32_t len = RTE_MIN(answer->current.left, qp->mtu);
		const struct headers headers =
			answer_headers(qp, read_opcode(qp, answer), answer->current.psn,
				       answer->msn, AETH_ACK_NO_CREDITS);

		if (!frame_send_source(qp->transport, &qp->path, &headers, source, at, len,
				       source_is_live(source)))
			return false;
		answer->started = true;
		answer->current.psn = psn_add(answer->current.psn, 1);
		answer->current.va += len;
		answer->current.left -= len;
		++*sent;
	}
	return true;
}

/*
 * A READ that was answered once may be a stale duplicate, whose region the program has rightly let
 * go. The requester ignores the NAK in that case, so the QP lives on.
 */
static uint32_t refuse_read(struct qp *qp, struct answer *answer, const struct ibv_sge *range)
{
	if (!send_ack(qp, answer->current.psn, AETH_NAK_REMOTE_ACCESS, false))
		return 0;
	transport_count(qp->transport, COUNTER_rx_access_denied);
	if (answer->answered) {
		finish(&qp->responder.answers, answer);
	} else {
		failure_of_response(qp, range);
		event_post(&qp->events, IBV_EVENT_QP_ACCESS_ERR);
		qp_fail(qp);
	}
	return 1;
}

static uint32_t send_read(struct qp *qp, struct answer *answer, uint32_t budget)
{
	const struct ibv_sge range = {answer->current.va, answer->current.left, answer->rkey};
	const struct sgl sgl = {&qp->scope, &range, 1, IBV_ACCESS_REMOTE_READ};
	struct rte_mbuf *sources[SOURCE_BURST];
	const int count = source_get(&qp->transport->pools->sources, &sgl, 0,
				     RTE_MIN(answer->current.left, budget * qp->mtu), sources);
	uint32_t sent = 0;
	bool flowing = true;

	if (unlikely(count == -EFAULT))
		return refuse_read(qp, answer, &range);
	if (unlikely(count < 0))
		transport_count_wait(qp->transport, count);
	for (int i = 0; i < count; i++) {
		flowing = flowing && send_source(qp, answer, sources[i], &sent);
		rte_pktmbuf_free_seg(sources[i]);
	}
	if (!answer->current.left)
		finish(&qp->responder.answers, answer);
	return sent;
}

static struct answer *oldest_unsent(struct answers *answers)
{
	uint32_t slot = answers->count % LIMIT_RD_ATOMIC;
	uint64_t bits;

	while (!(bits = answers->unsent[slot / 64] >> slot % 64))
		slot = RTE_ALIGN_CEIL(slot + 1, 64) % LIMIT_RD_ATOMIC;
	return &answers->slots[slot + rte_bsf64(bits)];
}

/* An ACK names the last packet taken, and a NAK the one that is wanted. */
uint32_t answers_send_ack(struct qp *qp)
{
	struct answers *answers = &qp->responder.answers;
	const uint32_t expected = qp->responder.expected_psn;
	const bool positive = aeth_kind(answers->syndrome) == AETH_ACK;

	if (!send_ack(qp, positive ? psn_previous(expected) : expected, answers->syndrome,
		      answers->probed))
		return 0;
	answers->ack_due = false;
	answers->probed = false;
	ack_delay_cancel(&qp->responder.ack_delay);
	if (answers->fatal)
		qp_fail(qp);
	return 1;
}

uint32_t answers_send(struct qp *qp, uint32_t budget)
{
	struct answers *answers = &qp->responder.answers;
	uint32_t total = 0;

	while (total < budget && answers_any_unsent(answers)) {
		struct answer *answer = oldest_unsent(answers);
		const uint32_t sent = answer->current.left ? send_read(qp, answer, budget - total)
							   : send_single(qp, answer);

		if (!sent)
			break;
		total += sent;
	}
	return total;
}
