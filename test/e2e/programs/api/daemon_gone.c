/* SPDX-License-Identifier: BSD-3-Clause */
/* The end of the daemon. Whoever runs this ends it when told to, and then starts another. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "rig.h"

#define STREAMS 4
#define STREAM_BYTES (256 << 10)

/* Each line that arrives says that a new daemon is there. */
static int open_on_next_daemon(void **state)
{
	return getchar() == '\n' ? rig_open(state) : -1;
}

static void ask_for_the_end(void)
{
	puts("end the daemon now");
	fflush(stdout);
}

static void expect_flushed(struct ibv_qp *qp, uint64_t id)
{
	const struct ibv_wc wc = next_completion(qp->send_cq);

	assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(wc.wr_id, id);
	assert_int_equal(wc.qp_num, qp->qp_num);
}

static void expect_one_fatal_event(void)
{
	struct ibv_async_event event;

	assert_int_equal(ibv_get_async_event(rig.context, &event), 0);
	assert_int_equal(event.event_type, IBV_EVENT_DEVICE_FATAL);
	ibv_ack_async_event(&event);
	assert_int_equal(ibv_get_async_event(rig.context, &event), -1);
}

static void a_poller_gets_all_flushed(void **state)
{
	const struct ibv_sge byte = span(rig.memory.source, 1);

	/* The receive that a reset drops must not come back, and the two sends find none. */
	assert_int_equal(post_recv(rig.receiver, 9, byte), 0);
	move_to(rig.sender, IBV_QPS_RESET);
	move_to(rig.receiver, IBV_QPS_RESET);
	connect_qps(rig.sender, rig.receiver);
	deliver(rig.sender, rig.receiver, 1);
	assert_int_equal(post_send(rig.sender, 2, byte, 0), 0);
	assert_int_equal(post_send(rig.sender, 3, byte, IBV_SEND_SIGNALED), 0);
	assert_int_equal(post_recv(rig.sender, 4, byte), 0);
	ask_for_the_end();
	for (uint64_t id = 2; id <= 4; id++)
		expect_flushed(rig.sender, id);
	expect(rig.received, 1);

	move_to(rig.sender, IBV_QPS_ERR);
	for (uint64_t id = 0; id < 10000; id++) {
		assert_int_equal(id % 2 ? post_send(rig.sender, id, byte, 0)
					: post_recv(rig.sender, id, byte),
				 0);
		expect_flushed(rig.sender, id);
	}
	expect_none(rig.sent);
	expect_none(rig.received);
	expect_one_fatal_event();

	assert_refused(ibv_create_cq(rig.context, 1, NULL, NULL, 0), EIO);
	assert_refused(ibv_reg_mr(rig.pd, &rig, 1, 0), EIO);
	assert_int_equal(ibv_destroy_cq(rig.sent), EBUSY);
}

static void a_sleeper_is_woken_while_there_is_something_to_poll(void **state)
{
	struct ibv_cq *cq;
	void *cq_context;

	for (uint64_t id = 0; id < 2; id++) {
		assert_int_equal(post_recv(rig.receiver, id, span(rig.memory.target, 1)), 0);
		assert_int_equal(ibv_req_notify_cq(rig.received, 1), 0);
		if (id == 0)
			ask_for_the_end();
		assert_int_equal(ibv_get_cq_event(rig.channel, &cq, &cq_context), 0);
		assert_ptr_equal(cq, rig.received);
		ibv_ack_cq_events(cq, 1);
		expect_flushed(rig.receiver, id);
	}
	assert_int_equal(ibv_req_notify_cq(rig.received, 0), 0);
	assert_int_equal(ibv_get_cq_event(rig.channel, &cq, &cq_context), -1);
	assert_int_equal(errno, EIO);
}

/* QPs that send to themselves. Half of them share an SRQ, and those have different CQs. */
static struct {
	struct ibv_cq *cqs[2];
	struct ibv_srq *srq;
	struct ibv_qp *qps[STREAMS];
	struct ibv_mr *mr;
	/* A request's id is its serial number, and this says where to post its successor. */
	struct request {
		uint64_t id;
		struct ibv_qp *qp;
		bool sends;
	} requests[2 * STREAMS * RIG_DEPTH];
	uint64_t serial;
} flow;

