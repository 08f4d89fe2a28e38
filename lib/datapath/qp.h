/* SPDX-License-Identifier: BSD-3-Clause */
/* What the workers see of a QP and of its multicast groups. The control thread owns the memory. */
#pragma once

#include <sys/queue.h>

#include "base/wheel.h"
#include "datapath/meter.h"
#include "transport/qp.h"

struct client;
struct port_queue;

/* Where a QP's packets come in: see migration.h. */
struct arrival {
	uint64_t since;
	uint8_t queue;
	uint8_t backoff;
};

struct dp_qp {
	/* Any worker may read these two, so they stay apart from what the owner writes. */
	struct port_queue *_Atomic pq;
	uint32_t qpn;
	const struct client *client; /* of an XRC target: that of its oldest handle */
	struct arrival arrival;	     /* The owner writes it only while packets stray. */

	alignas(CACHE_LINE) TAILQ_ENTRY(dp_qp) ready_link;
	bool ready;
	bool has_had_traffic;
	struct meter meter;
	struct timer timer;
	struct qp qp;
};

/* One QP's attachment to one multicast group. */
struct dp_membership {
	LIST_ENTRY(dp_membership) link;
	struct ip_addr group;
	struct dp_qp *dqp;
};
