/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting, polling, and what becomes of completions that wait. */
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define THREADS 4
#define WRITES_EACH 2000

static struct ibv_send_wr write_request(struct ibv_sge *sge, void *to)
{
	return (struct ibv_send_wr){
		.sg_list = sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = {(uintptr_t)to, rig.mr->rkey},
	};
}

static void a_send_slot_is_free_once_a_later_completion_is_polled(void **state)
{
	const struct ibv_sge byte = span(rig.memory.source, 1);

	for (int round = 0; round < 3; round++) {
		for (int i = 1; i <= RIG_DEPTH; i++) {
			assert_int_equal(post_recv(rig.receiver, i, span(rig.memory.target, 1)), 0);
			assert_int_equal(post_send(rig.sender, i, byte,
						   i == RIG_DEPTH ? IBV_SEND_SIGNALED : 0),
					 0);
		}
		for (int i = 1; i <= RIG_DEPTH; i++)
			expect(rig.received, i);
		assert_int_equal(post_send(rig.sender, 0, byte, 0), ENOMEM);
		expect(rig.sent, RIG_DEPTH);
	}
}

static void a_list_is_posted_up_to_its_first_bad_request(void **state)
{
	struct ibv_sge sge = span(rig.memory.source, 8);
	struct ibv_send_wr list[3], *bad = NULL;

	for (int i = 0; i < 3; i++) {
		list[i] = write_request(&sge, rig.memory.target);
		list[i].wr_id = i;
		list[i].next = i < 2 ? &list[i + 1] : NULL;
	}
	list[1].num_sge = 3;
	assert_int_equal(ibv_post_send(rig.sender, list, &bad), EINVAL);
	assert_ptr_equal(bad, &list[1]);
	list[2].opcode = IBV_WR_TSO;
	assert_int_equal(ibv_post_send(rig.sender, &list[2], &bad), EINVAL);
	assert_int_equal(post_send(rig.sender, 3, span(rig.memory.source, 65), IBV_SEND_INLINE),
			 EINVAL);
	expect(rig.sent, 0);
	deliver(rig.sender, rig.receiver, 4);
}

static void small_sends_behind_a_fence_carry_what_was_read(void **state)
{
	char *const staged = &rig.memory.target[100];
	struct ibv_sge sge = span(staged, 8);
	struct ibv_send_wr list[] = {
		write_request(&sge, rig.memory.source),
		write_request(&sge, &rig.memory.target[0]),
		write_request(&sge, &rig.memory.target[8]),
	};
	struct ibv_send_wr *bad;

	list[0].opcode = IBV_WR_RDMA_READ;
	list[0].next = &list[1];
	list[1].send_flags |= IBV_SEND_FENCE;
	list[1].next = &list[2];
	assert_int_equal(ibv_post_send(rig.sender, list, &bad), 0);
	for (int i = 0; i < 3; i++)
		expect(rig.sent, 0);
	assert_memory_equal(&rig.memory.target[0], rig.memory.source, 8);
	assert_memory_equal(&rig.memory.target[8], rig.memory.source, 8);
}

static void destroying_a_qp_drops_its_completions_alone(void **state)
{
	/* More in all than the CQ holds, so the dropped ones must give their room back. */
	for (int i = 0; i < RIG_DEPTH - 2; i++) {
		struct ibv_qp *sender = create_qp(rig.sent), *receiver = create_qp(rig.received);

		connect_qps(sender, receiver);
		deliver(sender, receiver, 100);
		deliver(rig.sender, rig.receiver, i);
		deliver(sender, receiver, 101);
		assert_int_equal(ibv_destroy_qp(sender) | ibv_destroy_qp(receiver), 0);
	}
	for (int i = 0; i < RIG_DEPTH - 2; i++)
		expect(rig.received, i);
	expect_none(rig.received);
	assert_memory_equal(rig.memory.target, rig.memory.source, RIG_DEPTH - 2);
}

