/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's completion channels, completion queues and shared receive queues. */
#pragma once

#include "control/client.h"
#include "transport/queue/cq.h"
#include "transport/queue/recv_queue.h"

struct hosted_cq {
	struct object object;
	struct object *channel;
	struct object *segment;
	struct cq cq;
	struct cq_ring rings[2]; /* the one in use, and one to resize into */
};

struct hosted_srq {
	struct object object;
	struct object *pd;
	struct object *segment;
	struct recv_queue queue;
};

void channel_serve_create(struct call *call);
void cq_serve_create(struct call *call);
void cq_serve_resize(struct call *call);
void srq_serve_create(struct call *call);
void srq_serve_arm(struct call *call);
void srq_serve_query(struct call *call);
