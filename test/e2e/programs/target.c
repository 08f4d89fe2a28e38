/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * target PEER_GID: QPs and a region for hand-made frames to aim at. Prints their numbers as JSON
 * and, at the end of its input, the region in hexadecimal.
 */
#include <arpa/inet.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdio.h>

#define PEER_QPN 0x77
#define FIRST_PSN 0x1000
#define QKEY 0x11111111
#define RECEIVE_LEN 64
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

static _Alignas(8) uint8_t region[2048];

static void *need(void *object, const char *what)
{
	if (!object)
		err(1, "%s", what);
	return object;
}

static void move(struct ibv_qp *qp, struct ibv_qp_attr attr, int mask)
{
	if (ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask) != 0)
		errx(1, "cannot move a QP to state %d", attr.qp_state);
}

static struct ibv_qp *make_qp(struct ibv_pd *pd, struct ibv_cq *cq, enum ibv_qp_type type,
			      unsigned int access)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
		.qp_type = type,
	};
	const struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.qkey = QKEY,
		.qp_access_flags = access,
	};
	struct ibv_qp *qp = need(ibv_create_qp(pd, &init), "QP");

	move(qp, attr,
	     IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		     (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
	return qp;
}

static void connect_to(struct ibv_qp *qp, const union ibv_gid *peer)
{
	const struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = IBV_MTU_256,
		.dest_qp_num = PEER_QPN,
		.rq_psn = FIRST_PSN,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = 12,
		.ah_attr = {.is_global = 1,
			    .port_num = 1,
			    .grh = {.dgid = *peer, .sgid_index = 1, .hop_limit = 64}},
	};

	move(qp, attr,
	     IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
}

static void serve(struct ibv_pd *pd, struct ibv_cq *cq, const union ibv_gid *peer)
{
	struct ibv_mr *mr =
		need(ibv_reg_mr(pd, region, sizeof(region), IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS),
		     "MR");
	struct ibv_qp *open = make_qp(pd, cq, IBV_QPT_RC, REMOTE_ACCESS);
	struct ibv_qp *closed = make_qp(pd, cq, IBV_QPT_RC, 0);
	struct ibv_qp *idle = make_qp(pd, cq, IBV_QPT_RC, REMOTE_ACCESS);
	struct ibv_qp *datagram = make_qp(pd, cq, IBV_QPT_UD, 0);
	struct ibv_sge buffer = {(uintptr_t)region, RECEIVE_LEN, mr->lkey};
	struct ibv_recv_wr receive = {.sg_list = &buffer, .num_sge = 1}, *refused;

	connect_to(open, peer);
	connect_to(closed, peer);
	move(datagram, (struct ibv_qp_attr){.qp_state = IBV_QPS_RTR}, 0);
	if (ibv_post_recv(open, &receive, &refused) != 0)
		errx(1, "cannot post a receive");

	printf("{\"open\": %u, \"closed\": %u, \"idle\": %u, \"datagram\": %u, \"va\": %" PRIuPTR
	       ", \"rkey\": %u, \"size\": %zu}\n",
	       open->qp_num, closed->qp_num, idle->qp_num, datagram->qp_num, (uintptr_t)region,
	       mr->rkey, sizeof(region));
	fflush(stdout);
	while (getchar() != EOF)
		;
	if (ibv_destroy_qp(open) || ibv_destroy_qp(closed) || ibv_destroy_qp(idle) ||
	    ibv_destroy_qp(datagram) || ibv_dereg_mr(mr))
		errx(1, "cannot destroy the QPs");
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = need(ibv_get_device_list(NULL), "devices");
	struct ibv_context *context = need(ibv_open_device(need(devices[0], "device")), "context");
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "PD");
	struct ibv_cq *cq = need(ibv_create_cq(context, 8, NULL, NULL, 0), "CQ");
	union ibv_gid peer;

	ibv_free_device_list(devices);
	if (argc != 2 || inet_pton(AF_INET6, argv[1], &peer) != 1)
		errx(2, "usage: target PEER_GID");
	serve(pd, cq, &peer);
	for (size_t i = 0; i < sizeof(region); i++)
		printf("%02x", region[i]);
	return ibv_destroy_cq(cq) || ibv_dealloc_pd(pd) || ibv_close_device(context);
}