static void a_reset_empties_the_queues(void **state)
{
	const struct ibv_sge byte = span(rig.memory.target, 1);

	deliver(rig.sender, rig.receiver, 1);
	for (int i = 0; i < RIG_DEPTH; i++) {
		assert_int_equal(post_send(rig.sender, 2, byte, IBV_SEND_SIGNALED), 0);
		assert_int_equal(post_recv(rig.sender, 3, byte), 0);
	}
	move_to(rig.sender, IBV_QPS_RESET);
	move_to(rig.receiver, IBV_QPS_RESET);
	expect_none(rig.received);
	assert_int_equal(post_send(rig.sender, 4, byte, 0), EINVAL);
	assert_int_equal(post_recv(rig.sender, 4, byte), EINVAL);

	connect_qps(rig.sender, rig.receiver);
	for (int i = 0; i < RIG_DEPTH; i++)
		assert_int_equal(post_recv(rig.sender, 5, byte), 0);
	deliver(rig.sender, rig.receiver, 6);
	expect(rig.received, 6);
}

static void a_resize_keeps_completions_in_order(void **state)
{
	const int sizes[] = {100, 5, 7};
	int id = 0;

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		deliver(rig.sender, rig.receiver, id++);
		deliver(rig.sender, rig.receiver, id++);
		assert_int_equal(ibv_resize_cq(rig.received, sizes[i]), 0);
		assert_in_range(rig.received->cqe, sizes[i], 2 * sizes[i]);
	}
	assert_int_equal(ibv_resize_cq(rig.received, id - 1), EINVAL);
	deliver(rig.sender, rig.receiver, id++);
	for (int i = 0; i < id; i++)
		expect(rig.received, i);
	assert_memory_equal(rig.memory.target, rig.memory.source, id);
}

static void a_cq_keeps_room_for_the_sends_on_their_way(void **state)
{
	for (int i = 0; i < 3; i++)
		assert_int_equal(post_send(rig.sender, i, span(rig.memory.source, 1),
					   i ? IBV_SEND_SIGNALED : 0),
				 0);
	assert_int_equal(ibv_resize_cq(rig.sent, 1), EINVAL);
	assert_int_equal(ibv_resize_cq(rig.sent, 2), 0);
}

static atomic_int completed[THREADS];
static atomic_int faults;

/* Each thread also registers memory, and polls the others' completions. */
static void *write_from_thread(void *argument)
{
	const int number = (int)((atomic_int *)argument - completed);
	struct ibv_sge sge = span(&rig.memory.source[number], 1);
	struct ibv_send_wr wr = write_request(&sge, &rig.memory.target[number]), *bad;
	struct ibv_wc wc;

	wr.wr_id = number;
	for (int posted = 0; completed[number] < WRITES_EACH && !faults;) {
		if (posted < WRITES_EACH && ibv_post_send(rig.sender, &wr, &bad) == 0 &&
		    ++posted % 100 == 0)
			faults += ibv_dereg_mr(ibv_reg_mr(rig.pd, &wc, sizeof(wc), RIG_ACCESS));
		if (ibv_poll_cq(rig.sent, 1, &wc) == 1) {
			faults += (int)wc.status;
			completed[wc.wr_id]++;
		}
	}
	return NULL;
}

static void threads_share_a_qp_and_a_cq(void **state)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		assert_int_equal(
			pthread_create(&threads[i], NULL, write_from_thread, &completed[i]), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(faults, 0);
	expect_none(rig.sent);
	assert_memory_equal(rig.memory.target, rig.memory.source, THREADS);
}

/* Returns 0 if the inherited objects are out of reach, and a device that it opens anew works. */
static int act_as_child(void)
{
	struct ibv_wc wc;

	if (post_send(rig.sender, 0, span(rig.memory.source, 1), 0) != EIO ||
	    post_recv(rig.receiver, 0, span(rig.memory.target, 1)) != EIO ||
	    ibv_poll_cq(rig.received, 1, &wc) >= 0 || ibv_alloc_pd(rig.context) || rig_close(NULL))
		return 1;
	rig_open(NULL);
	deliver(rig.sender, rig.receiver, 7);
	expect(rig.received, 7);
	return rig_close(NULL);
}

