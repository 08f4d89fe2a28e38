/* SPDX-License-Identifier: BSD-3-Clause */
/* Short payloads are copied as they are posted, which saves the engine a system call for each. */
#pragma once

#include "client/qp_state.h"

/* The opcodes whose segments are read, as opposed to written or unused. */
#define OPCODES_WITH_PAYLOAD                                                           \
	(1U << IBV_WR_SEND | 1U << IBV_WR_SEND_WITH_IMM | 1U << IBV_WR_SEND_WITH_INV | \
	 1U << IBV_WR_RDMA_WRITE | 1U << IBV_WR_RDMA_WRITE_WITH_IMM | 1U << IBV_WR_ATOMIC_WRITE)

static inline bool has_payload(const struct abi_send_wqe *wqe)
{
	return OPCODES_WITH_PAYLOAD & (1U << wqe->opcode);
}

/*
 * Makes inline what it can of the WQEs that are not yet published, in their slots or in bounce
 * buffers. The rest go to the engine as they are. The send queue must be locked.
 */
void client_copy_payloads(struct client_qp *qp);
