/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion channels and asynchronous events. */
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "rig.h"

#define PATIENCE_MS 30000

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

static void the_event_of_a_destroyed_cq_is_skipped(void **state)
{
	raise_cq_event_and_destroy_receiver();
	assert_int_equal(ibv_destroy_cq(rig.received), 0);
	rig.received = NULL;
	fcntl(rig.channel->fd, F_SETFL, O_NONBLOCK);
	assert_no_cq_event(EAGAIN);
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

int test_events(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(descriptors_honour_nonblocking),
		rig_test(a_cq_stays_armed_across_a_resize),
		rig_test(arming_for_solicited_messages_passes_over_the_others),
		rig_test(an_event_that_nobody_can_read_raises_no_signal),
		rig_test(the_event_of_a_destroyed_cq_is_skipped),
		rig_test(destroying_waits_for_acknowledgements),
		rig_test(an_asynchronous_event_names_its_object),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