static void a_forked_child_cannot_harm_its_parent(void **state)
{
	int status;
	pid_t child;

	skip_if_in_process(); /* where the child gets no device of its own */
	/* No poll follows the post, so the child inherits a worker that is still to be urged. */
	assert_int_equal(post_recv(rig.receiver, 1, span(rig.memory.target, 1)), 0);
	assert_int_equal(post_send(rig.sender, 1, span(rig.memory.source, 1), 0), 0);
	child = fork();
	if (child == 0)
		_exit(act_as_child());
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	expect(rig.received, 1);

	/* Large enough for the engine to write to the pages that the fork left shared. */
	assert_int_equal(post_recv(rig.receiver, 2, span(rig.memory.target, RIG_BYTES)), 0);
	assert_int_equal(post_send(rig.sender, 2, span(rig.memory.source, RIG_BYTES), 0), 0);
	expect(rig.received, 2);
	assert_memory_equal(rig.memory.target, rig.memory.source, RIG_BYTES);
}

static void what_is_in_use_cannot_be_destroyed(void **state)
{
	assert_int_equal(ibv_destroy_cq(rig.received), EBUSY);
	assert_int_equal(ibv_destroy_comp_channel(rig.channel), EBUSY);
	assert_int_equal(ibv_dealloc_pd(rig.pd), EBUSY);
	deliver(rig.sender, rig.receiver, 1);
}

/* The call is refused while the object has the wrong handle, and works once it has its own again.
 */
#define assert_needs_handle(object, wrong, call, error) \
	do {                                            \
		const uint32_t own = (object)->handle;  \
                                                        \
		(object)->handle = (wrong);             \
		assert_int_equal(call, error);          \
		(object)->handle = own;                 \
		assert_int_equal(call, 0);              \
	} while (0)

static void a_stale_or_foreign_handle_is_refused(void **state)
{
	struct ibv_context *other = open_device();
	struct ibv_pd *pd = ibv_alloc_pd(rig.context), *foreign = ibv_alloc_pd(other);
	struct ibv_cq *cq = ibv_create_cq(rig.context, 1, NULL, NULL, 0);
	struct ibv_srq *srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}});
	struct ibv_mr *mr = ibv_reg_mr(pd, rig.memory.source, 1, 0);
	struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
	struct ibv_qp *qp = create_qp(cq);
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RESET};
	const uint32_t stale = qp->handle;
	struct ibv_qp_init_attr init;
	struct ibv_srq_attr limits;

	assert_needs_handle(qp, cq->handle, ibv_modify_qp(qp, &attr, IBV_QP_STATE), EINVAL);
	assert_needs_handle(qp, ~stale, ibv_query_qp(qp, &attr, IBV_QP_STATE, &init), EINVAL);
	assert_needs_handle(qp, rig.sender->handle, ibv_destroy_qp(qp), ENOENT);
	assert_needs_handle(cq, stale, ibv_resize_cq(cq, 2), EINVAL);
	assert_needs_handle(cq, stale, ibv_destroy_cq(cq), ENOENT);
	assert_needs_handle(srq, stale, ibv_query_srq(srq, &limits), EINVAL);
	assert_needs_handle(srq, stale, ibv_destroy_srq(srq), ENOENT);
	assert_needs_handle(mw, stale, ibv_dealloc_mw(mw), ENOENT);
	assert_needs_handle(mr, stale, ibv_dereg_mr(mr), ENOENT);
	assert_needs_handle(pd, foreign->handle, ibv_dealloc_pd(pd), ENOENT);
	assert_int_equal(ibv_dealloc_pd(foreign), 0);
	assert_int_equal(ibv_close_device(other), 0);
	deliver(rig.sender, rig.receiver, 1);
}

int test_queues(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_send_slot_is_free_once_a_later_completion_is_polled),
		rig_test(a_list_is_posted_up_to_its_first_bad_request),
		rig_test(small_sends_behind_a_fence_carry_what_was_read),
		rig_test(destroying_a_qp_drops_its_completions_alone),
		rig_test(a_reset_empties_the_queues),
		rig_test(a_resize_keeps_completions_in_order),
		rig_test(a_cq_keeps_room_for_the_sends_on_their_way),
		rig_test(threads_share_a_qp_and_a_cq),
		rig_test(a_forked_child_cannot_harm_its_parent),
		rig_test(what_is_in_use_cannot_be_destroyed),
		rig_test(a_stale_or_foreign_handle_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
