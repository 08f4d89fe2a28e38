/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion channels and asynchronous events. */
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "rig.h"

#define PATIENCE_MS 30000
#define RESIZES 2000
#define SOURCES 32

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static void wait_readable(int fd)
{
	assert_int_equal(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS), 1);
}

static void assert_no_cq_event(int error)
{
	struct ibv_cq *cq;
	void *cq_context;

	assert_int_equal(ibv_get_cq_event(rig.channel, &cq, &cq_context), -1);
	assert_int_equal(errno, error);
}

static void take_cq_event(void)
{
	struct ibv_cq *cq;
	void *cq_context;

	wait_readable(rig.channel->fd);
	assert_int_equal(ibv_get_cq_event(rig.channel, &cq, &cq_context), 0);
	assert_ptr_equal(cq, rig.received);
	assert_ptr_equal(cq_context, &rig);
}

static void descriptors_honour_nonblocking(void **state)
{
	struct ibv_async_event event;

	fcntl(rig.channel->fd, F_SETFL, O_NONBLOCK);
	fcntl(rig.context->async_fd, F_SETFL, O_NONBLOCK);
	assert_no_cq_event(EAGAIN);
	assert_int_equal(ibv_get_async_event(rig.context, &event), -1);
	assert_int_equal(errno, EAGAIN);
}

static void a_cq_stays_armed_across_a_resize(void **state)
{
	assert_int_equal(ibv_req_notify_cq(rig.received, 0), 0);
	assert_int_equal(ibv_resize_cq(rig.received, 100), 0);
	deliver(rig.sender, rig.receiver, 1);
	take_cq_event();
	ibv_ack_cq_events(rig.received, 1);
}

static void spin_for(long ns)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do
		clock_gettime(CLOCK_MONOTONIC, &now);
	while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < ns);
}

/* The resize sweeps across the completion. */
static void a_resize_neither_loses_an_event_nor_repeats_it(void **state)
{
	for (int round = 0; round < RESIZES; round++) {
		assert_int_equal(ibv_req_notify_cq(rig.received, 0), 0);
		assert_int_equal(post_recv(rig.receiver, 1, span(rig.memory.target, 1)), 0);
		assert_int_equal(
			post_send(rig.sender, 1, span(rig.memory.source, 1), IBV_SEND_SIGNALED), 0);
		spin_for(round % 61 * 1000L);
		assert_int_equal(ibv_resize_cq(rig.received, round % 2 ? 16 : 256), 0);
		take_cq_event();
		ibv_ack_cq_events(rig.received, 1);
		expect(rig.sent, 1);
		expect(rig.received, 1);

		deliver(rig.sender, rig.receiver, 2);
		expect(rig.received, 2);
		assert_false(is_readable(rig.channel->fd));
	}
}

static void arming_for_solicited_messages_passes_over_the_others(void **state)
{
	fcntl(rig.channel->fd, F_SETFL, O_NONBLOCK);
	assert_int_equal(ibv_req_notify_cq(rig.received, 1), 0);
	for (int id = 1; id <= 2; id++) {
		deliver(rig.sender, rig.receiver, id);
		expect(rig.received, id);
	}
	assert_no_cq_event(EAGAIN);
	assert_int_equal(post_recv(rig.receiver, 3, span(rig.memory.target, 1)), 0);
	assert_int_equal(post_send(rig.sender, 3, span(rig.memory.source, 1), IBV_SEND_SOLICITED),
			 0);
	take_cq_event();
	ibv_ack_cq_events(rig.received, 1);
}

/* As when a client is killed. An engine in a program may be running on the program's own thread. */
static void an_event_that_nobody_can_read_raises_no_signal(void **state)
{
	assert_int_equal(dup2(STDIN_FILENO, rig.channel->fd), rig.channel->fd);
	for (int id = 0; id < RIG_DEPTH; id++) {
		assert_int_equal(ibv_req_notify_cq(rig.received, 0), 0);
		deliver(rig.sender, rig.receiver, id);
	}
}

static void raise_cq_event_and_destroy_receiver(void)
{
	assert_int_equal(ibv_req_notify_cq(rig.received, 0), 0);
	deliver(rig.sender, rig.receiver, 1);
	wait_readable(rig.channel->fd);
	assert_int_equal(ibv_destroy_qp(rig.receiver), 0);
	rig.receiver = NULL;
}

static void a_cqs_event_goes_with_it(void **state)
{
	raise_cq_event_and_destroy_receiver();
	assert_int_equal(ibv_destroy_cq(rig.received), 0);
	rig.received = NULL;
	assert_false(is_readable(rig.channel->fd));
	fcntl(rig.channel->fd, F_SETFL, O_NONBLOCK);
	assert_no_cq_event(EAGAIN);
}

