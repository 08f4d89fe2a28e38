/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults that other stacks have had, where they need the whole product to show; and the largest
 * message. */
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define GIB (1UL << 30)
#define RACES 3000

static void both_ways_of_posting_send_the_same_inline_bytes(void **state)
{
	const struct ibv_qp_init_attr plain = qp_attributes(rig.sent);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = rig.sent,
		.recv_cq = rig.sent,
		.cap = plain.cap,
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = rig.pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	char text[] = "thirty-three bytes of inline data";
	const uint32_t len = sizeof(text) - 1;
	const struct ibv_data_buf halves[] = {{text, 10}, {text + 10, len - 10}};
	struct ibv_qp_ex *extended;

	assert_int_equal(ibv_destroy_qp(rig.sender), 0);
	rig.sender = ibv_create_qp_ex(rig.context, &attr);
	extended = ibv_qp_to_qp_ex(rig.sender);
	move_to(rig.receiver, IBV_QPS_RESET);
	connect_qps(rig.sender, rig.receiver);
	for (size_t i = 0; i < 3; i++)
		assert_int_equal(post_recv(rig.receiver, i, span(rig.memory.target + 64 * i, 64)),
				 0);

	assert_int_equal(post_send(rig.sender, 0, (struct ibv_sge){(uintptr_t)text, len, 0},
				   IBV_SEND_INLINE),
			 0);
	ibv_wr_start(extended);
	ibv_wr_send(extended);
	ibv_wr_set_inline_data(extended, text, len);
	ibv_wr_send(extended);
	ibv_wr_set_inline_data_list(extended, 2, halves);
	assert_int_equal(ibv_wr_complete(extended), 0);
	memset(text, 0, len);

	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(expect(rig.received, i).byte_len, len);
		assert_memory_equal(rig.memory.target + 64 * i, "thirty-three bytes of inline data",
				    len);
	}
}

static void arming_then_polling_never_misses_a_completion(void **state)
{
	struct pollfd channel = {.fd = rig.channel->fd, .events = POLLIN};
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	for (unsigned int i = 0; i < RACES; i++) {
		assert_int_equal(post_recv(rig.receiver, i, span(rig.memory.target, 8)), 0);
		assert_int_equal(
			post_send(rig.sender, i, span(rig.memory.source, 8), IBV_SEND_SIGNALED), 0);
		/* Sweeps the arming across the moment of the completion. */
		for (volatile unsigned int spin = 0; spin < i % 100 * 100; spin++)
			continue;
		for (;;) {
			assert_int_equal(ibv_req_notify_cq(rig.received, 0), 0);
			if (ibv_poll_cq(rig.received, 1, &wc) == 1)
				break;
			assert_int_equal(poll(&channel, 1, 30000), 1);
			assert_int_equal(ibv_get_cq_event(rig.channel, &cq, &context), 0);
			ibv_ack_cq_events(cq, 1);
		}
		assert_int_equal(wc.wr_id, i);
		expect(rig.sent, i);
	}
}

static void arming_is_one_shot_and_covers_later_completions_only(void **state)
{
	struct pollfd channel = {.fd = rig.channel->fd, .events = POLLIN};
	struct ibv_port_attr port;
	struct ibv_cq *cq;
	void *context;

	deliver(rig.sender, rig.receiver, 1);
	/* A query passes through every worker, so no event can still be on its way after it. */
	assert_int_equal(ibv_query_port(rig.context, 1, &port), 0);
	assert_int_equal(ibv_req_notify_cq(rig.received, 0), 0);
	assert_int_equal(ibv_query_port(rig.context, 1, &port), 0);
	assert_int_equal(poll(&channel, 1, 0), 0);

	deliver(rig.sender, rig.receiver, 2);
	deliver(rig.sender, rig.receiver, 3);
	assert_int_equal(ibv_get_cq_event(rig.channel, &cq, &context), 0);
	ibv_ack_cq_events(cq, 1);
	assert_int_equal(ibv_query_port(rig.context, 1, &port), 0);
	assert_int_equal(poll(&channel, 1, 0), 0);
}

static void a_child_keeps_the_memory_beside_a_region(void **state)
{
	static struct {
		char registered[100];
		volatile char neighbour;
	} page = {.neighbour = 42};
	struct ibv_mr *mr;
	pid_t child;
	int status;

	assert_int_equal(ibv_fork_init(), 0);
	mr = ibv_reg_mr(rig.pd, page.registered, sizeof(page.registered), RIG_ACCESS);
	assert_non_null(mr);
	child = fork();
	if (child == 0)
		_exit(page.neighbour);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 42);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static struct ibv_wc transfer(enum ibv_wr_opcode opcode, const struct ibv_mr *local,
			      const struct ibv_mr *remote)
{
	struct ibv_sge sge = {(uintptr_t)local->addr, (uint32_t)local->length, local->lkey};
	struct ibv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = {(uintptr_t)remote->addr, remote->rkey},
	};
	struct ibv_send_wr *bad;
	struct ibv_wc wc;

	assert_int_equal(ibv_post_send(rig.sender, &wr, &bad), 0);
	while (ibv_poll_cq(rig.sent, 1, &wc) == 0)
		usleep(1000);
	return wc;
}

static struct ibv_mr *register_new(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr;

	assert_true(memory != MAP_FAILED);
	madvise(memory, size, MADV_HUGEPAGE);
	mr = ibv_reg_mr(rig.pd, memory, size, RIG_ACCESS);
	assert_non_null(mr);
	return mr;
}

static void memory_unmapped_under_a_region_fails_the_request(void **state)
{
	struct ibv_mr *source, *target;

	skip_if_in_process(); /* where it is the program's own fault to touch that memory */
	source = register_new(RIG_BYTES);
	target = register_new(RIG_BYTES);
	assert_int_equal(munmap(target->addr, RIG_BYTES), 0);
	assert_int_equal(transfer(IBV_WR_RDMA_WRITE, source, target).status, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_dereg_mr(source), 0);
	assert_int_equal(ibv_dereg_mr(target), 0);
}

static void number_words(const struct ibv_mr *mr, uint64_t salt, bool check)
{
	uint64_t *words = mr->addr;
	uint64_t wrong = 0;

	for (uint64_t i = 0; i < mr->length / sizeof(*words); i++) {
		if (check)
			wrong |= words[i] ^ (i + salt);
		else
			words[i] = i + salt;
	}
	assert_int_equal(wrong, 0);
}

static void a_message_of_2_gib_is_written_and_read(void **state)
{
	struct ibv_mr *near = register_new(2 * GIB);
	struct ibv_mr *far = register_new(2 * GIB);

	number_words(near, 1, false);
	assert_int_equal(transfer(IBV_WR_RDMA_WRITE, near, far).status, IBV_WC_SUCCESS);
	number_words(far, 1, true);
	number_words(far, 2, false);
	assert_int_equal(transfer(IBV_WR_RDMA_READ, near, far).byte_len, 2 * GIB);
	number_words(near, 2, true);
	assert_int_equal(ibv_dereg_mr(near), 0);
	assert_int_equal(ibv_dereg_mr(far), 0);
}

int test_transfers(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(both_ways_of_posting_send_the_same_inline_bytes),
		rig_test(arming_then_polling_never_misses_a_completion),
		rig_test(arming_is_one_shot_and_covers_later_completions_only),
		rig_test(a_child_keeps_the_memory_beside_a_region),
		rig_test(memory_unmapped_under_a_region_fails_the_request),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int test_largest(void)
{
	const struct CMUnitTest tests[] = {rig_test(a_message_of_2_gib_is_written_and_read)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
