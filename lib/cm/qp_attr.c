/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two ends agreed, as arguments for ibv_modify_qp(). */
#include <errno.h>

#include "cm/connection.h"

struct ibv_ah_attr cm_ah_attr(const struct abi_address *address)
{
	struct ibv_ah_attr attr = {
		.grh.flow_label = address->flow_label,
		.grh.sgid_index = address->sgid_index,
		.grh.hop_limit = address->hop_limit,
		.grh.traffic_class = address->traffic_class,
		.sl = address->sl,
		.is_global = 1,
		.port_num = 1,
	};

	memcpy(attr.grh.dgid.raw, address->dgid, sizeof(address->dgid));
	return attr;
}

static void to_init(const struct cm_connection *connection, struct abi_modify *modify)
{
	modify->mask |= IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	modify->attr.port_num = 1;
	if (!connection)
		return;
	modify->attr.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (connection->responder_resources)
		modify->attr.qp_access_flags |=
			IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC | ABI_ACCESS_FLUSH_GLOBAL;
}

static void to_rtr(const struct cm_connection *connection, struct abi_modify *modify)
{
	modify->mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	modify->attr.ah_attr = cm_ah_attr(&connection->target.path.remote);
	modify->attr.path_mtu = connection->target.path.mtu;
	modify->attr.dest_qp_num = connection->remote_qpn;
	modify->attr.rq_psn = connection->receive_psn;
	if (connection->target.qp_type == IBV_QPT_UC)
		return;
	modify->mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	modify->attr.max_dest_rd_atomic = connection->responder_resources;
}

static void to_rts(const struct cm_connection *connection, struct abi_modify *modify)
{
	modify->mask |= IBV_QP_SQ_PSN;
	modify->attr.sq_psn = connection->send_psn;
	if (connection->target.qp_type == IBV_QPT_UC)
		return;
	modify->mask |=
		IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	modify->attr.timeout = connection->target.path.ack_timeout;
	modify->attr.retry_cnt = connection->retry_count;
	modify->attr.rnr_retry = connection->rnr_retry_count;
	modify->attr.max_rd_atomic = connection->initiator_depth;
}

int cm_qp_attr(const struct cm_connection *connection, enum ibv_qp_state state,
	       struct abi_modify *modify)
{
	const bool knows_peer =
		connection && connection->state > CM_AWAIT_REP && connection->state <= CM_CONNECTED;

	*modify = (struct abi_modify){.mask = IBV_QP_STATE, .attr.qp_state = state};
	if (state == IBV_QPS_INIT)
		to_init(connection, modify);
	else if (state == IBV_QPS_RTR && knows_peer)
		to_rtr(connection, modify);
	else if (state == IBV_QPS_RTS && knows_peer)
		to_rts(connection, modify);
	else
		return -EINVAL;
	return 0;
}
