/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/requester/datagram.h"

#include "transport/core/frame.h"

/* In a WQE, a Q_Key with this bit stands for the QP's own. */
#define QKEY_CONTROLLED 0x80000000U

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
	if (ip_is_multicast(&path.dst)) {
		/* The copy for our own members passes no port that could fill in its checksum. */
		path.local = true;
		path.underlay.needs_checksum = !path.underlay.ipv6;
		frame_send_copy(qp->transport, &path, &headers, payload, wqe->length);
	}
	qp->requester.next_psn = psn_add(headers.psn, 1);
	return true;
}
