/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC: domains that contexts share through a file, and target QPs that serve them all. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

/* What one process would have of a domain. To the engine, each context is another client. */
struct member {
	struct ibv_context *context;
	struct ibv_xrcd *xrcd;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_mr *mr;
	uint32_t srqn;
	char bytes[RIG_BYTES];
};

static int new_file(void)
{
	return memfd_create("xrcd", MFD_CLOEXEC);
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, int fd, int flags)
{
	struct ibv_xrcd_init_attr attr = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd,
					  flags};

	return ibv_open_xrcd(context, &attr);
}

static int reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, flags | O_CLOEXEC);
}

static void join(struct member *member, int fd)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = {RIG_DEPTH, 1, 0},
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
	};

	*member = (struct member){.context = open_device()};
	attr.xrcd = member->xrcd = open_xrcd(member->context, fd, O_CREAT);
	attr.pd = member->pd = ibv_alloc_pd(member->context);
	attr.cq = member->cq = ibv_create_cq(member->context, RIG_DEPTH, NULL, NULL, 0);
	member->mr = ibv_reg_mr(member->pd, member->bytes, RIG_BYTES, RIG_ACCESS);
	member->srq = ibv_create_srq_ex(member->context, &attr);
	assert_true(member->mr && member->srq);
	assert_int_equal(ibv_get_srq_num(member->srq, &member->srqn), 0);
}

static void leave(struct member *member)
{
	assert_int_equal(ibv_destroy_srq(member->srq), 0);
	assert_int_equal(ibv_close_xrcd(member->xrcd) | ibv_destroy_cq(member->cq) |
				 ibv_dereg_mr(member->mr),
			 0);
	assert_int_equal(ibv_dealloc_pd(member->pd), 0);
	assert_int_equal(ibv_close_device(member->context), 0);
}

static void post_to(struct member *member, uint64_t id)
{
	struct ibv_sge sge = {(uintptr_t)member->bytes, RIG_BYTES, member->mr->lkey};
	struct ibv_recv_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1}, *bad;

	assert_int_equal(ibv_post_srq_recv(member->srq, &wr, &bad), 0);
}

static struct ibv_qp *create_target(struct ibv_xrcd *xrcd)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd};

	return ibv_create_qp_ex(xrcd->context, &attr);
}

static struct ibv_qp *open_target(struct ibv_xrcd *xrcd, uint32_t qpn)
{
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = qpn,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	return ibv_open_qp(xrcd->context, &attr);
}

/* Makes the rig's sender an XRC initiator, connected to this target. */
static void connect_initiator(struct ibv_qp *target)
{
	struct ibv_qp_init_attr attr = qp_attributes(rig.sent);

	attr.qp_type = IBV_QPT_XRC_SEND;
	attr.recv_cq = NULL;
	assert_int_equal(ibv_destroy_qp(rig.sender), 0);
	rig.sender = ibv_create_qp(rig.pd, &attr);
	assert_true(rig.sender && target);
	move_to(target, IBV_QPS_RESET);
	connect_qps(rig.sender, target);
}

/* Goes through `srqn`, and for a WRITE or READ to the memory of `owner`. */
static enum ibv_wc_status transfer(enum ibv_wr_opcode opcode, uint32_t length, uint32_t srqn,
				   const struct member *owner)
{
	struct ibv_sge sge =
		span(opcode == IBV_WR_RDMA_READ ? rig.memory.target : rig.memory.source, length);
	struct ibv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = {(uintptr_t)owner->bytes, owner->mr->rkey},
		.qp_type.xrc.remote_srqn = srqn,
	};
	struct ibv_send_wr *bad;

	assert_int_equal(ibv_post_send(rig.sender, &wr, &bad), 0);
	return next_completion(rig.sent).status;
}

static void expect_delivery(struct member *member, uint32_t length, const struct ibv_qp *target)
{
	memset(member->bytes, 0, RIG_BYTES);
	post_to(member, length);
	assert_int_equal(transfer(IBV_WR_SEND, length, member->srqn, member), IBV_WC_SUCCESS);
	assert_int_equal(expect(member->cq, length).qp_num, target->qp_num);
	assert_memory_equal(member->bytes, rig.memory.source, length);
}

