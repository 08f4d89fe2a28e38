/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/datagram.h"

#include "transport/core/frame.h"
#include "transport/qp/failure.h"
#include "transport/responder/delivery.h"

/* In a request, a queue key with this bit stands for the QP's own. */
#define QKEY_CONTROLLED 0x80000000U

/* mlx5 reports the network header's type as the service level, and UCX relies on it. */
#define SL_FOR_IPV6 1
#define SL_FOR_IPV4 2

static struct headers datagram_headers(const struct qp *qp, const struct abi_send_wqe *head)
{
	return (struct headers){
		.opcode = SERVICE_UD | wqe_kind(head->opcode)->only,
		.solicited = head->flags & IBV_SEND_SOLICITED,
		.pkey = DEFAULT_PKEY,
		.dest_qpn = head->datagram.qpn & QPN_MASK,
		.psn = qp->requester.next_psn,
		.immediate = head->immediate,
		.qkey = head->datagram.qkey & QKEY_CONTROLLED ? qp->attr.qkey : head->datagram.qkey,
		.src_qpn = qp->qpn,
	};
}

bool datagram_send(struct qp *qp, const struct send_wqe *wqe, enum ibv_wc_status *status)
{
	const struct abi_address *address = &wqe->head.datagram.address;
	const struct headers headers = datagram_headers(qp, &wqe->head);
	const struct link *link = &qp->transport->link;
	uint8_t gathered[ROCE_MTU_MAX];
	const uint8_t *payload = wqe->inline_data ? wqe->inline_data : gathered;
	struct path path;
	int error;

	if (wqe->length > link->roce_mtu)
		*status = IBV_WC_LOC_LEN_ERR;
	else if (!path_init(&path, link, address, qp->qpn, headers.dest_qpn))
		*status = IBV_WC_LOC_QP_OP_ERR;
	else
		*status = IBV_WC_SUCCESS;
	if (*status != IBV_WC_SUCCESS)
		return true;

	error = wqe->inline_data ? 0 : sgl_read(&wqe->sgl, 0, gathered, wqe->length);
	if (error == -EAGAIN) {
		transport_count_wait(qp->transport, error);
		return false;
	}
	if (error) {
		*status = IBV_WC_LOC_PROT_ERR;
		return true;
	}
	if (!frame_send_copy(qp->transport, &path, &headers, payload, wqe->length))
		return false;
	if (ip_is_multicast(&path.dst) &&
	    path_init_local(&path, link, address, qp->qpn, headers.dest_qpn))
		frame_send_copy(qp->transport, &path, &headers, payload, wqe->length);
	qp->requester.next_psn = psn_add(headers.psn, 1);
	return true;
}

static enum ibv_wc_status deliver(struct qp *qp, const struct packet *packet)
{
	const bool ipv4 = ip_is_v4(&packet->src);
	const size_t ip_len = ipv4 ? IPV4_LEN : IPV6_LEN;
	const uint32_t length = GRH_LEN + packet->payload_len;
	uint8_t message[GRH_LEN + ROCE_MTU_MAX];
	struct abi_cqe completion;
	enum ibv_wc_status status;

	memset(message, 0, GRH_LEN - IPV4_LEN);
	memcpy(message + GRH_LEN - ip_len, packet->ip, ip_len);
	memcpy(message + GRH_LEN, packet->payload, packet->payload_len);

	delivery_describe(qp, packet, length, &completion);
	completion.flags |= IBV_WC_GRH;
	completion.src_qpn = packet->headers.src_qpn;
	completion.sl = ipv4 ? SL_FOR_IPV4 : SL_FOR_IPV6;
	status = delivery_finish(qp, 0, message, length, &completion);
	if (status == IBV_WC_SUCCESS)
		qp_complete_receive(qp, &completion, packet->headers.solicited);
	return status;
}

/* Anyone can send a long datagram, so that costs only the request. A bad key is the program's. */
static void refuse(struct qp *qp, const struct packet *packet, enum ibv_wc_status status)
{
	if (status == DELIVERY_PAGE_FAULT) {
		transport_count(qp->transport, COUNTER_rx_page_fault);
		return;
	}
	qp_fail_receive(qp, status);
	if (status == IBV_WC_LOC_LEN_ERR) {
		transport_count(qp->transport, COUNTER_rx_receive_too_short);
	} else {
		transport_count(qp->transport, COUNTER_rx_bad_receive);
		failure_of_packet(qp, packet, COUNTER_rx_bad_receive);
		qp_fail(qp);
	}
}

void datagram_receive(struct qp *qp, const struct packet *packet)
{
	if (packet->headers.qkey != qp->attr.qkey) {
		transport_count(qp->transport, COUNTER_rx_bad_qkey);
	} else if (packet->payload_len > ROCE_MTU_MAX) {
		transport_count(qp->transport, COUNTER_rx_bad_length);
	} else if (!delivery_claim(qp)) {
		transport_count(qp->transport, COUNTER_rx_no_receive);
	} else {
		const enum ibv_wc_status status = deliver(qp, packet);

		if (status != IBV_WC_SUCCESS)
			refuse(qp, packet, status);
	}
}
