/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/qp/failure.h"

#include <inttypes.h>
#include <stdarg.h>

#include "mem/access.h"
#include "transport/qp/flush.h"
#include "transport/qp/send_wqe.h"

/* Appends to a buffer of FAILURE_TEXT_MAX bytes. */
__attribute__((format(printf, 2, 3))) static void say(char *text, const char *format, ...)
{
	const size_t len = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + len, FAILURE_TEXT_MAX - len, format, arguments);
	va_end(arguments);
}

static void report(const struct qp *qp, const char *text)
{
	if (qp->transport->on_failure)
		qp->transport->on_failure(qp, text);
}

static const char *operation_name(uint8_t opcode)
{
	const uint32_t traits = opcode_traits(opcode);

	if (traits & IS_ATOMIC)
		return opcode_operation(opcode) == OP_FETCH_ADD ? "FETCH_ADD" : "COMPARE_SWAP";
	if (traits & IS_ATOMIC_WRITE)
		return "ATOMIC_WRITE";
	if (traits & IS_FLUSH)
		return "FLUSH";
	if (traits & IS_SEND)
		return "SEND";
	return traits & IS_READ ? "READ" : "WRITE";
}

static void say_range(char *text, const char *what, const struct ibv_sge *sge)
{
	say(text, "%s of %u bytes at 0x%" PRIx64 " ", what, sge->length, sge->addr);
}

static void say_access_error(char *text, const struct key_scope *scope, const struct ibv_sge *sge,
			     uint32_t rights)
{
	char why[ACCESS_TEXT_MAX];

	say(text, "%s", access_explain(scope, sge, rights, why));
}

static void say_bad_list(char *text, const struct sgl *sgl)
{
	const struct ibv_sge *bad = sgl_first_invalid(sgl);

	if (bad) {
		say_range(text, "a buffer", bad);
		say(text, "that ");
		say_access_error(text, sgl->scope, bad, sgl->rights);
	} else {
		say(text, "a buffer whose memory has been unmapped or protected");
	}
}

/* The requester */

static void say_wqe(char *text, const struct send_wqe *wqe)
{
	const struct abi_send_wqe *head = &wqe->head;
	const struct wqe_kind *kind = wqe_kind(head->opcode);

	if (!kind->qp_types)
		say(text, "request with opcode %u", head->opcode);
	else if (kind->local)
		say(text, "%s", head->opcode == IBV_WR_BIND_MW ? "BIND_MW" : "LOCAL_INV");
	else if (wqe->inline_data || wqe->sgl.count)
		say(text, "%s of %" PRIu64 " bytes", operation_name(kind->only),
		    wqe->inline_data ? wqe->length : sgl_length(&wqe->sgl));
	else
		say(text, "%s", operation_name(kind->only));
	say(text, " (wr_id %" PRIu64 ") ", head->wr_id);
}

static void say_bad_length(char *text, const struct qp *qp, uint32_t traits)
{
	if (traits & (IS_ATOMIC | IS_ATOMIC_WRITE))
		say(text, "is not 8 bytes long");
	else if (traits & IS_FLUSH)
		say(text, "must have no data");
	else if (qp->type == IBV_QPT_UD)
		say(text, "is longer than the port's MTU of %u", qp->transport->link.roce_mtu);
	else
		say(text, "is longer than the limit of %u", LIMIT_MESSAGE);
}

static void say_bad_form(char *text, const struct qp *qp, const struct abi_send_wqe *head,
			 bool fetched)
{
	if (!(wqe_kind(head->opcode)->qp_types & 1 << qp->type))
		say(text, "is not for this type of QP");
	else if (!fetched && (head->flags & IBV_SEND_INLINE))
		say(text, "can't be sent inline");
	else if (!fetched)
		say(text, "has %u buffers, and max_send_sge is %u", head->num_sge,
		    qp->attr.cap.max_send_sge);
	else if (qp->type == IBV_QPT_UD)
		say(text, "has an address handle whose source GID has gone");
	else
		say(text, "was rewritten while it was being sent");
}

static void say_bad_window(char *text, const struct abi_send_wqe *head)
{
	if (head->opcode == IBV_WR_BIND_MW)
		say(text,
		    "can't bind window 0x%x to %" PRIu64 " bytes at 0x%" PRIx64
		    " of region 0x%x: check the range, the rights and that the window is free",
		    head->bind.window_key, head->bind.length, head->bind.va, head->bind.region_key);
	else
		say(text, "has the key 0x%x, which none of this QP's windows has", head->immediate);
}

/* A NAK carries only a code, so the text names its likely causes. */
static void say_nak(char *text, const struct qp *qp, const struct abi_send_wqe *head,
		    enum ibv_wc_status status)
{
	const uint32_t traits = opcode_traits(wqe_kind(head->opcode)->only);