static int unread_bytes(int fd)
{
	int bytes;

	assert_int_equal(ioctl(fd, FIONREAD, &bytes), 0);
	return bytes;
}

/* A QP in the error state, with one event of each kind raised: its CQ's, and its last WQE's. */
static struct ibv_qp *raise_events(struct ibv_srq *srq)
{
	struct ibv_cq *cq = ibv_create_cq(rig.context, RIG_DEPTH, NULL, rig.channel, 0);
	struct ibv_qp_init_attr attr = qp_attributes(cq);
	const int before = unread_bytes(rig.channel->fd);
	const time_t deadline = time(NULL) + PATIENCE_MS / 1000;
	struct ibv_qp *qp;

	attr.srq = srq;
	assert_non_null(qp = ibv_create_qp(rig.pd, &attr));
	connect_qps(qp, qp);
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
	move_to(qp, IBV_QPS_ERR);
	assert_int_equal(post_send(qp, 1, span(rig.memory.source, 1), IBV_SEND_SIGNALED), 0);
	while (unread_bytes(rig.channel->fd) == before)
		assert_true(sched_yield() == 0 && time(NULL) < deadline);
	return qp;
}

static void take_events_of(struct ibv_qp *qp)
{
	struct ibv_async_event event;
	struct ibv_cq *cq;
	void *cq_context;

	assert_int_equal(ibv_get_cq_event(rig.channel, &cq, &cq_context), 0);
	assert_ptr_equal(cq, qp->send_cq);
	ibv_ack_cq_events(cq, 1);
	assert_int_equal(ibv_get_async_event(rig.context, &event), 0);
	assert_int_equal(event.event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
	assert_ptr_equal(event.element.qp, qp);
	ibv_ack_async_event(&event);
}

/* Objects come and go at random, and the descriptors block. */
static void other_objects_keep_their_events_in_order(void **state)
{
	struct ibv_srq *srq =
		ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}});
	struct ibv_qp *waiting[SOURCES];
	unsigned int seed = 1;
	int count = 0;

	for (int step = 0; step < 20 * SOURCES || count; step++) {
		if (step < 20 * SOURCES && count < SOURCES && (!count || rand_r(&seed) % 2)) {
			waiting[count++] = raise_events(srq);
		} else {
			const bool takes = rand_r(&seed) % 3 == 0;
			const int chosen = takes ? 0 : rand_r(&seed) % count;
			struct ibv_cq *cq = waiting[chosen]->send_cq;

			if (takes)
				take_events_of(waiting[chosen]);
			assert_int_equal(ibv_destroy_qp(waiting[chosen]), 0);
			assert_int_equal(ibv_destroy_cq(cq), 0);
			count--;
			for (int i = chosen; i < count; i++)
				waiting[i] = waiting[i + 1];
		}
		assert_int_equal(is_readable(rig.channel->fd), count > 0);
		assert_int_equal(is_readable(rig.context->async_fd), count > 0);
	}
	assert_int_equal(ibv_destroy_srq(srq), 0);
}

static void an_srqs_event_goes_with_it(void **state)
{
	struct ibv_srq *srq =
		ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){.attr = {2, 1, 0}});
	struct ibv_sge sge = span(rig.memory.target, 1);
	struct ibv_recv_wr *bad, wr = {.sg_list = &sge, .num_sge = 1};
	struct ibv_qp_init_attr attr = qp_attributes(rig.sent);
	struct ibv_qp *qp;

	attr.srq = srq;
	assert_non_null(qp = ibv_create_qp(rig.pd, &attr));
	connect_qps(qp, qp);
	assert_int_equal(ibv_post_srq_recv(srq, &wr, &bad), 0);
	assert_int_equal(ibv_modify_srq(srq, &(struct ibv_srq_attr){.srq_limit = 1}, IBV_SRQ_LIMIT),
			 0);
	assert_int_equal(post_send(qp, 1, span(rig.memory.source, 1), 0), 0);
	wait_readable(rig.context->async_fd);
	assert_int_equal(ibv_destroy_qp(qp), 0);
	assert_true(is_readable(rig.context->async_fd));
	assert_int_equal(ibv_destroy_srq(srq), 0);
	assert_false(is_readable(rig.context->async_fd));
}

static atomic_bool acknowledged;

static void *destroy_cq_in_thread(void *cq)
{
	return ibv_destroy_cq(cq) == 0 && acknowledged ? cq : NULL;
}

static void destroying_waits_for_acknowledgements(void **state)
{
	pthread_t thread;
	void *result;

	raise_cq_event_and_destroy_receiver();
	take_cq_event();
	assert_int_equal(pthread_create(&thread, NULL, destroy_cq_in_thread, rig.received), 0);
	/* Enough calls to the daemon for the thread to have made its one. */
	for (int i = 0; i < 100; i++)
		own_address(1);
	acknowledged = true;
	ibv_ack_cq_events(rig.received, 1);
	pthread_join(thread, &result);
	assert_ptr_equal(result, rig.received);
	rig.received = NULL;
}

