/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/congestion/rate.h"

#include "transport/core/frame.h"
#include "transport/qp.h"
#include "wire/ecn.h"

#define NS_PER_SECOND 1000000000ULL
/* Timers are this coarse, so a QP that wakes late may catch up by this much. */
#define PACER_SLACK_NS 40000

void congestion_mark_seen(struct qp *qp)
{
	struct congestion *congestion = &qp->congestion;

	transport_count(qp->transport, COUNTER_rx_ce_marks);
	if (qp->transport->now >= congestion->next_cnp_at)
		congestion->cnp_due = true;
}

uint32_t congestion_send_cnp(struct qp *qp)
{
	static const uint8_t reserved[CNP_PAYLOAD_LEN];
	struct headers headers = qp_headers(qp, OPCODE_CNP, 0);
	struct path path = qp->path;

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

void congestion_notified(struct qp *qp)
{
	const struct transport *transport = qp->transport;

	if (transport->congestion.algorithm && transport->link.bits_per_second)
		transport->congestion.algorithm->notified(&qp->congestion, transport->now,
							  transport->link.bits_per_second);
}

static uint64_t time_to_send(const struct congestion *congestion, uint64_t bytes)
{
	return bytes * 8 * NS_PER_SECOND / congestion->rate;
}

uint32_t pacer_allowance(struct qp *qp, uint32_t budget)
{
	struct congestion *congestion = &qp->congestion;
	const struct transport *transport = qp->transport;
	uint64_t due;

	transport->congestion.algorithm->sending(congestion, transport->now,
						 transport->link.bits_per_second);
	if (!congestion->rate)
		return budget;
	if (congestion->send_at > transport->now)
		return 0;
	if (transport->now - congestion->send_at > PACER_SLACK_NS)
		congestion->send_at = transport->now - PACER_SLACK_NS;
	due = 1 + (transport->now - congestion->send_at) / (time_to_send(congestion, qp->mtu) + 1);
	return (uint32_t)RTE_MIN(due, budget);
}

void pacer_charge(struct qp *qp, uint64_t bytes)
{
	if (qp->congestion.rate)
		qp->congestion.send_at += time_to_send(&qp->congestion, bytes);
}
