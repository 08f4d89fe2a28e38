/* SPDX-License-Identifier: BSD-3-Clause */
/* Connecting, accepting, refusing and disconnecting. */
#include <string.h>
#include <sys/param.h>

#include "rdmacm.h"

#define RETRY_FOREVER 7

/* What a program gets that names no parameters. */
static const struct rdma_conn_param defaults = {
	.responder_resources = RDMA_MAX_RESP_RES,
	.initiator_depth = RDMA_MAX_INIT_DEPTH,
	.retry_count = RETRY_FOREVER,
	.rnr_retry_count = RETRY_FOREVER,
};

static int put_private_data(struct abi_cm_terms *terms, const void *data, uint8_t len)
{
	if (!data)
		return 0;
	if (len > sizeof(terms->private_data))
		return client_refuse("an rdma_cm call", EINVAL,
				     "no message has room for %u bytes of private data", len);
	memcpy(terms->private_data, data, len);
	terms->private_len = len;
	return 0;
}

/* The depths already in `terms` apply where the program asks for the maximum. */
static int put_parameters(struct abi_cm_terms *terms, struct rdma_cm_id *id,
			  const struct rdma_conn_param *param)
{
	if (!param && !id->qp && id->qp_type != IBV_QPT_UD)
		return client_refuse("rdma_connect or rdma_accept", EINVAL,
				     "the id has no QP, so conn_param must name one");
	if (!param)
		param = &defaults;
	if (param->responder_resources != RDMA_MAX_RESP_RES)
		terms->responder_resources = param->responder_resources;
	if (param->initiator_depth != RDMA_MAX_INIT_DEPTH)
		terms->initiator_depth = param->initiator_depth;
	if (abi_cm_is_reliable(id->qp_type) &&
	    MAX(terms->responder_resources, terms->initiator_depth) > LIMIT_RD_ATOMIC)
		return client_refuse("rdma_connect or rdma_accept", EINVAL,
				     "responder_resources and initiator_depth are at most %d",
				     LIMIT_RD_ATOMIC);
	terms->qpn = id->qp ? id->qp->qp_num : param->qp_num;
	terms->srq = id->qp ? id->qp->srq != NULL : param->srq;
	terms->flow_control = param->flow_control;
	terms->retry_count = param->retry_count;
	terms->rnr_retry_count = param->rnr_retry_count;
	terms->ece_options = id_of(id)->local_ece.options;
	return put_private_data(terms, param->private_data, param->private_data_len);
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct abi_cm_request request = {
		.op = ABI_CM_CONNECT,
		.terms.responder_resources = LIMIT_RD_ATOMIC,
		.terms.initiator_depth = LIMIT_RD_ATOMIC,
		.terms.ece_vendor = id_of(id)->local_ece.vendor_id,
	};
	const int error = put_parameters(&request.terms, id, conn_param);

	return id_complete(id, error ? error : id_call(id, request));
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct abi_cm_request request = {
		.op = ABI_CM_ACCEPT,
		.terms.responder_resources = MIN(id_of(id)->responder_resources, LIMIT_RD_ATOMIC),
		.terms.initiator_depth = MIN(id_of(id)->initiator_depth, LIMIT_RD_ATOMIC),
		/* A requester that speaks ECE insists on its own vendor in the reply. */
		.terms.ece_vendor = id_of(id)->remote_ece.vendor_id,
	};
	int error = put_parameters(&request.terms, id, conn_param);

	if (error)
		return result(error);
	if (id->qp_type == IBV_QPT_UD)
		return result(id_call(id, request));
	error = qp_connect(id, request.terms.responder_resources, request.terms.initiator_depth);
	if (error)
		return result(error);
	error = id_call(id, request);
	if (error)
		qp_fail(id);
	return id_complete(id, error);
}

static int reject(struct rdma_cm_id *id, enum abi_cm_reason reason, const void *data, uint8_t len)
{
	struct abi_cm_request request = {.op = ABI_CM_REJECT, .terms.reason = reason};
	const int error = put_private_data(&request.terms, data, len);

	return error ? error : id_call(id, request);
}

int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	return result(reject(id, ABI_CM_REFUSED, private_data, private_data_len));
}

int rdma_reject_ece(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	return result(reject(id, ABI_CM_REFUSED_ECE, private_data, private_data_len));
}

int connect_confirm(struct rdma_cm_id *id)
{
	int error = qp_connect(id, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH);

	if (!error)
		error = id_call(id, (struct abi_cm_request){.op = ABI_CM_ESTABLISH});
	if (error) {
		qp_fail(id);
		reject(id, ABI_CM_REFUSED, NULL, 0);
	}
	return error;
}

int rdma_establish(struct rdma_cm_id *id)
{
	return result(id->qp ? client_refuse(__func__, EINVAL,
					     "an id that has a QP is established without it")
			     : id_call(id, (struct abi_cm_request){.op = ABI_CM_ESTABLISH}));
}

int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
	return result(
		event == IBV_EVENT_COMM_EST
			? id_call(id, (struct abi_cm_request){.op = ABI_CM_NOTIFY})
			: client_refuse(__func__, EINVAL, "the only event is IBV_EVENT_COMM_EST"));
}

int rdma_disconnect(struct rdma_cm_id *id)
{
	const int error =
		id->verbs ? qp_fail(id)
			  : client_refuse_probe(__func__, EINVAL,
						"the id has no device, and so no connection");

	return id_complete(
		id, error ? error : id_call(id, (struct abi_cm_request){.op = ABI_CM_DISCONNECT}));
}

/* ECE values only travel through us: our QPs have no options to agree on. */
int rdma_set_local_ece(struct rdma_cm_id *id, struct ibv_ece *ece)
{
	if (!id || id->qp || !ece || !ece->vendor_id || ece->comp_mask)
		return refuse(EINVAL,
			      "it needs an id with no QP, a vendor_id, and a comp_mask of 0");
	id_of(id)->local_ece = *ece;
	return 0;
}

int rdma_get_remote_ece(struct rdma_cm_id *id, struct ibv_ece *ece)
{
	if (!id || id->qp || !ece)
		return refuse(EINVAL, "it needs an id with no QP");
	*ece = id_of(id)->remote_ece;
	return 0;
}
