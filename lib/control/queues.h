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
	struct recv_ring spare; /* takes turns with `queue.first` in resizes */
	uint32_t srqn;		/* 0 but for XRC */
};

/* Makes the SRQ that the request describes, as object_create() does. It uses `cq` and `xrcd`. */
void *srq_create(struct request *req, const struct object_class *class, void *cq, void *xrcd);

void channel_cmd_create(struct request *req);
void cq_cmd_create(struct request *req);
void cq_cmd_resize(struct request *req);
void srq_cmd_create(struct request *req);
void srq_cmd_modify(struct request *req);
void srq_cmd_query(struct request *req);
