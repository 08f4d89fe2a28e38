/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's state, which polling a CQ updates too. */
#pragma once

#include "client/device/event_source.h"
#include "client/queue/work_queue.h"

/* struct ibv_qp_ex as rdma-core 45 extended it, for programs that have newer headers than ours. */
struct client_qp_ex {
	uint8_t older[offsetof(struct ibv_qp_ex, wr_atomic_write) + sizeof(void (*)(void))];
	void (*wr_flush)(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t va, size_t length,
			 uint8_t placement, uint8_t selectivity);
};

struct client_qp {
	union {
		struct ibv_qp verbs; /* its mutex orders changes of state */
		struct ibv_qp_ex extended;
		struct client_qp_ex newer;
	};

	/* Under the send queue's lock. */
	struct client_work_queue send;
	uint32_t opcodes; /* a bit for each enum ibv_wr_opcode that the transport has */
	uint32_t max_inline;
	uint32_t pd_handle;
	bool fenced;	    /* a fenced request may still be waiting... */
	uint32_t fence_end; /* ...in the slot before this index */
	int batch_error;    /* for whoever builds a batch over several calls */

	_Atomic uint32_t send_retired; /* written by whoever polls the send CQ */
	struct client_work_queue recv;
	struct outstanding *outstanding; /* that queue's, or its SRQ's */
	bool signal_all;
	struct client_xrcd *xrcd; /* of an XRC target, which has no queues */
	struct client_event_source source;
	LIST_ENTRY(client_qp) link; /* among its send CQ's senders */
	LIST_ENTRY(client_qp) receiver_link;
};

static inline struct client_qp *client_qp_of(struct ibv_qp *verbs)
{
	return (struct client_qp *)verbs;
}
