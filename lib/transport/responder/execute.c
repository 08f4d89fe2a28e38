/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/execute.h"

#include <errno.h>

#include "mem/access.h"
#include "mem/window.h"
#include "transport/qp/error.h"
#include "transport/qp/failure.h"
#include "transport/qp/flush.h"
#include "transport/qp/xrc.h"
#include "transport/responder/delivery.h"
#include "transport/responder/response.h"
#include "wire/aeth.h"

/* 1.28 ms. A peer that came back sooner would only keep the worker from its other QPs. */
#define PAGE_FAULT_RNR_TIMER 14

enum verdict {
	ACCEPTED,
	NO_RECEIVE,
	PAGE_FAULT,
	MALFORMED,
	BAD_OPCODE_SEQUENCE,
	BAD_LENGTH,
	OPERATION_DISABLED,
	MISALIGNED,
	TOO_MANY_READS,
	BAD_FLUSH,
	BAD_SRQ,
	ACCESS_DENIED,
	BAD_INVALIDATE,
	MEMORY_GONE,
	RECEIVE_TOO_SHORT,
	BAD_RECEIVE,
};

/* What each refusal leads to. The status completes the receive WQE, if one has been fetched. */
static const struct refusal {
	enum counter counter;
	uint8_t syndrome;
	enum ibv_wc_status status;
} refusals[] = {
	[NO_RECEIVE] = {COUNTER_rx_no_receive, AETH_RNR, IBV_WC_SUCCESS},
	[PAGE_FAULT] = {COUNTER_rx_page_fault, AETH_RNR | PAGE_FAULT_RNR_TIMER, IBV_WC_SUCCESS},
	/* transport_verify() has counted it. */
	[MALFORMED] = {COUNTER_COUNT, AETH_NAK_INVALID_REQUEST, IBV_WC_REM_INV_REQ_ERR},
	[BAD_OPCODE_SEQUENCE] = {COUNTER_rx_bad_opcode_sequence, AETH_NAK_INVALID_REQUEST,
				 IBV_WC_REM_INV_REQ_ERR},
	[BAD_LENGTH] = {COUNTER_rx_bad_length, AETH_NAK_INVALID_REQUEST, IBV_WC_REM_INV_REQ_ERR},
	[OPERATION_DISABLED] = {COUNTER_rx_operation_disabled, AETH_NAK_INVALID_REQUEST,
				IBV_WC_REM_INV_REQ_ERR},
	[MISALIGNED] = {COUNTER_rx_misaligned_atomic, AETH_NAK_INVALID_REQUEST,
			IBV_WC_REM_INV_REQ_ERR},
	[TOO_MANY_READS] = {COUNTER_rx_too_many_reads, AETH_NAK_INVALID_REQUEST,
			    IBV_WC_REM_INV_REQ_ERR},
	[BAD_FLUSH] = {COUNTER_rx_bad_flush, AETH_NAK_INVALID_REQUEST, IBV_WC_REM_INV_REQ_ERR},
	[BAD_SRQ] = {COUNTER_rx_bad_srq, AETH_NAK_REMOTE_ACCESS, IBV_WC_LOC_ACCESS_ERR},
	[ACCESS_DENIED] = {COUNTER_rx_access_denied, AETH_NAK_REMOTE_ACCESS, IBV_WC_LOC_ACCESS_ERR},
	/* The specification's class J has no NAK: only the packets before it are acknowledged. */
	[BAD_INVALIDATE] = {COUNTER_rx_access_denied, AETH_ACK_NO_CREDITS, IBV_WC_LOC_ACCESS_ERR},
	[MEMORY_GONE] = {COUNTER_rx_memory_gone, AETH_NAK_REMOTE_ACCESS, IBV_WC_LOC_ACCESS_ERR},
	[RECEIVE_TOO_SHORT] = {COUNTER_rx_receive_too_short, AETH_NAK_INVALID_REQUEST,
			       IBV_WC_LOC_LEN_ERR},
	[BAD_RECEIVE] = {COUNTER_rx_bad_receive, AETH_NAK_REMOTE_OPERATION, IBV_WC_LOC_PROT_ERR},
};

static enum verdict check_opcode(const struct qp *qp, const struct packet *packet)
{
	const uint16_t receiving = qp->responder.receiving;

