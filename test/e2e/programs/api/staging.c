/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends that pass through the bounce buffers, which all of a context's QPs share. */
#include "client/qp.h"
#include "rig.h"

#define MESSAGES (ABI_STAGING_BUFFERS + 50)

/* A connection whose sends wait, with RNR NAKs, until the test receives them. */
struct lane {
	struct ibv_cq *cq;
	struct ibv_qp *sender, *receiver;
	struct ibv_mr *mr;
	uint8_t messages[MESSAGES][ABI_STAGED_MAX + 1];
};

static struct lane lanes[2];

static void lane_open(struct lane *lane)
{
	struct ibv_qp_init_attr attr;

	lane->cq = ibv_create_cq(rig.context, MESSAGES, NULL, NULL, 0);
	attr = qp_attributes(lane->cq);
	attr.cap.max_send_wr = MESSAGES;
	lane->sender = ibv_create_qp(rig.pd, &attr);
	lane->receiver = create_qp(rig.received);
	connect_qps(lane->sender, lane->receiver);
	lane->mr = ibv_reg_mr(rig.pd, lane->messages, sizeof(lane->messages), 0);
	for (size_t id = 0; id < MESSAGES; id++) {
		for (size_t at = 0; at < sizeof(lane->messages[id]); at++)
			lane->messages[id][at] =
				(uint8_t)(id + at % 251 * (1 + id / 256) + 100 * (lane - lanes));
	}
}

static void lane_close(struct lane *lane)
{
	assert_int_equal(ibv_destroy_qp(lane->sender), 0);
	assert_int_equal(ibv_destroy_qp(lane->receiver), 0);
	assert_int_equal(ibv_destroy_cq(lane->cq), 0);
	assert_int_equal(ibv_dereg_mr(lane->mr), 0);
}

/* Posts the message in two pieces. Returns true if it was staged. */
static bool post(struct lane *lane, uint32_t id, uint32_t len)
{
	const struct client_work_queue *queue = &client_qp_of(lane->sender)->send;
	const struct abi_send_wqe *wqe = client_work_queue_slot(queue, queue->produced);
	const uintptr_t start = (uintptr_t)lane->messages[id];
	struct ibv_sge pieces[] = {{start, 7, lane->mr->lkey},
				   {start + 7, len - 7, lane->mr->lkey}};
	struct ibv_send_wr *bad, wr = {.wr_id = id,
				       .sg_list = pieces,
				       .num_sge = 2,
				       .opcode = IBV_WR_SEND,
				       .send_flags = IBV_SEND_SIGNALED};

	assert_int_equal(ibv_post_send(lane->sender, &wr, &bad), 0);
	return wqe->flags & ABI_SEND_STAGED;
}

static void receive(struct lane *lane, uint32_t id, uint32_t len)
{
	assert_int_equal(post_recv(lane->receiver, id, span(rig.memory.target, RIG_BYTES)), 0);
	assert_int_equal(expect(rig.received, id).byte_len, len);
	assert_memory_equal(rig.memory.target, lane->messages[id], len);
	expect(lane->cq, id);
}

static void only_middling_payloads_are_staged(void **state)
{
	lane_open(lanes);
	assert_false(post(lanes, 0, ABI_SMALL_MESSAGE));
	assert_true(post(lanes, 1, ABI_SMALL_MESSAGE + 1));
	assert_true(post(lanes, 2, ABI_STAGED_MAX));
	assert_false(post(lanes, 3, ABI_STAGED_MAX + 1));
	receive(lanes, 0, ABI_SMALL_MESSAGE);
	receive(lanes, 1, ABI_SMALL_MESSAGE + 1);
	receive(lanes, 2, ABI_STAGED_MAX);
	lane_close(lanes);
}

static void with_no_buffer_free_the_engine_reads_the_memory(void **state)
{
	lane_open(lanes);
	for (uint32_t id = 0; id < MESSAGES; id++)
		assert_int_equal(post(lanes, id, 1000 + id), id < ABI_STAGING_BUFFERS);
	for (uint32_t id = 0; id < MESSAGES; id++)
		receive(lanes, id, 1000 + id);
	lane_close(lanes);
}

static void a_stalled_qp_keeps_its_buffer_and_no_other(void **state)
{
	unsigned int staged = 0;

	lane_open(&lanes[0]);
	lane_open(&lanes[1]);
	assert_true(post(&lanes[0], 0, 1000));
	/* With two outstanding, the buffers are taken in turn. */
	for (uint32_t id = 0; id < MESSAGES; id++) {
		staged += post(&lanes[1], id, 1000);
		if (id)
			receive(&lanes[1], id - 1, 1000);
	}
	assert_int_equal(staged, MESSAGES - 1);
	receive(&lanes[0], 0, 1000);
	lane_close(&lanes[0]);
	lane_close(&lanes[1]);
}

static void destroying_or_resetting_a_qp_frees_its_buffers(void **state)
{
	for (int turn = 0; turn < 2; turn++) {
		lane_open(&lanes[0]);
		lane_open(&lanes[1]);
		for (uint32_t id = 0; id < ABI_STAGING_BUFFERS; id++)
			assert_true(post(&lanes[0], id, 1000));
		assert_false(post(&lanes[1], 0, 1000));
		move_to(lanes[0].sender, IBV_QPS_RESET);
		assert_true(post(&lanes[1], 1, 1000));
		lane_close(&lanes[0]);
		lane_close(&lanes[1]);
	}
}

int test_staging(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(only_middling_payloads_are_staged),
		rig_test(with_no_buffer_free_the_engine_reads_the_memory),
		rig_test(a_stalled_qp_keeps_its_buffer_and_no_other),
		rig_test(destroying_or_resetting_a_qp_frees_its_buffers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
