/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that go wrong: one that scribbles on its queues, and many that die in mid-transfer. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/doorbell.h"
#include "client/cq.h"
#include "client/qp.h"
#include "rig.h"
#include "sim/random.h"

#define VICTIMS 200
#define MESSAGE_BYTES (256 << 10)
#define SCRIBBLES 50

static uint64_t seed;

static void scribble_on(const struct shm_block *block)
{
	uint8_t *bytes = block->address;

	for (uint32_t left = 1U << random_below(&seed, 8); left; left--)
		bytes[random_below(&seed, (uint32_t)block->size)] = (uint8_t)random_next(&seed);
}

/* Mostly by a step that the engine will believe, so that it reads the entries. */
static void scribble_on_queue(const struct client_work_queue *queue, uint32_t turn)
{
	scribble_on(queue->block);
	queue->shared->produced =
		random_below(&seed, 8) ? RIG_DEPTH + turn : (uint32_t)random_next(&seed);
}

static void scribble_on_doorbells(void)
{
	const struct client_context *context = client_context_of(rig.context);

	for (uint32_t i = 0; i < context->worker_count; i++) {
		for (uint32_t slot = 0; slot < ABI_DOORBELL_SLOTS; slot++) {
			const uint32_t choices[] = {rig.sender->qp_num, rig.receiver->qp_num,
						    (uint32_t)random_next(&seed)};

			context->shared->doorbells[i].qpns[slot] = choices[random_below(&seed, 3)];
		}
		eventfd_write(context->workers[i].wake_fd, 1);
	}
}

static void scribble_over_a_transfer(void)
{
	struct ibv_port_attr port;

	for (uint64_t id = 0; id < RIG_DEPTH; id++) {
		assert_int_equal(post_recv(rig.receiver, id, span(rig.memory.target, RIG_BYTES)),
				 0);
		assert_int_equal(post_send(rig.sender, id, span(rig.memory.source, RIG_BYTES), 0),
				 0);
	}
	for (uint32_t turn = 0; turn < SCRIBBLES; turn++) {
		scribble_on_queue(&client_qp_of(rig.sender)->send, turn);
		scribble_on_queue(&client_qp_of(rig.receiver)->recv, turn);
		scribble_on(client_cq_of(turn % 2 ? rig.sent : rig.received)->newest->block);
		scribble_on_doorbells();
		/* This takes a round of each worker. */
		assert_int_equal(ibv_query_port(rig.context, 1, &port), 0);
	}
}

static void scribble_until_the_input_ends(void **state)
{
	do {
		rig_open(state);
		scribble_over_a_transfer();
		assert_int_equal(rig_close(state), 0);
	} while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0);
}

int test_scribbling(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(scribble_until_the_input_ends)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Its later messages find no receive request, so some are always outstanding. */
static void die_in_mid_transfer(uint64_t last)
{
	static char memory[MESSAGE_BYTES];
	struct ibv_sge sge = {(uintptr_t)memory, sizeof(memory), 0};

	rig_open(NULL);
	sge.lkey = ibv_reg_mr(rig.pd, memory, sizeof(memory), RIG_ACCESS)->lkey;
	for (uint64_t id = 0; id < RIG_DEPTH; id++) {
		if (id <= RIG_DEPTH / 2)
			assert_int_equal(post_recv(rig.receiver, id, sge), 0);
		assert_int_equal(post_send(rig.sender, id, sge, IBV_SEND_SIGNALED), 0);
	}
	for (uint64_t id = 0; id < last; id++)
		expect(rig.received, id);
	raise(SIGKILL);
}

static void many_are_killed(void **state)
{
	enum {
		AT_ONCE = 8
	};

	for (int i = 0; i < VICTIMS + AT_ONCE; i++) {
		int status;

		if (i < VICTIMS && fork() == 0)
			die_in_mid_transfer(i % 3);
		if (i >= AT_ONCE) {
			assert_true(wait(&status) > 0);
			assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
		}
	}
}

int test_being_killed(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(many_are_killed)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
