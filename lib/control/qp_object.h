/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP as one of a client's objects. */
#pragma once

#include "control/object.h"
#include "datapath/qp.h"

struct qp_object {
	struct object object;
	struct dp_qp *dqp;
	bool is_alias; /* of an XRC target that an older handle stands for in the status */
};

/* The QP that a request names. Fails the request and returns NULL if the client has none such. */
static inline struct dp_qp *qp_find(struct request *req)
{
	struct qp_object *found = object_find(req, req->cmd.handle, OBJECT_QP);

	return found ? found->dqp : NULL;
}