static void expect_access_event(struct ibv_qp *qp)
{
	struct ibv_async_event event;

	assert_int_equal(ibv_get_async_event(qp->context, &event), 0);
	assert_int_equal(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
	assert_ptr_equal(event.element.qp, qp);
	ibv_ack_async_event(&event);
}

static void a_domain_goes_by_its_inode_and_ends_with_its_last_handle(void **state)
{
	const int fd = new_file(), same = reopen(fd, O_RDONLY), path = reopen(fd, O_PATH);
	struct ibv_xrcd *first, *second;
	struct ibv_qp *target;

	assert_refused(open_xrcd(rig.context, fd, 0), EAGAIN);
	assert_non_null(first = open_xrcd(rig.context, fd, O_CREAT | O_EXCL));
	assert_refused(open_xrcd(rig.context, same, O_CREAT | O_EXCL), EINVAL);
	assert_refused(open_xrcd(rig.context, path, 0), EBADF);
	assert_refused(open_xrcd(rig.context, -2, O_CREAT), EBADF);
	assert_non_null(second = open_xrcd(rig.context, same, 0));

	assert_non_null(target = create_target(second));
	assert_int_equal(ibv_close_xrcd(second), EBUSY);
	assert_int_equal(ibv_destroy_qp(target), 0);
	assert_int_equal(ibv_close_xrcd(first) | ibv_close_xrcd(second), 0);
	assert_refused(open_xrcd(rig.context, fd, 0), EAGAIN);
	assert_int_equal(close(fd) | close(same) | close(path), 0);
}

static void one_target_serves_every_member_of_its_domain(void **state)
{
	static struct member members[2];
	const int fd = new_file();
	struct ibv_qp *target;

	join(&members[0], fd);
	join(&members[1], fd);
	connect_initiator(target = create_target(members[0].xrcd));
	for (struct member *member = members; member < members + 2; member++) {
		expect_delivery(member, RIG_BYTES, target);
		expect_delivery(member, 8, target);
		assert_int_equal(transfer(IBV_WR_RDMA_WRITE, 3000, member->srqn, member),
				 IBV_WC_SUCCESS);
		memset(rig.memory.target, 0, RIG_BYTES);
		assert_int_equal(transfer(IBV_WR_RDMA_READ, 3000, member->srqn, member),
				 IBV_WC_SUCCESS);
		assert_memory_equal(rig.memory.target, rig.memory.source, 3000);
	}
	assert_int_equal(ibv_destroy_cq(members[1].cq), EBUSY);
	assert_int_equal(post_recv(rig.sender, 0, span(rig.memory.target, 1)), EINVAL);
	assert_int_equal(post_send(target, 0, span(rig.memory.target, 1), 0), EINVAL);

	leave(&members[1]);
	expect_delivery(&members[0], 8, target);
	assert_int_equal(ibv_destroy_qp(target) | close(fd), 0);
	leave(&members[0]);
}

static void nothing_is_reached_but_through_a_shared_domain(void **state)
{
	static const char zeros[RIG_BYTES];
	static struct member insider, outsider;
	struct ibv_qp *target;

	join(&insider, -1);
	join(&outsider, -1);
	post_to(&outsider, 1);
	target = create_target(insider.xrcd);
	assert_refused(open_target(outsider.xrcd, target->qp_num), EINVAL);
	assert_refused(open_target(insider.xrcd, rig.receiver->qp_num), EINVAL);

	connect_initiator(target);
	assert_int_equal(transfer(IBV_WR_SEND, 8, outsider.srqn, &outsider), IBV_WC_REM_ACCESS_ERR);
	connect_initiator(target);
	assert_int_equal(transfer(IBV_WR_RDMA_WRITE, 8, outsider.srqn, &outsider),
			 IBV_WC_REM_ACCESS_ERR);
	connect_initiator(target);
	assert_int_equal(transfer(IBV_WR_RDMA_WRITE, 8, insider.srqn, &outsider),
			 IBV_WC_REM_ACCESS_ERR);
	expect_none(outsider.cq);
	assert_memory_equal(outsider.bytes, zeros, RIG_BYTES);
	assert_int_equal(ibv_destroy_qp(target), 0);
	leave(&insider);
	leave(&outsider);
}

static void every_handle_of_a_target_gets_its_events(void **state)
{
	static struct member members[2];
	const int fd = new_file();
	struct ibv_qp *handles[2];

	join(&members[0], fd);
	join(&members[1], fd);
	connect_initiator(handles[0] = create_target(members[0].xrcd));
	assert_non_null(handles[1] = open_target(members[1].xrcd, handles[0]->qp_num));
	assert_int_equal(transfer(IBV_WR_SEND, 8, 0, &members[0]), IBV_WC_REM_ACCESS_ERR);
	for (size_t i = 0; i < 2; i++) {
		expect_access_event(handles[i]);
		assert_int_equal(ibv_destroy_qp(handles[i]), 0);
		leave(&members[i]);
	}
	assert_int_equal(close(fd), 0);
}

/* Makes a target, and ends without destroying anything once the parent has opened it too. */
static void create_and_die(int file, int socket)
{
	const struct ibv_qp *target = create_target(open_xrcd(open_device(), file, 0));
	char go;

	_exit(write(socket, &target->qp_num, sizeof(uint32_t)) < 0 || read(socket, &go, 1) != 1);
}

static void a_target_outlives_its_creator_until_its_last_handle_goes(void **state)
{
	static struct member member;
	struct ibv_qp *target;
	int fd, ends[2], status;
	uint32_t qpn;
	pid_t child;

	skip_if_in_process();
	join(&member, fd = new_file());
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	child = fork();
	if (child == 0)
		create_and_die(fd, ends[1]);
	assert_int_equal(close(ends[1]), 0);
	assert_int_equal(read(ends[0], &qpn, sizeof(qpn)), sizeof(qpn));
	connect_initiator(target = open_target(member.xrcd, qpn));
	assert_int_equal(write(ends[0], "", 1), 1);
	assert_true(waitpid(child, &status, 0) == child && status == 0);

	/* By its reply to this, the daemon has seen the child go. */
	assert_int_equal(ibv_close_device(open_device()), 0);
	expect_delivery(&member, RIG_BYTES, target);
	assert_int_equal(ibv_destroy_qp(target), 0);
	assert_refused(open_target(member.xrcd, qpn), EINVAL);
	assert_int_equal(close(fd) | close(ends[0]), 0);
	leave(&member);
}

int test_xrc(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_domain_goes_by_its_inode_and_ends_with_its_last_handle),
		rig_test(one_target_serves_every_member_of_its_domain),
		rig_test(nothing_is_reached_but_through_a_shared_domain),
		rig_test(every_handle_of_a_target_gets_its_events),
		rig_test(a_target_outlives_its_creator_until_its_last_handle_goes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