	if (status == IBV_WC_REM_OP_ERR)
		say(text,
		    "got a remote operation NAK: check the buffers of the peer's receive request");
	else if (status == IBV_WC_REM_INV_REQ_ERR)
		say(text, "got an invalid request NAK: check the path MTU and the peer's %s",
		    traits & IS_SEND	? "receive request, which may be too short"
		    : traits & IS_WRITE ? "qp_access_flags"
					: "qp_access_flags and max_dest_rd_atomic");
	else if (qp->service == SERVICE_XRC)
		say(text,
		    "got a remote access NAK: check that SRQ %u is in the peer's XRC domain%s",
		    head->srqn,
		    traits & IS_SEND ? "" : ", and that its protection domain allows the access");
	else if (traits & IS_SEND)
		say(text, "got a remote access NAK: the peer can't invalidate key 0x%x",
		    head->immediate);
	else
		say(text,
		    "got a remote access NAK: the peer does not allow it at 0x%" PRIx64
		    " with key 0x%x",
		    head->remote.va, head->remote.rkey);
}

void failure_of_wqe(const struct qp *qp, enum ibv_wc_status status)
{
	char text[FAILURE_TEXT_MAX] = "";
	struct send_wqe wqe;
	const bool fetched = send_wqe_fetch(qp, qp->sq.completed, &wqe) == IBV_WC_SUCCESS;

	say_wqe(text, &wqe);
	switch (status) {
	case IBV_WC_LOC_PROT_ERR:
		say(text, "has ");
		say_bad_list(text, &wqe.sgl);
		break;
	case IBV_WC_LOC_LEN_ERR:
		say_bad_length(text, qp, opcode_traits(wqe_kind(wqe.head.opcode)->only));
		break;
	case IBV_WC_LOC_QP_OP_ERR:
		say_bad_form(text, qp, &wqe.head, fetched);
		break;
	case IBV_WC_MW_BIND_ERR:
		say_bad_window(text, &wqe.head);
		break;
	case IBV_WC_RETRY_EXC_ERR:
		say(text,
		    "was not acknowledged after %u retries with a timeout of %" PRIu64
		    " ms: check the path, and that the peer's QP is up and expects PSN %u",
		    qp->attr.retry_cnt, qp_ack_timeout(qp) / 1000000,
		    replay_oldest(&qp->requester.replay)->headers.psn);
		break;
	case IBV_WC_RNR_RETRY_EXC_ERR:
		say(text, "found no receive request at the peer after %u RNR retries",
		    qp->attr.rnr_retry);
		break;
	case IBV_WC_BAD_RESP_ERR:
		say(text,
		    "got a response that does not suit it: check that the peer's path MTU is %u",
		    qp->mtu);
		break;
	default:
		say_nak(text, qp, &wqe.head, status);
	}
	report(qp, text);
}

static void report_stall(const struct qp *qp, const char *cause)
{
	char text[FAILURE_TEXT_MAX] = "";
	struct send_wqe wqe;

	if (!qp->transport->on_stall)
		return;
	send_wqe_fetch(qp, qp->sq.completed, &wqe);
	say_wqe(text, &wqe);
	say(text, "%s", cause);
	qp->transport->on_stall(qp, text);
}

void stall_of_rnr(const struct qp *qp, unsigned int seconds)
{
	char cause[FAILURE_TEXT_MAX] = "";

	say(cause,
	    "has had RNR NAKs for %u s, since the peer has no receive request posted. With an rnr_retry of 7 it tries for ever",
	    seconds);
	report_stall(qp, cause);
}

void stall_of_silence(const struct qp *qp)
{
	report_stall(qp, "gets no acknowledgement. With a timeout of 0 it tries for ever");
}

/* The responder */

static uint32_t right_needed(uint32_t traits)
{
	if (traits & IS_ATOMIC)
		return IBV_ACCESS_REMOTE_ATOMIC;
	return traits & IS_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
}

static void say_bad_packet(char *text, const struct qp *qp, const struct packet *packet,
			   enum counter reason)
{
	const struct headers *headers = &packet->headers;
	const char *name = opcode_table[headers->opcode].name;

	if (!name) {
		say(text, "packet has the unknown opcode 0x%02x", headers->opcode);
	} else if (!packet->traits) {
		say(text, "%s packet has a length that its opcode does not allow", name);
	} else if (reason == COUNTER_rx_bad_opcode_sequence) {
		say(text, "%s packet came %s", name,
		    qp->responder.receiving ? "in the middle of another message"
					    : "with no first packet before it");
	} else {
		say(text, "%s packet of %u bytes does not suit the path MTU of %u", name,
		    packet->payload_len, qp->mtu);
		if (packet->traits & HAS_RETH)
			say(text, " or its message's length of %u", headers->length);
		else if (packet->traits & IS_WRITE)
			say(text, " or its message's length of %u", qp->responder.target.length);
	}
}

