/* SPDX-License-Identifier: BSD-3-Clause */
/* A datagram socket's QP on one device. */
#pragma once

#include "rsocket/core/socket.h"

struct ud_qp {
	struct endpoint endpoint;
	uint32_t message_max; /* with the header */
	uint32_t send_depth;
	uint32_t outstanding;
	uint32_t next_slot;
	bool failed;
};

static inline struct ud_qp *ud_qp_of(struct endpoint *endpoint)
{
	return (struct ud_qp *)endpoint;
}

typedef void ud_deliver(struct rsocket *sock, const union address *from, const void *bytes,
			size_t len);

/* Adds it to the socket's endpoints. If it succeeds, the id is the QP's own. */
int ud_open(struct rsocket *sock, struct rdma_cm_id *id, struct ud_qp **opened);
void ud_close(struct ud_qp *qp);

bool ud_fits(const struct ud_qp *qp, const union address *from, size_t len);
ssize_t ud_send(struct ud_qp *qp, const union address *from, struct ibv_ah *ah, uint32_t qpn,
		struct transfer *transfer);
void ud_poll(struct ud_qp *qp, struct rsocket *sock, ud_deliver *deliver);
