/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program that goes only so far, or makes the mistake that its argument names. It checks what the
 * verbs return, and its caller checks the log. It never cleans up.
 */
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

static void do_nothing(void)
{
}

static void list_devices(void)
{
	ibv_free_device_list(ibv_get_device_list(NULL));
}

static void open_only(void)
{
	rig.context = open_device();
	assert_non_null(rig.context);
}

static void create_only(void)
{
	open_only();
	rig.pd = ibv_alloc_pd(rig.context);
	create_qp(ibv_create_cq(rig.context, 1, NULL, NULL, 0));
}

static void connect_only(void)
{
	rig_open(NULL);
}

static void send_one(void)
{
	rig_open(NULL);
	deliver(rig.sender, rig.receiver, 1);
}

/* Each twice, and on another QP. */
static void misuse_verbs(void)
{
	struct ibv_qp_attr attr = {.port_num = 1};
	const int for_init = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;

	rig_open(NULL);
	for (int i = 0; i < 2; i++) {
		struct ibv_qp *qp = create_qp(rig.sent);
		const struct ibv_sge sge = span(rig.memory.source, RIG_BYTES);

		attr.qp_state = IBV_QPS_INIT;
		assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT), EINVAL);
		assert_int_equal(ibv_modify_qp(qp, &attr, for_init | IBV_QP_DEST_QPN), EINVAL);
		attr.qp_state = IBV_QPS_RTS;
		assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE), EINVAL);
		assert_int_equal(post_send(qp, 0, sge, 0), EINVAL);
		assert_int_equal(post_recv(qp, 0, sge), EINVAL);
		assert_int_equal(post_send(rig.sender, 0, sge, IBV_SEND_INLINE), EINVAL);
		assert_refused(ibv_reg_mr(rig.pd, &attr, 1, IBV_ACCESS_REMOTE_WRITE), EINVAL);
		assert_refused(ibv_reg_mr(rig.pd, NULL, 1, 0), EFAULT);
		assert_refused(ibv_create_cq(rig.context, 0, NULL, NULL, 0), EINVAL);
		assert_int_equal(ibv_destroy_cq(rig.sent), EBUSY);
	}
	if (fork() == 0)
		_exit(ibv_alloc_pd(rig.context) != NULL);
	wait(NULL);
}

static void misuse_cm(void)
{
	struct sockaddr_in self = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	struct rdma_conn_param param = {.private_data = &rig, .private_data_len = 57};
	struct ibv_qp_init_attr attr = qp_attributes(NULL);
	struct rdma_cm_id *id;

	assert_int_equal(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP), 0);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(rdma_create_qp(id, NULL, &attr), -1);
		assert_int_equal(rdma_connect(id, &(struct rdma_conn_param){0}), -1);
	}
	assert_int_equal(rdma_resolve_addr(id, NULL, (struct sockaddr *)&self, 1000), 0);
	assert_int_equal(rdma_resolve_route(id, 1000), 0);
	assert_int_equal(rdma_connect(id, &param), -1);
}

static void probe(void)
{
	struct ibv_qp_init_attr attr;

	rig_open(NULL);
	attr = qp_attributes(rig.sent);
	for (attr.cap.max_inline_data = 1 << 20; !ibv_create_qp(rig.pd, &attr);)
		attr.cap.max_inline_data /= 2;
	assert_refused(ibv_reg_dmabuf_mr(rig.pd, 0, 1, 0, 0, 0), EOPNOTSUPP);
}

/* Connects the rig's sender anew, with no retries, and sends. The receiver expects PSN 0. */
static void send_astray(uint32_t qpn, uint32_t psn)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
				   .port_num = 1,
				   .ah_attr = own_address(1),
				   .path_mtu = IBV_MTU_1024,
				   .dest_qp_num = qpn,
				   .sq_psn = psn,
				   .timeout = 1};

	move_to(rig.sender, IBV_QPS_RESET);
	assert_int_equal(
		ibv_modify_qp(rig.sender, &attr,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
		0);
	attr.qp_state = IBV_QPS_RTR;
	assert_int_equal(ibv_modify_qp(rig.sender, &attr,
				       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
					       IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
					       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
			 0);
	attr.qp_state = IBV_QPS_RTS;
	assert_int_equal(ibv_modify_qp(rig.sender, &attr,
				       IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
					       IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
					       IBV_QP_MAX_QP_RD_ATOMIC),
			 0);
	printf("%u %u\n", rig.sender->qp_num, rig.receiver->qp_num);
	fflush(stdout);
	assert_int_equal(post_send(rig.sender, 1, span(rig.memory.source, 1), IBV_SEND_SIGNALED),
			 0);
	assert_int_equal(next_completion(rig.sent).status, IBV_WC_RETRY_EXC_ERR);
}

static void mistake_qpn(void)
{
	rig_open(NULL);
	send_astray(rig.receiver->qp_num ^ 0x800000, 0);
}

static void mistake_psn(void)
{
	rig_open(NULL);
	send_astray(rig.receiver->qp_num, 77);
}

static void forget_rtr(void)
{
	rig_open(NULL);
	move_to(rig.receiver, IBV_QPS_RESET);
	send_astray(rig.receiver->qp_num, 0);
}

/* Posts the receive only at the end of its input. */
static void receive_late(void)
{
	rig_open(NULL);
	assert_int_equal(ibv_modify_qp(rig.receiver, &(struct ibv_qp_attr){.min_rnr_timer = 20},
				       IBV_QP_MIN_RNR_TIMER),
			 0);
	assert_int_equal(post_send(rig.sender, 5, span(rig.memory.source, 1), IBV_SEND_SIGNALED),
			 0);
	assert_int_equal(getchar(), EOF);
	assert_int_equal(post_recv(rig.receiver, 0, span(rig.memory.target, 1)), 0);
	expect(rig.sent, 5);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{"nothing", do_nothing}, {"list", list_devices},    {"open", open_only},
		{"create", create_only}, {"connect", connect_only}, {"send", send_one},
		{"verbs", misuse_verbs}, {"cm", misuse_cm},	    {"probe", probe},
		{"qpn", mistake_qpn},	 {"psn", mistake_psn},	    {"rtr", forget_rtr},
		{"late", receive_late},
	};

	for (size_t i = 0; argc > 1 && i < COUNT_OF(cases); i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			_exit(argc > 2 ? EXIT_FAILURE : EXIT_SUCCESS);
		}
	}
	fputs("usage: verbs_mistakes CASE [fail]\n", stderr);
	return 2;
}
