/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's completion channels, completion queues and shared receive queues. */
#pragma once

#include "control/object.h"
#include "transport/queue/cq.h"
#include "transport/queue/recv_queue.h"

struct cq_object {
	struct object object;
	struct cq cq;
	struct cq_ring rings[2]; /* the one in use, and one to resize into */
};

struct srq_object {
	struct object object;
	struct recv_queue queue;
};

void channel_cmd_create(struct request *req);
void cq_cmd_create(struct request *req);
void cq_cmd_resize(struct request *req);
void srq_cmd_create(struct request *req);
void srq_cmd_arm(struct request *req);
void srq_cmd_query(struct request *req);
