/* SPDX-License-Identifier: BSD-3-Clause */
/* Resizing an SRQ keeps its receives, in order, whatever is going on. */
#include <pthread.h>
#include <stdatomic.h>

#include "rig.h"

#define RESIZES 300

static struct ibv_srq *srq;

static int open_with_srq(void **state)
{
	struct ibv_qp_init_attr attr;

	rig_open(state);
	attr = qp_attributes(rig.received);
	attr.srq = srq = ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){.attr = {4, 1, 0}});
	assert_int_equal(ibv_destroy_qp(rig.receiver), 0);
	rig.receiver = ibv_create_qp(rig.pd, &attr);
	move_to(rig.sender, IBV_QPS_RESET);
	connect_qps(rig.sender, rig.receiver);
	return 0;
}

static int close_with_srq(void **state)
{
	assert_int_equal(ibv_destroy_qp(rig.receiver), 0);
	rig.receiver = NULL;
	return ibv_destroy_srq(srq) || rig_close(state);
}

static int post(uint64_t id)
{
	struct ibv_sge sge = span(&rig.memory.target[id % RIG_BYTES], 1);
	struct ibv_recv_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1}, *bad;

	return ibv_post_srq_recv(srq, &wr, &bad);
}

static void send_one(uint64_t id)
{
	assert_int_equal(post_send(rig.sender, id, span(&rig.memory.source[id % RIG_BYTES], 1),
				   IBV_SEND_SIGNALED),
			 0);
}

static void expect_one(uint64_t id)
{
	expect(rig.sent, id);
	expect(rig.received, id);
	assert_int_equal(rig.memory.target[id % RIG_BYTES], rig.memory.source[id % RIG_BYTES]);
}

static int modify(uint32_t max_wr, uint32_t limit, int mask)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){max_wr, 0, limit}, mask);
}

static void expect_attributes(uint32_t max_wr, uint32_t limit)
{
	struct ibv_srq_attr attr;

	assert_int_equal(ibv_query_srq(srq, &attr), 0);
	assert_int_equal(attr.max_wr, max_wr);
	assert_int_equal(attr.srq_limit, limit);
}

static void an_srq_grows_and_shrinks_round_what_is_posted(void **state)
{
	uint64_t posted = 0, done = 0;

	for (uint32_t depth = 4; depth <= 64; depth *= 4) {
		assert_int_equal(modify(depth, 0, IBV_SRQ_MAX_WR), 0);
		while (post(posted) == 0)
			posted++;
		assert_int_equal(posted - done, depth);
		for (; posted - done > 3; done++) {
			send_one(done);
			expect_one(done);
		}
	}
	assert_int_equal(modify(2, 0, IBV_SRQ_MAX_WR), EINVAL);
	assert_int_equal(modify(3, 0, IBV_SRQ_MAX_WR), 0);
	assert_int_equal(post(posted++), 0);
	assert_int_equal(post(posted), ENOMEM);
	for (; done < posted; done++) {
		send_one(done);
		expect_one(done);
	}
}

static void a_refused_change_changes_nothing(void **state)
{
	assert_int_equal(modify(16, 10, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT), 0);
	assert_int_equal(modify(8, 0, IBV_SRQ_MAX_WR), EINVAL);
	assert_int_equal(modify(32, 33, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT), EINVAL);
	assert_int_equal(modify(0, 0, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT), EINVAL);
	assert_int_equal(modify(UINT32_MAX, 0, IBV_SRQ_MAX_WR), EINVAL);
	expect_attributes(16, 10);
}

static void *keep_resizing(void *resizes)
{
	for (_Atomic unsigned int *count = resizes; *count < RESIZES; ++*count)
		assert_int_equal(modify(RIG_DEPTH << *count / 30 * (*count % 2), 0, IBV_SRQ_MAX_WR),
				 0);
	return NULL;
}

static void an_srq_is_resized_under_traffic(void **state)
{
	_Atomic unsigned int resizes = 0;
	pthread_t resizer;

	assert_int_equal(modify(RIG_DEPTH, 0, IBV_SRQ_MAX_WR), 0);
	assert_int_equal(pthread_create(&resizer, NULL, keep_resizing, (void *)&resizes), 0);
	for (uint64_t first = 0; resizes < RESIZES; first += RIG_DEPTH) {
		for (uint64_t id = first; id < first + RIG_DEPTH; id++)
			assert_int_equal(post(id), 0);
		for (uint64_t id = first; id < first + RIG_DEPTH; id++)
			send_one(id);
		for (uint64_t id = first; id < first + RIG_DEPTH; id++)
			expect_one(id);
	}
	assert_int_equal(pthread_join(resizer, NULL), 0);
}

#define srq_test(function) cmocka_unit_test_setup_teardown(function, open_with_srq, close_with_srq)

int test_srq_resize(void)
{
	const struct CMUnitTest tests[] = {
		srq_test(an_srq_grows_and_shrinks_round_what_is_posted),
		srq_test(a_refused_change_changes_nothing),
		srq_test(an_srq_is_resized_under_traffic),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
