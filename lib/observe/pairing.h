/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * On the wire a wrong QP number or PSN is only silence. When one daemon has both ends of a
 * connection, it can compare what their programs have set.
 */
#pragma once

#include "control/client.h"
#include "datapath/qp.h"

/* A QP as its program has set it up. Only the control thread's requests change these. */
struct pairing_end {
	uint32_t qpn;
	uid_t uid;
	enum ibv_qp_type type;
	enum ibv_qp_state state;
	struct ip_addr address;
	struct ip_addr peer;
	uint32_t peer_qpn;
	uint32_t sq_psn;
	uint32_t rq_psn;
};

struct pairing_end pairing_end_of(const struct dp_qp *dqp);

/* Writes why the packets of `sender` find no taker, if that can be told. Else returns false. */
bool pairing_explain(const struct device *device, const struct pairing_end *sender, char *text,
		     size_t size);

/*
 * After ABI_MODIFY_QP has succeeded, warns of PSNs that disagree. That can't wait for a failure: if
 * the sender's is a little behind, its first messages pass for duplicates and are acknowledged.
 */
void pairing_check(struct request *req);
