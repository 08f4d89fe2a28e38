/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Explains to `on_failure`, in one sentence, why a QP is about to fail. The details are worked out
 * here, so that the checks that every packet passes need only say yes or no.
 */
#pragma once

#include "transport/qp/state.h"

#define FAILURE_TEXT_MAX 320

/* The oldest send WQE is about to complete with this status. */
__rte_cold void failure_of_wqe(const struct qp *qp, enum ibv_wc_status status);

/* The responder refuses this packet, for the reason that it has been counted under. */
__rte_cold void failure_of_packet(const struct qp *qp, const struct packet *packet,
				  enum counter reason);

/* The kernel has refused to store the payload of an incoming packet. */
__rte_cold void failure_of_write(const struct qp *qp, struct write_tag tag);

/* The memory for the rest of a READ response is no longer accessible. */
__rte_cold void failure_of_response(const struct qp *qp, const struct sgl *sgl);

__rte_cold void failure_of_cq(const struct qp *qp);

/* These two go to `on_stall`: the oldest send WQE gets nowhere, but may be retried for ever. */
__rte_cold void stall_of_rnr(const struct qp *qp, unsigned int seconds);
__rte_cold void stall_of_silence(const struct qp *qp);
