/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/peer.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

void peer_exchange(const struct peer *peer, const void *ours, void *theirs, size_t len)
{
	require(write(peer->control, ours, len) == (ssize_t)len);
	require(recv(peer->control, theirs, len, MSG_WAITALL) == (ssize_t)len);
}

void peer_meet(const struct peer *peer)
{
	char token = 0;

	peer_exchange(peer, &token, &token, 1);
}

static int open_control(const char *host, const char *port)
{
	const struct addrinfo hints = {
		.ai_flags = AI_PASSIVE, .ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
	const int one = 1;
	struct addrinfo *address;
	int control = socket(AF_INET, SOCK_STREAM, 0);

	require(control >= 0 && getaddrinfo(host, port, &hints, &address) == 0);
	setsockopt(control, SOL_SOCKET, SO_REUSEADDR, &one, sizeof(one));
	setsockopt(control, IPPROTO_TCP, TCP_NODELAY, &one, sizeof(one));
	if (host) {
		require(connect(control, address->ai_addr, address->ai_addrlen) == 0);
	} else {
		require(bind(control, address->ai_addr, address->ai_addrlen) == 0 &&
			listen(control, 1) == 0);
		control = accept(control, NULL, NULL);
	}
	freeaddrinfo(address);
	return control;
}

void peer_open(struct peer *peer, const char *host, const char *port, unsigned int gid_index,
	       unsigned int timeout)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;
	struct ibv_port_attr attr;
	union ibv_gid gid;

	*peer = (struct peer){.pd = context ? ibv_alloc_pd(context) : NULL,
			      .gid_index = (uint8_t)gid_index,
			      .timeout = (uint8_t)timeout};
	require(context && peer->pd && !ibv_query_port(context, 1, &attr) &&
		!ibv_query_gid(context, 1, (int)gid_index, &gid));
	ibv_free_device_list(devices);
	peer->control = open_control(host, port);
	peer_exchange(peer, &gid, &peer->gid, sizeof(gid));
	peer_exchange(peer, &attr.active_mtu, &peer->mtu, sizeof(peer->mtu));
	if (peer->mtu > attr.active_mtu)
		peer->mtu = attr.active_mtu;
}

void peer_connect(const struct peer *peer, struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.qp_access_flags = PEER_ACCESS,
		.path_mtu = peer->mtu,
		.rq_psn = 0xffff80,
		.sq_psn = 0xffff80,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 1,
		.timeout = peer->timeout,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr = {.grh = {peer->gid, 0, peer->gid_index, 64, 0},
			    .is_global = 1,
			    .port_num = 1},
	};

	peer_exchange(peer, &qp->qp_num, &attr.dest_qp_num, sizeof(qp->qp_num));
	require(!ibv_modify_qp(
		qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	require(!ibv_modify_qp(qp, &attr,
			       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				       IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				       IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	require(!ibv_modify_qp(qp, &attr,
			       IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				       IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}
