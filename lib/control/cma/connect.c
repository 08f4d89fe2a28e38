/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cma/connect.h"

#include "cm/ip_service.h"
#include "cm/mad.h"
#include "net/gids.h"

#define NOT_PENDING "no request waits for an answer: it has had one, or the peer has given up"

/* The connection manager gives -EINVAL for a wrong state, and for too much private data. */
static int explain(struct cma_request *req, int error, unsigned int private_max,
		   const char *otherwise)
{
	if (error != -EINVAL)
		return error;
	if (req->cmd.terms.private_len > private_max)
		return cma_refuse(req->session, EINVAL, "private_data_len is %u, and the limit %u",
				  req->cmd.terms.private_len, private_max);
	return cma_refuse(req->session, EINVAL, "%s", otherwise);
}

static int datagram_qp_attr(enum ibv_qp_state state, struct abi_modify *modify)
{
	static const uint32_t masks[] = {
		[IBV_QPS_INIT] = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
		[IBV_QPS_RTR] = IBV_QP_STATE,
		[IBV_QPS_RTS] = IBV_QP_STATE | IBV_QP_SQ_PSN,
	};

	modify->mask = masks[state];
	modify->attr.qp_state = state;
	modify->attr.port_num = 1;
	modify->attr.qkey = RDMA_UDP_QKEY;
	return 0;
}

int cma_cmd_qp_attr(struct cma_request *req)
{
	const struct cma_id *id = req->id;
	struct abi_modify *modify = &req->reply.modify;

	if (!id->device)
		return cma_refuse(id->session, EINVAL, "the id has no device yet");
	if (req->cmd.qp_state < IBV_QPS_INIT || req->cmd.qp_state > IBV_QPS_RTS)
		return cma_refuse(id->session, EINVAL, "qp_state must be INIT, RTR or RTS");
	if (id->qp_type == IBV_QPT_UD)
		return datagram_qp_attr(req->cmd.qp_state, modify);

	const int error = cm_qp_attr(id->connection, req->cmd.qp_state, modify);

	if (modify->mask & IBV_QP_MIN_RNR_TIMER)
		modify->attr.min_rnr_timer = id->min_rnr_timer;
	if ((modify->mask & IBV_QP_TIMEOUT) && id->has_ack_timeout)
		modify->attr.timeout = id->ack_timeout;
	return error ? cma_refuse(
			       id->session, -error,
			       "RTR and RTS need a peer, which the id has yet to hear from or has lost")
		     : 0;
}

int cma_cmd_connect(struct cma_request *req)
{
	struct cma_id *id = req->id;
	const struct cm_ip_header header = {id->src.addr, id->dst.addr, id->src.port};
	const struct cm_target target = {id->path, cm_service_id(id->port_space, id->dst.port),
					 id->qp_type};
	const unsigned int room =
		cm_private_len(id->qp_type == IBV_QPT_UD ? CM_SIDR_REQ : CM_REQ) - CM_IP_HEADER_LEN;

	if (id->state != CMA_ID_HAS_ROUTE)
		return cma_id_refuse(id, "have just resolved its route");
	if (req->cmd.terms.private_len > room || !cm_ip_header_push(&req->cmd.terms, &header))
		return cma_refuse(id->session, EINVAL, "private_data_len is %u, and the limit %u",
				  req->cmd.terms.private_len, room);

	const int error = cm_connect(id->device->cm, monotonic_ns(), &target, &req->cmd.terms, id,
				     &id->connection);

	if (!error)
		id->state = CMA_ID_CONNECTING;
	return error;
}

int cma_cmd_accept(struct cma_request *req)
{
	struct cma_id *id = req->id;

	req->cmd.terms.qkey = id->qp_type == IBV_QPT_UD ? RDMA_UDP_QKEY : 0;

	const int error = cm_accept(id->connection, monotonic_ns(), &req->cmd.terms);

	if (!error)
		id->state = CMA_ID_CONNECTING;
	return explain(req, error, cm_private_len(id->qp_type == IBV_QPT_UD ? CM_SIDR_REP : CM_REP),
		       NOT_PENDING);
}