	if (!packet->traits)
		return MALFORMED;
	if (packet->traits & IS_FIRST)
		return receiving ? BAD_OPCODE_SEQUENCE : ACCEPTED;
	return packet->traits & receiving ? ACCEPTED : BAD_OPCODE_SEQUENCE;
}

/* Every packet but the last is full, and only an Only packet may be empty. */
static enum verdict check_length(const struct qp *qp, const struct packet *packet)
{
	const uint32_t len = packet->payload_len;

	if (!(packet->traits & IS_LAST))
		return len == qp->mtu ? ACCEPTED : BAD_LENGTH;
	return len <= qp->mtu && (len > 0 || (packet->traits & IS_FIRST)) ? ACCEPTED : BAD_LENGTH;
}

/* The key and the address of a zero-length access are not checked. */
static enum verdict check_access(const struct qp *qp, const struct ibv_sge *sge, uint32_t right,
				 struct mr_range *range)
{
	if (!(qp->attr.qp_access_flags & right))
		return OPERATION_DISABLED;
	if (sge->length > LIMIT_MESSAGE)
		return BAD_LENGTH;
	if (sge->length && !key_resolve(&qp->scope, sge, right, range))
		return ACCESS_DENIED;
	return ACCEPTED;
}

static enum verdict verdict_of(enum ibv_wc_status status)
{
	if (likely(status == IBV_WC_SUCCESS))
		return ACCEPTED;
	if (status == DELIVERY_PAGE_FAULT)
		return PAGE_FAULT;
	return status == IBV_WC_LOC_LEN_ERR ? RECEIVE_TOO_SHORT : BAD_RECEIVE;
}

/* For an operation that acts at once. Returns false if a write before it has failed. */
static bool settle_writes(struct qp *qp)
{
	transport_flush_writes(qp->transport);
	return !qp->responder.fault.happened;
}

static enum verdict execute_send(struct qp *qp, const struct packet *packet)
{
	const uint32_t offset = qp->responder.offset;
	struct abi_cqe completion;
	enum verdict verdict;

	if (!delivery_claim(qp))
		return NO_RECEIVE;
	if (!(packet->traits & IS_LAST))
		return verdict_of(delivery_store(qp, offset, packet->payload, packet->payload_len));

	delivery_describe(qp, packet, offset + packet->payload_len, &completion);
	verdict = verdict_of(
		delivery_finish(qp, offset, packet->payload, packet->payload_len, &completion));
	if (verdict != ACCEPTED)
		return verdict;
	if ((packet->traits & HAS_IETH) &&
	    (!settle_writes(qp) || !window_invalidate(&qp->scope, packet->headers.immediate)))
		return BAD_INVALIDATE;
	qp_complete_receive(qp, &completion, packet->headers.solicited);
	return ACCEPTED;
}

static enum verdict check_write(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	const struct headers *headers = &packet->headers;
	const uint32_t end = responder->offset + packet->payload_len;

	if (packet->traits & IS_FIRST) {
		struct mr_range range;
		enum verdict verdict;

		responder->target = (struct ibv_sge){headers->va, headers->length, headers->rkey};
		verdict = check_access(qp, &responder->target, IBV_ACCESS_REMOTE_WRITE, &range);
		/* The refusal of a WRITE with immediate is reported on its receive request. */
		if (verdict == ACCESS_DENIED && (packet->traits & HAS_IMMEDIATE))
			delivery_claim(qp);
		if (verdict != ACCEPTED)
			return verdict;
	}
	if (packet->traits & IS_LAST ? end != responder->target.length
				     : end >= responder->target.length)
		return BAD_LENGTH;
	return (packet->traits & HAS_IMMEDIATE) && !delivery_claim(qp) ? NO_RECEIVE : ACCEPTED;
}

static enum verdict execute_write(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	const struct sgl sgl = {&qp->scope, &responder->target, 1, IBV_ACCESS_REMOTE_WRITE};
	const enum verdict verdict = check_write(qp, packet);
	struct abi_cqe completion;
	int error;

	if (unlikely(verdict != ACCEPTED))
		return verdict;
	error = writer_add(&qp->transport->writer, &sgl, responder->offset, packet->payload,
			   packet->payload_len, delivery_owner(qp, false));
	if (unlikely(error))
		return error == -EAGAIN ? PAGE_FAULT : ACCESS_DENIED;
	if ((packet->traits & IS_LAST) && unlikely(!delivery_end(qp)))
		return MEMORY_GONE;

	if (packet->traits & HAS_IMMEDIATE) {
		delivery_describe(qp, packet, responder->target.length, &completion);
		qp_complete_receive(qp, &completion, packet->headers.solicited);
	}
	return ACCEPTED;
}