static void say_bad_send(char *text, const struct qp *qp, const struct packet *packet,
			 enum counter reason)
{
	const struct recv_wqe *receive = &qp->responder.receive;
	const struct sgl sgl = qp_recv_sgl(qp);

	say(text, "SEND of %s%" PRIu64 " bytes ", packet->traits & IS_LAST ? "" : "over ",
	    (uint64_t)qp->responder.offset + packet->payload_len);
	if (reason == COUNTER_rx_access_denied) {
		say(text, "invalidates the key 0x%x, which none of this QP's windows has",
		    packet->headers.immediate);
	} else if (reason == COUNTER_rx_receive_too_short) {
		say(text,
		    "is too long for its receive request (wr_id %" PRIu64 ") of %" PRIu64 " bytes",
		    receive->wr_id, sgl_length(&sgl));
	} else {
		say(text, "met a receive request (wr_id %" PRIu64 ") with ", receive->wr_id);
		say_bad_list(text, &sgl);
	}
}

static void say_bad_access(char *text, const struct qp *qp, const struct packet *packet,
			   enum counter reason)
{
	const struct headers *headers = &packet->headers;
	uint32_t right = right_needed(packet->traits);
	struct ibv_sge sge = qp->responder.target;

	if (packet->traits & IS_FLUSH) {
		sge = flush_of(headers).range;
		right = flush_of(headers).rights;
	} else if (!(packet->traits & IS_WRITE)) {
		sge = (struct ibv_sge){
			headers->va, packet->traits & IS_READ ? headers->length : sizeof(uint64_t),
			headers->rkey};
	}
	say_range(text, operation_name(headers->opcode), &sge);
	if (reason == COUNTER_rx_operation_disabled)
		say(text, "needs %s, which qp_access_flags lacks",
		    access_flag_name(right & ~qp->attr.qp_access_flags));
	else if (reason == COUNTER_rx_bad_flush)
		say(text, "has the FETH 0x%x, whose values are reserved", headers->immediate);
	else if (reason == COUNTER_rx_misaligned_atomic)
		say(text, "is not aligned to 8 bytes");
	else if (reason == COUNTER_rx_too_many_reads)
		say(text, "is one more than max_dest_rd_atomic, which is %u, allows",
		    qp->attr.max_dest_rd_atomic);
	else
		say_access_error(text, &qp->scope, &sge, right);
}

void failure_of_packet(const struct qp *qp, const struct packet *packet, enum counter reason)
{
	char text[FAILURE_TEXT_MAX] = "";

	say(text, "incoming ");
	if (!packet->traits || reason == COUNTER_rx_bad_opcode_sequence ||
	    reason == COUNTER_rx_bad_length)
		say_bad_packet(text, qp, packet, reason);
	else if (reason == COUNTER_rx_bad_srq)
		say(text, "%s names SRQ %u, which is not %s",
		    operation_name(packet->headers.opcode), packet->headers.srqn,
		    xrc_srq_find(qp->xrcd, packet->headers.srqn)
			    ? "the one that its message began on"
			    : "in the QP's XRC domain");
	else if (packet->traits & IS_SEND)
		say_bad_send(text, qp, packet, reason);
	else
		say_bad_access(text, qp, packet, reason);
	report(qp, text);
}

void failure_of_write(const struct qp *qp, struct write_tag tag)
{
	char text[FAILURE_TEXT_MAX] = "";

	say(text, "incoming %s (PSN %u) met a buffer whose memory has been unmapped or protected",
	    tag.is_send ? "SEND" : "WRITE", tag.psn);
	report(qp, text);
}

void failure_of_response(const struct qp *qp, const struct sgl *sgl)
{
	char text[FAILURE_TEXT_MAX] = "";

	say_range(text, "the rest of an incoming READ", sgl->list);
	say_access_error(text, sgl->scope, sgl->list, sgl->rights);
	report(qp, text);
}

void failure_of_cq(const struct qp *qp)
{
	const struct cq *cq = qp->send_cq && qp->send_cq->overrun ? qp->send_cq : qp->recv_cq;
	char text[FAILURE_TEXT_MAX] = "";

	if (qp->xrcd)
		say(text, "the completion queue of an SRQ");
	else
		say(text, "its completion queue of %u entries", atomic_load(&cq->ring)->mask + 1);
	say(text, " has overrun: poll it sooner, or enlarge it");
	report(qp, text);
}
