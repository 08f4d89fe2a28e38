/* SPDX-License-Identifier: BSD-3-Clause */
/* xrc_peer serve|call IP PORT: an XRC connection through rdma_cm, which supplies every part. */
#include "cm_steps.h"

static char bytes[3000];

static struct rdma_cm_id *endpoint(bool serving, const char *ip, const char *port)
{
	const struct rdma_addrinfo hints = {
		.ai_flags = serving ? RAI_PASSIVE : 0,
		.ai_qp_type = serving ? IBV_QPT_XRC_RECV : IBV_QPT_XRC_SEND,
		.ai_port_space = RDMA_PS_IB,
	};
	struct ibv_qp_init_attr attr = {.cap = {.max_send_wr = 1, .max_send_sge = 1},
					.sq_sig_all = 1};
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	MUST(rdma_getaddrinfo(ip, port, &hints, &info) == 0);
	MUST(rdma_create_ep(&id, info, NULL, &attr) == 0);
	rdma_freeaddrinfo(info);
	return id;
}

static void serve(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct ibv_wc wc;
	uint32_t srqn;

	MUST(rdma_listen(listener, 0) == 0 && rdma_get_request(listener, &id) == 0);
	MUST(rdma_create_srq(id, NULL, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}}) == 0);
	MUST(ibv_get_srq_num(id->srq, &srqn) == 0);
	mr = rdma_reg_msgs(id, bytes, sizeof(bytes));
	MUST(mr && rdma_post_recv(id, NULL, bytes, sizeof(bytes), mr) == 0);
	MUST(rdma_accept(id, &(struct rdma_conn_param){&srqn, sizeof(srqn),
						       .rnr_retry_count = 7}) == 0);
	MUST(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	MUST(wc.byte_len == sizeof(bytes) && bytes[sizeof(bytes) - 1] == 'x');
	printf("qpn %u srqn %u\n", id->qp->qp_num, srqn);
	expect(id->channel, RDMA_CM_EVENT_DISCONNECTED);
	MUST(ibv_dereg_mr(mr) == 0);
	rdma_destroy_ep(id);
}

static void call(struct rdma_cm_id *id)
{
	struct ibv_mr *mr = rdma_reg_msgs(id, memset(bytes, 'x', sizeof(bytes)), sizeof(bytes));
	struct ibv_sge sge = {(uintptr_t)bytes, sizeof(bytes), mr->lkey};
	struct ibv_send_wr wr = {.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND}, *bad;
	struct ibv_wc wc;

	MUST(rdma_connect(id, NULL) == 0);
	memcpy(&wr.qp_type.xrc.remote_srqn, id->event->param.conn.private_data, sizeof(uint32_t));
	MUST(ibv_post_send(id->qp, &wr, &bad) == 0);
	MUST(rdma_get_send_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	MUST(ibv_dereg_mr(mr) == 0);
}

int main(int argc, char **argv)
{
	MUST(argc == 4);

	const bool serving = strcmp(argv[1], "serve") == 0;
	struct rdma_cm_id *id = endpoint(serving, argv[2], argv[3]);

	(serving ? serve : call)(id);
	rdma_destroy_ep(id);
	return 0;
}