/* The data is read later, as the response is sent. */
static enum verdict check_read(const struct qp *qp, const struct packet *packet)
{
	const struct headers *headers = &packet->headers;
	const struct ibv_sge sge = {headers->va, headers->length, headers->rkey};
	struct mr_range range;

	return check_access(qp, &sge, IBV_ACCESS_REMOTE_READ, &range);
}

static enum verdict execute_atomic(struct qp *qp, const struct packet *packet, uint64_t *original)
{
	const struct headers *headers = &packet->headers;
	const struct ibv_sge sge = {headers->va, sizeof(uint64_t), headers->rkey};
	const bool stores = packet->traits & IS_ATOMIC_WRITE;
	enum word_operation operation = opcode_operation(headers->opcode) == OP_FETCH_ADD
						? WORD_FETCH_ADD
						: WORD_COMPARE_SWAP;
	uint64_t operand = headers->operand;
	enum verdict verdict;
	struct mr_range range;
	int error;

	if (stores) {
		if (packet->payload_len != sizeof(operand) || headers->length != sizeof(operand))
			return BAD_LENGTH;
		memcpy(&operand, packet->payload, sizeof(operand));
		operation = WORD_STORE;
	}
	if (headers->va % sizeof(operand) != 0)
		return MISALIGNED;
	verdict = check_access(qp, &sge,
			       stores ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_ATOMIC, &range);
	if (verdict != ACCEPTED)
		return verdict;
	error = word_update(&range, operation, operand, stores ? 0 : headers->compare, original);
	if (unlikely(error))
		return error == -EAGAIN ? PAGE_FAULT : MEMORY_GONE;
	return ACCEPTED;
}

/* The earlier WRITEs have been settled, so a fence is all that visibility still needs. */
static enum verdict execute_flush(const struct qp *qp, const struct packet *packet)
{
	const struct flush flush = flush_of(&packet->headers);
	const struct region *region = region_find(&qp->scope, flush.range.lkey);
	struct mr_range range;

	if (!flush.rights)
		return BAD_FLUSH;
	if (flush.rights & ~qp->attr.qp_access_flags)
		return OPERATION_DISABLED;
	if (!region || (flush.rights & ~region->access) ||
	    (flush.range.length && !key_resolve(&qp->scope, &flush.range, flush.rights, &range)))
		return ACCESS_DENIED;
	atomic_thread_fence(memory_order_seq_cst);
	return ACCEPTED;
}

static void advance(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	const uint32_t psns =
		packet->traits & IS_READ ? qp_packet_count(qp, packet->headers.length) : 1;

	responder->expected_psn = psn_add(packet->headers.psn, psns);
	if (packet->traits & IS_LAST) {
		responder->msn = (responder->msn + 1) & MSN_MASK;
		responder_end_message(responder);
	} else {
		responder->receiving = packet->traits & (IS_SEND | IS_WRITE);
		responder->offset += packet->payload_len;
	}
}

/* Only the device's limit is enforced: whether a QP exceeds its own here depends on timing. */
static enum verdict execute_read_or_atomic(struct qp *qp, const struct packet *packet,
					   uint64_t *original)
{
	if (unlikely(!settle_writes(qp)))
		return MEMORY_GONE;
	if (!qp->attr.max_dest_rd_atomic || !response_has_resource(&qp->responder.responses))
		return TOO_MANY_READS;
	if (packet->traits & IS_READ)
		return check_read(qp, packet);
	return packet->traits & IS_FLUSH ? execute_flush(qp, packet)
					 : execute_atomic(qp, packet, original);
}

static enum verdict execute(struct qp *qp, const struct packet *packet)
{
	enum verdict verdict = check_opcode(qp, packet);
	uint64_t original = 0;