static void post(struct request *request)
{
	struct ibv_sge sge = {(uintptr_t)flow.mr->addr, STREAM_BYTES, flow.mr->lkey};
	struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1};
	struct ibv_recv_wr *bad;

	wr.wr_id = ++flow.serial * COUNT_OF(flow.requests) + (uint64_t)(request - flow.requests);
	request->id = wr.wr_id;
	if (request->sends) {
		sge.length = flow.serial % 3 ? 8 : STREAM_BYTES;
		assert_int_equal(post_send(request->qp, wr.wr_id, sge, IBV_SEND_SIGNALED), 0);
	} else if (request->qp->srq) {
		assert_int_equal(ibv_post_srq_recv(flow.srq, &wr, &bad), 0);
	} else {
		assert_int_equal(ibv_post_recv(request->qp, &wr, &bad), 0);
	}
}

static void start_flow(void)
{
	static char memory[STREAM_BYTES];

	flow.mr = ibv_reg_mr(rig.pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE);
	flow.srq =
		ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){.attr = {2 * RIG_DEPTH, 1, 0}});
	for (size_t i = 0; i < COUNT_OF(flow.cqs); i++)
		flow.cqs[i] = ibv_create_cq(rig.context, COUNT_OF(flow.requests), NULL, NULL, 0);
	for (int i = 0; i < STREAMS; i++) {
		struct ibv_qp_init_attr attr = qp_attributes(flow.cqs[i / 2]);

		attr.srq = i == 1 || i == 2 ? flow.srq : NULL;
		flow.qps[i] = ibv_create_qp(rig.pd, &attr);
		connect_qps(flow.qps[i], flow.qps[i]);
	}
	for (size_t i = 0; i < COUNT_OF(flow.requests); i++) {
		flow.requests[i] = (struct request){.qp = flow.qps[i % STREAMS],
						    .sends = i >= COUNT_OF(flow.requests) / 2};
		post(&flow.requests[i]);
	}
}

static void end_flow(void)
{
	for (int i = 0; i < STREAMS; i++)
		assert_int_equal(ibv_destroy_qp(flow.qps[i]), 0);
	for (size_t i = 0; i < COUNT_OF(flow.cqs); i++)
		assert_int_equal(ibv_destroy_cq(flow.cqs[i]), 0);
	assert_int_equal(ibv_destroy_srq(flow.srq) | ibv_dereg_mr(flow.mr), 0);
}

static void in_full_flow_each_request_completes_once(void **state)
{
	size_t outstanding = COUNT_OF(flow.requests);

	start_flow();
	for (unsigned int turn = 0, successes = 0; outstanding; turn++) {
		struct request *request;
		struct ibv_wc wc;

		/* One CQ is polled seldom, so that completions wait in it at the end. */
		if (ibv_poll_cq(flow.cqs[turn % 8 == 0], 1, &wc) == 0)
			continue;
		request = &flow.requests[wc.wr_id % COUNT_OF(flow.requests)];
		assert_int_equal(wc.wr_id, request->id);
		request->id = 0;
		if (wc.status == IBV_WC_SUCCESS) {
			post(request);
			if (++successes == 300)
				ask_for_the_end();
		} else {
			assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
			outstanding--;
		}
	}
	for (size_t i = 0; i < COUNT_OF(flow.cqs); i++)
		expect_none(flow.cqs[i]);
	end_flow();
}

static void an_xrc_srq_is_flushed_on_its_own_cq(void **state)
{
	struct ibv_xrcd_init_attr domain = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					    O_CREAT};
	struct ibv_srq_init_attr_ex attr = {
		.attr = {1, 1, 0},
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = rig.pd,
		.xrcd = ibv_open_xrcd(rig.context, &domain),
		.cq = rig.received,
	};
	struct ibv_srq *srq = ibv_create_srq_ex(rig.context, &attr);
	struct ibv_recv_wr *bad;
	struct ibv_wc wc;

	assert_int_equal(ibv_post_srq_recv(srq, &(struct ibv_recv_wr){.wr_id = 7}, &bad), 0);
	ask_for_the_end();
	wc = next_completion(rig.received);
	assert_true(wc.status == IBV_WC_WR_FLUSH_ERR && wc.wr_id == 7);
	expect_none(rig.received);
	assert_int_equal(ibv_destroy_srq(srq), 0);
	assert_int_equal(ibv_close_xrcd(attr.xrcd), 0);
}

#define gone_test(test) cmocka_unit_test_setup_teardown(test, open_on_next_daemon, rig_close)

int test_daemon_gone(void)
{
	const struct CMUnitTest tests[] = {
		gone_test(a_poller_gets_all_flushed),
		gone_test(a_sleeper_is_woken_while_there_is_something_to_poll),
		gone_test(in_full_flow_each_request_completes_once),
		gone_test(an_xrc_srq_is_flushed_on_its_own_cq),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
