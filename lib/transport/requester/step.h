/* SPDX-License-Identifier: BSD-3-Clause */
/* What sending a packet for the first time and sending it again have in common. */
#pragma once

#include <errno.h>

#include "transport/qp/error.h"
#include "transport/qp/send_wqe.h"

enum step {
	STEP_DONE,
	STEP_WAIT,    /* for a response, a timer or a doorbell */
	STEP_HELD,    /* the congestion window is full */
	STEP_STARVED, /* no mbuf was free: try again soon */
	STEP_FAULTED, /* a page is being faulted in: try again soon */
};

static inline enum step refuse(struct qp *qp, uint32_t index, enum ibv_wc_status status)
{
	if (index == qp->sq.completed) {
		transport_count(qp->transport, COUNTER_bad_requests);
		qp_fail_send(qp, status);
	}
	return STEP_WAIT;
}

static inline enum step source_failed(struct qp *qp, uint32_t index, int error)
{
	if (error == -EFAULT)
		return refuse(qp, index, IBV_WC_LOC_PROT_ERR);
	transport_count_wait(qp->transport, error);
	return error == -EAGAIN ? STEP_FAULTED : STEP_STARVED;
}

/* As on a NIC, the buffers of a READ or an atomic are checked only when its response arrives. */
static inline bool payload_is_valid(const struct send_wqe *wqe)
{
	return wqe_kind(wqe->head.opcode)->scatters || sgl_is_valid(&wqe->sgl);
}

static inline uint32_t payload_len(const struct replay_entry *entry)
{
	return opcode_traits(entry->headers.opcode) & HAS_PAYLOAD ? entry->len : 0;
}
