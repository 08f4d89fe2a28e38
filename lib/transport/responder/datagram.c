/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/datagram.h"

#include "transport/qp/error.h"
#include "transport/qp/failure.h"
#include "transport/responder/delivery.h"

/* mlx5 reports the network header's type as the service level, and UCX relies on it. */
#define SL_FOR_IPV6 1
#define SL_FOR_IPV4 2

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

/*
 * Anyone can send an oversized datagram, so it is dropped and its WQE serves the next one. An SRQ's
 * WQE can't be put back, and fails. A bad key fails the QP.
 */
static void refuse(struct qp *qp, const struct packet *packet, enum ibv_wc_status status)
{
	if (status == DELIVERY_PAGE_FAULT) {
		transport_count(qp->transport, COUNTER_rx_page_fault);
	} else if (status == IBV_WC_LOC_LEN_ERR) {
		transport_count(qp->transport, COUNTER_rx_receive_too_short);
		if (qp_has_srq(qp))
			qp_fail_receive(qp, status);
	} else {
		transport_count(qp->transport, COUNTER_rx_bad_receive);
		qp_fail_receive(qp, status);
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
