/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/cnp.h"

#include "transport/core/frame.h"
#include "wire/ecn.h"

void cnp_schedule(struct qp *qp)
{
	struct congestion *congestion = &qp->congestion;

	transport_count(qp->transport, COUNTER_rx_ce_marks);
	if (qp->transport->now >= congestion->next_cnp_at)
		congestion->cnp_due = true;
}

uint32_t cnp_send(struct qp *qp)
{
	static const uint8_t reserved[CNP_PAYLOAD_LEN];
	struct path path = qp->path;
	struct headers headers;

	qp_headers_init(&headers, qp, OPCODE_CNP, 0);
	headers.becn = true;
	underlay_set_traffic_class(&path.underlay, CNP_TRAFFIC_CLASS);
	/* With no mbuf it is dropped: the next mark brings another. */
	qp->congestion.cnp_due = false;
	if (!frame_send_copy(qp->transport, &path, &headers, reserved, sizeof(reserved)))
		return 0;
	qp->congestion.next_cnp_at = qp->transport->now + qp->transport->congestion.cnp_interval_ns;
	transport_count(qp->transport, COUNTER_tx_cnp);
	return 1;
}
