/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/congestion.h"

#include "transport/frame.h"
#include "transport/qp.h"
#include "wire/ecn.h"

#define NS_PER_SECOND 1000000000ULL
/* Timers are this coarse, so a QP that wakes late may catch up by this much. */
#define PACER_SLACK_NS 40000

void congestion_mark_seen(struct qp *qp)
{
	struct congestion *congestion = &qp->congestion;

	lane_count(qp->lane, COUNTER_rx_ce_marks);
	if (qp->lane->now >= congestion->next_cnp_at)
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
	if (!frame_send_copy(qp->lane, &path, &headers, reserved, sizeof(reserved)))
		return 0;
	qp->congestion.next_cnp_at = qp->lane->now + qp->lane->congestion.cnp_interval_ns;
	lane_count(qp->lane, COUNTER_tx_cnp);
	return 1;
}

void congestion_notified(struct qp *qp)
{
	const struct lane *lane = qp->lane;

	if (lane->congestion.algorithm && lane->link.bits_per_second)
		lane->congestion.algorithm->notified(&qp->congestion, lane->now,
						     lane->link.bits_per_second);
}

static uint64_t time_to_send(const struct congestion *congestion, uint64_t bytes)
{
	return bytes * 8 * NS_PER_SECOND / congestion->rate;
}

uint32_t pacer_allowance(struct qp *qp, uint32_t budget)
{
	struct congestion *congestion = &qp->congestion;
	const struct lane *lane = qp->lane;
	uint64_t due;

	lane->congestion.algorithm->sending(congestion, lane->now, lane->link.bits_per_second);
	if (!congestion->rate)
		return budget;
	if (congestion->send_at > lane->now)
		return 0;
	if (lane->now - congestion->send_at > PACER_SLACK_NS)
		congestion->send_at = lane->now - PACER_SLACK_NS;
	due = 1 + (lane->now - congestion->send_at) / (time_to_send(congestion, qp->mtu) + 1);
	return (uint32_t)RTE_MIN(due, budget);
}

void pacer_charge(struct qp *qp, uint64_t bytes)
{
	if (qp->congestion.rate)
		qp->congestion.send_at += time_to_send(&qp->congestion, bytes);
}
