/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include <stdlib.h>
#include <time.h>

#define PATIENCE_S 30

struct rig rig;

void skip_if_in_process(void)
{
	if (getenv("UROCE_ENGINE"))
		skip();
}

struct ibv_context *open_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = list && list[0] ? ibv_open_device(list[0]) : NULL;

	ibv_free_device_list(list);
	return context;
}

struct ibv_ah_attr own_address(uint8_t gid_index)
{
	struct ibv_ah_attr attr = {
		.grh = {.sgid_index = gid_index, .hop_limit = 64},
		.is_global = 1,
		.port_num = 1,
	};

	assert_int_equal(ibv_query_gid(rig.context, 1, gid_index, &attr.grh.dgid), 0);
	return attr;
}

struct ibv_qp_init_attr qp_attributes(struct ibv_cq *cq)
{
	return (struct ibv_qp_init_attr){
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {RIG_DEPTH, RIG_DEPTH, 2, 2, 0},
		.qp_type = IBV_QPT_RC,
	};
}

struct ibv_qp *create_qp(struct ibv_cq *cq)
{
	struct ibv_qp_init_attr attr = qp_attributes(cq);
	struct ibv_qp *qp = ibv_create_qp(rig.pd, &attr);

	assert_non_null(qp);
	return qp;
}

void connect_to_peer(struct ibv_qp *qp, struct ibv_ah_attr address, uint32_t qpn, enum ibv_mtu mtu)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = RIG_ACCESS,
		.ah_attr = address,
		.path_mtu = mtu,
		.dest_qp_num = qpn,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 1,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]), 0);
}

void connect_qps(struct ibv_qp *a, struct ibv_qp *b)
{
	connect_to_peer(a, own_address(1), b->qp_num, IBV_MTU_1024);
	if (a != b)
		connect_to_peer(b, own_address(1), a->qp_num, IBV_MTU_1024);
}

void move_to(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = {.qp_state = state};

	assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE), 0);
}

int rig_open(void **state)
{
	rig = (struct rig){.context = open_device()};
	assert_non_null(rig.context);
	rig.pd = ibv_alloc_pd(rig.context);
	rig.channel = ibv_create_comp_channel(rig.context);
	rig.sent = ibv_create_cq(rig.context, RIG_DEPTH, NULL, NULL, 0);
	rig.received = ibv_create_cq(rig.context, RIG_DEPTH, &rig, rig.channel, 0);
	rig.mr = ibv_reg_mr(rig.pd, &rig.memory, sizeof(rig.memory), RIG_ACCESS);
	assert_true(rig.channel && rig.sent && rig.received && rig.mr);
	rig.sender = create_qp(rig.sent);
	rig.receiver = create_qp(rig.received);
	connect_qps(rig.sender, rig.receiver);
	for (int i = 0; i < RIG_BYTES; i++)
		rig.memory.source[i] = (char)(i % 251 + 1);
	return 0;
}

int rig_close(void **state)
{
	return (rig.sender && ibv_destroy_qp(rig.sender)) ||
	       (rig.receiver && ibv_destroy_qp(rig.receiver)) || ibv_destroy_cq(rig.sent) ||
	       (rig.received && ibv_destroy_cq(rig.received)) ||
	       ibv_destroy_comp_channel(rig.channel) || ibv_dereg_mr(rig.mr) ||
	       ibv_dealloc_pd(rig.pd) || ibv_close_device(rig.context);
}

struct ibv_sge span(const void *first, uint32_t length)
{
	return (struct ibv_sge){(uintptr_t)first, length, rig.mr->lkey};
}

int post_send(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge, unsigned int flags)
{
	struct ibv_send_wr wr = {
		.wr_id = id,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = flags,
	};
	struct ibv_send_wr *bad;

	return ibv_post_send(qp, &wr, &bad);
}

int post_recv(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge)
{
	struct ibv_recv_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1};
	struct ibv_recv_wr *bad;

	return ibv_post_recv(qp, &wr, &bad);
}

struct ibv_wc next_completion(struct ibv_cq *cq)
{
	const time_t deadline = time(NULL) + PATIENCE_S;
	struct ibv_wc wc;
	int count;

	do
		count = ibv_poll_cq(cq, 1, &wc);
	while (count == 0 && time(NULL) < deadline);
	assert_int_equal(count, 1);
	return wc;
}

struct ibv_wc expect(struct ibv_cq *cq, uint64_t id)
{
	const struct ibv_wc wc = next_completion(cq);

	assert_string_equal(ibv_wc_status_str(wc.status), "success");
	assert_int_equal(wc.wr_id, id);
	return wc;
}

void expect_none(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(cq, 1, &wc), 0);
}

void deliver(struct ibv_qp *sender, struct ibv_qp *receiver, uint64_t id)
{
	assert_int_equal(post_recv(receiver, id, span(&rig.memory.target[id], 1)), 0);
	assert_int_equal(post_send(sender, id, span(&rig.memory.source[id], 1), IBV_SEND_SIGNALED),
			 0);
	expect(sender->send_cq, id);
}