static void an_asynchronous_event_names_its_object(void **state)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
	struct ibv_async_event event;

	assert_int_equal(
		ibv_modify_qp(rig.sender, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	wait_readable(rig.context->async_fd);
	assert_int_equal(ibv_get_async_event(rig.context, &event), 0);
	assert_int_equal(event.event_type, IBV_EVENT_SQ_DRAINED);
	assert_ptr_equal(event.element.qp, rig.sender);
	ibv_ack_async_event(&event);
}

static void assert_async_event_is_there(enum ibv_event_type type)
{
	struct ibv_async_event event;

	assert_true(is_readable(rig.context->async_fd));
	assert_int_equal(ibv_get_async_event(rig.context, &event), 0);
	assert_int_equal(event.event_type, type);
	ibv_ack_async_event(&event);
}

static void a_refusals_event_comes_before_the_completions_that_it_causes(void **state)
{
	struct ibv_sge sge = span(rig.memory.source, 1);
	struct ibv_send_wr *bad, wr = {.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};

	assert_int_equal(post_recv(rig.receiver, 1, span(rig.memory.target, 1)), 0);
	assert_int_equal(ibv_post_send(rig.sender, &wr, &bad), 0);
	assert_int_equal(next_completion(rig.received).status, IBV_WC_WR_FLUSH_ERR);
	assert_async_event_is_there(IBV_EVENT_QP_ACCESS_ERR);
	assert_int_equal(next_completion(rig.sent).status, IBV_WC_REM_ACCESS_ERR);
}

static void a_drained_queues_completions_come_before_its_event(void **state)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
	struct ibv_wc wc;

	/* Only a SEND that has begun is drained. The second has, once the first is through. */
	for (uint64_t id = 0; id < 2; id++)
		assert_int_equal(
			post_send(rig.sender, id, span(rig.memory.source, 1), IBV_SEND_SIGNALED),
			0);
	assert_int_equal(post_recv(rig.receiver, 0, span(rig.memory.target, 1)), 0);
	next_completion(rig.sent);
	next_completion(rig.received);
	assert_int_equal(
		ibv_modify_qp(rig.sender, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	assert_int_equal(post_recv(rig.receiver, 1, span(rig.memory.target, 1)), 0);
	wait_readable(rig.context->async_fd);
	assert_int_equal(ibv_poll_cq(rig.sent, 1, &wc), 1);
	assert_int_equal(ibv_poll_cq(rig.received, 1, &wc), 1);
	assert_async_event_is_there(IBV_EVENT_SQ_DRAINED);
}

/* The SEND is small, so it takes another way into memory than the WRITE. */
static void an_event_comes_after_its_completion_and_all_earlier_data(void **state)
{
	struct ibv_sge sge = span(rig.memory.source, RIG_BYTES - 1);
	struct ibv_send_wr *bad, wr = {.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
	struct ibv_wc wc;

	wr.wr.rdma.remote_addr = (uintptr_t)rig.memory.target;
	wr.wr.rdma.rkey = rig.mr->rkey;
	assert_int_equal(ibv_req_notify_cq(rig.received, 0), 0);
	assert_int_equal(post_recv(rig.receiver, 1, span(&rig.memory.target[sge.length], 1)), 0);
	assert_int_equal(ibv_post_send(rig.sender, &wr, &bad), 0);
	assert_int_equal(post_send(rig.sender, 1, span(&rig.memory.source[sge.length], 1), 0), 0);
	take_cq_event();
	ibv_ack_cq_events(rig.received, 1);
	assert_int_equal(ibv_poll_cq(rig.received, 1, &wc), 1);
	assert_memory_equal(rig.memory.target, rig.memory.source, RIG_BYTES);
}

int test_events(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(descriptors_honour_nonblocking),
		rig_test(a_cq_stays_armed_across_a_resize),
		rig_test(arming_for_solicited_messages_passes_over_the_others),
		rig_test(an_event_that_nobody_can_read_raises_no_signal),
		rig_test(a_resize_neither_loses_an_event_nor_repeats_it),
		rig_test(a_cqs_event_goes_with_it),
		rig_test(an_srqs_event_goes_with_it),
		rig_test(other_objects_keep_their_events_in_order),
		rig_test(destroying_waits_for_acknowledgements),
		rig_test(an_asynchronous_event_names_its_object),
		rig_test(a_refusals_event_comes_before_the_completions_that_it_causes),
		rig_test(a_drained_queues_completions_come_before_its_event),
		rig_test(an_event_comes_after_its_completion_and_all_earlier_data),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
