/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * XRC domains and their SRQs. Each request to an XRC target QP names an SRQ, which supplies what an
 * RC QP has of its own: the protection domain, the receive queue and the CQ.
 */
#pragma once

#include "transport/queue/cq.h"
#include "transport/queue/recv_queue.h"

/* Domains are told apart by their addresses. */
struct xrc_domain {
	const struct id_table *srqs; /* of struct xrc_srq: those of all the device's domains */
};

struct xrc_srq {
	const struct xrc_domain *domain;
	uint32_t srqn;
	uint64_t cookie;
	struct recv_queue *queue;
	struct cq *cq;
};

/* NULL unless the domain has an SRQ with this number. */
static inline const struct xrc_srq *xrc_srq_find(const struct xrc_domain *domain, uint32_t srqn)
{
	const struct xrc_srq *srq = id_table_get(domain->srqs, srqn);

	return srq && srq->srqn == srqn && srq->domain == domain ? srq : NULL;
}