	if (likely(verdict == ACCEPTED))
		verdict = check_length(qp, packet);
	if (unlikely(verdict != ACCEPTED))
		return verdict;
	if ((packet->traits & HAS_XRCETH) && !xrc_select_srq(qp, packet->headers.srqn))
		return BAD_SRQ;

	if (packet->traits & IS_WRITE)
		verdict = execute_write(qp, packet);
	else if (packet->traits & IS_SEND)
		verdict = execute_send(qp, packet);
	else
		verdict = execute_read_or_atomic(qp, packet, &original);
	if (unlikely(verdict != ACCEPTED))
		return verdict;

	advance(qp, packet);
	if (packet->traits & AWAITS_RESPONSE)
		response_add(qp, packet, original);
	return ACCEPTED;
}

/* `least` is a timer code that the QP's own may only lengthen. Code 0 is the longest wait. */
static void schedule_rnr_nak(struct qp *qp, uint8_t least)
{
	const uint8_t timer = qp->attr.min_rnr_timer;

	qp->rnr_refusals++;
	response_schedule_ack(&qp->responder.responses,
			      AETH_RNR | (timer ? RTE_MAX(timer, least) : 0));
}

/* The NAK leaves from response_send_ack(), at the QP's next turn to transmit. */
static void refuse_reliable(struct qp *qp, const struct refusal *refusal)
{
	qp->responder.awaits_resend = true;
	if (aeth_kind(refusal->syndrome) == AETH_RNR) {
		schedule_rnr_nak(qp, aeth_code(refusal->syndrome));
		return;
	}

	response_schedule_ack(&qp->responder.responses, refusal->syndrome);
	qp->responder.responses.fatal = true;
	if (qp->responder.holds_wqe)
		qp_fail_receive(qp, refusal->status);
	else if (refusal->syndrome == AETH_NAK_REMOTE_ACCESS)
		event_post(&qp->events, IBV_EVENT_QP_ACCESS_ERR);
	else
		event_post(&qp->events, IBV_EVENT_QP_REQ_ERR);
}

/* The requests from the one that could not be stored onwards have had no effect, and no ACK. */
void execute_refuse_fault(struct qp *qp)
{
	struct responder *responder = &qp->responder;
	const struct write_tag tag = write_tag_unpack(responder->fault.tag);
	const struct refusal *refusal = &refusals[tag.is_send ? BAD_RECEIVE : MEMORY_GONE];

	transport_count(qp->transport, refusal->counter);
	failure_of_write(qp, tag);
	responder->fault.happened = false;
	if (responder->holds_wqe && responder->msn == tag.msn)
		qp_fail_receive(qp, refusal->status);
	else if (!responder->fault_has_cqe)
		event_post(&qp->events, IBV_EVENT_QP_ACCESS_ERR);
	responder->expected_psn = tag.psn;
	responder->msn = tag.msn;
	responder->awaits_resend = true;
	responder->responses.fatal = true;
	response_schedule_ack(&responder->responses, refusal->syndrome);
	qp_discard_reordered(qp);
}

static bool is_fatal(const struct qp *qp, enum verdict verdict)
{
	if (qp->reliable)
		return verdict != NO_RECEIVE && verdict != PAGE_FAULT;
	return verdict == RECEIVE_TOO_SHORT || verdict == BAD_RECEIVE;
}

/* UC drops the message and reuses the receive WQE for the next, unless the WQE was at fault. */
static void refuse_unreliable(struct qp *qp, enum verdict verdict)
{
	delivery_abandon(qp);
	if (is_fatal(qp, verdict)) {
		qp_fail_receive(qp, refusals[verdict].status);
		qp_fail(qp);
	}
}

bool execute_or_refuse(struct qp *qp, const struct packet *packet)
{
	const enum verdict verdict = execute(qp, packet);

	if (likely(verdict == ACCEPTED))
		return true;
	/* Any NAK acknowledges the requests before it. */
	if (qp->type != IBV_QPT_UC && !settle_writes(qp)) {
		execute_refuse_fault(qp);
		return false;
	}
	if (verdict != MALFORMED)
		transport_count(qp->transport, refusals[verdict].counter);
	if (is_fatal(qp, verdict))
		failure_of_packet(qp, packet, refusals[verdict].counter);
	if (qp->reliable)
		refuse_reliable(qp, &refusals[verdict]);
	else
		refuse_unreliable(qp, verdict);
	return false;
}
