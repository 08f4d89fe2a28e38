/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/congestion/rate.h"

#define NS_PER_SECOND 1000000000ULL
/* Timers are this coarse, so a QP that wakes late may catch up by this much. */
#define PACER_SLACK_NS 40000

void congestion_notified(struct congestion *congestion, const struct transport *transport)
{
	if (transport->congestion.algorithm && transport->link.bits_per_second)
		transport->congestion.algorithm->notified(congestion, transport->now,
							  transport->link.bits_per_second);
}

static uint64_t time_to_send(const struct congestion *congestion, uint64_t bytes)
{
	return bytes * 8 * NS_PER_SECOND / congestion->rate;
}

uint32_t pacer_allowance(struct congestion *congestion, const struct transport *transport,
			 uint32_t mtu, uint32_t budget)
{
	uint64_t due;

	transport->congestion.algorithm->sending(congestion, transport->now,
						 transport->link.bits_per_second);
	if (!congestion->rate)
		return budget;
	if (congestion->send_at > transport->now)
		return 0;
	if (transport->now - congestion->send_at > PACER_SLACK_NS)
		congestion->send_at = transport->now - PACER_SLACK_NS;
	due = 1 + (transport->now - congestion->send_at) / (time_to_send(congestion, mtu) + 1);
	return (uint32_t)RTE_MIN(due, budget);
}

void pacer_charge(struct congestion *congestion, uint64_t bytes)
{
	if (congestion->rate)
		congestion->send_at += time_to_send(congestion, bytes);
}
