/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Says in one sentence why a QP is about to fail, to the context's `on_failure`. The details are
 * worked out here, afterwards, so that the checks on the way of every packet need only say yes or
 * no.
 */
#pragma once

#include "transport/qp/state.h"

#define FAILURE_TEXT_MAX 320

/* The oldest send request is about to end with this status. */
__rte_cold void failure_of_wqe(const struct qp *qp, enum ibv_wc_status status);

/* The responder refuses this packet, for the reason that it has been counted under. */
__rte_cold void failure_of_packet(const struct qp *qp, const struct packet *packet,
				  enum counter reason);

/* What is left of a READ can no longer be read. */
__rte_cold void failure_of_response(const struct qp *qp, const struct ibv_sge *sge);

__rte_cold void failure_of_cq(const struct qp *qp);
