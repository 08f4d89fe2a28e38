/* SPDX-License-Identifier: BSD-3-Clause */
/* group_member GID_INDEX GROUP [TEXT]: sends TEXT to a group, or prints what comes to it. */
#include <arpa/inet.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

#define GRH_LEN 40
#define MULTICAST_QPN 0xffffff
#define QKEY 0x1234
#define REQUIRE(condition) ((condition) ? (void)0 : errx(1, "not so: %s", #condition))

static char buffer[256];

static void make_ready(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY};

	REQUIRE(!ibv_modify_qp(qp, &attr,
			       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
}

static void complete(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) == 0)
		continue;
	REQUIRE(wc.status == IBV_WC_SUCCESS);
}

static void send_to(struct ibv_qp *qp, struct ibv_sge *sge, struct ibv_ah_attr *address)
{
	struct ibv_send_wr *bad,
		request = {
			.sg_list = sge,
			.num_sge = 1,
			.opcode = IBV_WR_SEND,
			.send_flags = IBV_SEND_SIGNALED,
			.wr.ud = {ibv_create_ah(qp->pd, address), MULTICAST_QPN, QKEY},
		};

	REQUIRE(request.wr.ud.ah && !ibv_post_send(qp, &request, &bad));
	complete(qp->send_cq);
	REQUIRE(!ibv_destroy_ah(request.wr.ud.ah));
}

static void listen_to(struct ibv_qp *qp, struct ibv_sge *sge, const union ibv_gid *group)
{
	struct ibv_recv_wr *bad, request = {.sg_list = sge, .num_sge = 1};

	REQUIRE(!ibv_post_recv(qp, &request, &bad) && !ibv_attach_mcast(qp, group, 0));
	REQUIRE(puts("joined") >= 0 && !fflush(stdout));
	complete(qp->recv_cq);
	REQUIRE(puts(&buffer[GRH_LEN]) >= 0 && !ibv_detach_mcast(qp, group, 0));
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_cq *cq = pd ? ibv_create_cq(context, 1, NULL, NULL, 0) : NULL;
	struct ibv_mr *mr =
		cq ? ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE) : NULL;
	struct ibv_qp_init_attr wish = {
		.send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_UD};
	struct ibv_qp *qp = mr ? ibv_create_qp(pd, &wish) : NULL;
	struct ibv_ah_attr address = {.is_global = 1, .port_num = 1};
	struct ibv_sge sge;

	REQUIRE(qp && argc > 2 && inet_pton(AF_INET6, argv[2], &address.grh.dgid) == 1);
	address.grh.sgid_index = (uint8_t)strtoul(argv[1], NULL, 10);
	sge = (struct ibv_sge){(uintptr_t)buffer, sizeof(buffer) - 1, mr->lkey};
	make_ready(qp);
	if (argc > 3) {
		sge.length = (uint32_t)snprintf(buffer, sizeof(buffer), "%.100s", argv[3]);
		send_to(qp, &sge, &address);
	} else {
		listen_to(qp, &sge, &address.grh.dgid);
	}
	ibv_free_device_list(devices);
	return ibv_destroy_qp(qp) || ibv_dereg_mr(mr) || ibv_destroy_cq(cq) || ibv_dealloc_pd(pd) ||
	       ibv_close_device(context);
}