int cma_cmd_reject(struct cma_request *req)
{
	const struct abi_cm_terms *terms = &req->cmd.terms;

	if (terms->reason != ABI_CM_REFUSED && terms->reason != ABI_CM_REFUSED_ECE)
		return -EINVAL;
	return explain(req, cm_reject(req->id->connection, monotonic_ns(), terms),
		       cm_private_len(req->id->qp_type == IBV_QPT_UD ? CM_SIDR_REP : CM_REJ),
		       NOT_PENDING);
}

int cma_cmd_establish(struct cma_request *req)
{
	return explain(req, cm_establish(req->id->connection), UINT8_MAX,
		       "no reply waits to be confirmed");
}

int cma_cmd_notify(struct cma_request *req)
{
	return explain(req, cm_notify(req->id->connection), UINT8_MAX,
		       "the id is not waiting for its peer to confirm");
}

int cma_cmd_disconnect(struct cma_request *req)
{
	return explain(req, cm_disconnect(req->id->connection, monotonic_ns()), UINT8_MAX,
		       "the id is not connected");
}

static struct cma_endpoint endpoint_of(const struct cma_id *id, struct ip_addr addr, uint16_t port)
{
	return (struct cma_endpoint){
		.family = ip_is_v4(&addr) ? AF_INET : AF_INET6,
		.port = port,
		.scope = is_link_local(&addr)
				 ? cma_gid(id->device, id->path.remote.sgid_index)->ifindex
				 : 0,
		.addr = addr,
	};
}

void *cma_id_requested(void *arg, struct cm_listener *listener, struct cm_connection *connection,
		       const struct abi_cm_terms *terms)
{
	struct cma_id *parent = listener->owner;
	struct cma_id *id = cma_id_new(parent->session, parent->port_space, parent->qp_type);

	if (!id)
		return NULL;

	struct cma_event *queued = cma_event_post(parent, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	struct cm_ip_header header;

	if (!queued) {
		cma_id_destroy(id);
		return NULL;
	}
	queued->child = id;
	queued->event.terms = *terms;
	cm_ip_header_pull(&queued->event.terms, &header);

	id->state = CMA_ID_REQUESTED;
	id->device = arg;
	id->connection = connection;
	id->path = cm_target_of(connection)->path;
	id->src = endpoint_of(id, header.dst, parent->src.port);
	/* Programs trust the peer's address, so take it from the packet, not the private data. */
	id->dst = endpoint_of(id,
			      ip_equal(&header.dst, &id->path.local)
				      ? ip_from_gid(id->path.remote.dgid)
				      : header.dst,
			      header.src_port);
	id->min_rnr_timer = parent->min_rnr_timer;
	return id;
}

static void on_resolved(struct cma_id *id, const struct cm_event *event)
{
	struct cma_event *queued;

	if (event->status != CM_SIDR_OK)
		queued = cma_event_post(id, RDMA_CM_EVENT_UNREACHABLE, event->status);
	else if (event->terms.qkey != RDMA_UDP_QKEY)
		queued = cma_event_post(id, RDMA_CM_EVENT_ADDR_ERROR, -EINVAL);
	else
		queued = cma_event_post(id, RDMA_CM_EVENT_ESTABLISHED, 0);
	if (queued) {
		queued->event.terms = event->terms;
		queued->event.ah = cm_ah_attr(&id->path.remote);
	}
}

void cma_id_event(void *owner, const struct cm_event *event)
{
	static const enum rdma_cm_event_type types[] = {
		[CM_EVENT_REPLY] = RDMA_CM_EVENT_CONNECT_RESPONSE,
		[CM_EVENT_ESTABLISHED] = RDMA_CM_EVENT_ESTABLISHED,
		[CM_EVENT_REJECTED] = RDMA_CM_EVENT_REJECTED,
		[CM_EVENT_UNREACHABLE] = RDMA_CM_EVENT_UNREACHABLE,
		[CM_EVENT_DISCONNECTED] = RDMA_CM_EVENT_DISCONNECTED,
		[CM_EVENT_TIMEWAIT_EXIT] = RDMA_CM_EVENT_TIMEWAIT_EXIT,
	};
	struct cma_id *id = owner;

	/* Programs expect no event before they accept. Their rdma_accept() will fail instead. */
	if (id->state == CMA_ID_REQUESTED)
		return;
	if (event->type == CM_EVENT_RESOLVED) {
		on_resolved(id, event);
		return;
	}

	struct cma_event *queued = cma_event_post(id, types[event->type], event->status);

	if (queued)
		queued->event.terms = event->terms;
}
