/* SPDX-License-Identifier: BSD-3-Clause */
/* ibv_modify_qp(): which state transitions are allowed, and with which attributes. */
#pragma once

#include "transport/qp.h"

/* The attributes, beside IBV_QP_STATE, that the transition to this state requires. */
uint32_t qp_required_attributes(const struct qp *qp, enum ibv_qp_state to);

/* Returns NULL, or why the change must be refused. */
const char *qp_check_modify(const struct qp *qp, const struct ibv_qp_attr *attr, uint32_t mask);

/* Puts such a refusal into words that name the states, and the attributes at fault. */
void qp_explain_refusal(const struct qp *qp, const struct ibv_qp_attr *attr, uint32_t mask,
			const char *refusal, char *text, size_t size);

/* Makes a change that has passed the check. `path` goes with IBV_QP_AV. Call qp_transmit() next. */
void qp_modify(struct qp *qp, const struct ibv_qp_attr *attr, uint32_t mask,
	       const struct path *path);

void qp_query(const struct qp *qp, struct ibv_qp_attr *attr);

static inline uint32_t mtu_bytes(enum ibv_mtu mtu)
{
	return 128U << mtu;
}
