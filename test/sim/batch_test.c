/* SPDX-License-Identifier: BSD-3-Clause */
/* Many messages share one system call on indirect memory, and a fault still fails only its own. */
#include <sys/mman.h>
#include <unistd.h>

#include "sim/talk.h"

#define LEN 200U

/* Three pages of indirect memory, the second of which is gone. */
static struct buffer *pages;
static uint8_t *bytes;
static size_t page;

static int start(void **state)
{
	talk_start(state);
	page = (size_t)getpagesize();
	pages = buffer_create(talk.node, 3 * page, false, ACCESS_ALL);
	bytes = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pages->region.address = (uintptr_t)bytes;
	return munmap(bytes + page, page);
}

static int stop(void **state)
{
	buffer_destroy(pages);
	munmap(bytes, 3 * page);
	return talk_stop(state);
}

static struct headers request_at(uint8_t opcode, uint32_t psn, size_t offset, uint32_t len)
{
	struct headers headers = request_for(opcode, psn, 0, len);

	headers.va = pages->region.iova + offset;
	headers.rkey = pages->region.entry.key;
	return headers;
}

static void receive_at(uint64_t wr_id, size_t offset)
{
	const struct ibv_sge sge = buffer_sge(pages, offset, LEN);

	endpoint_post_recv(talk.endpoint, wr_id, &sge, 1);
}

static void no_completion_comes_before_its_data(void **state __rte_unused)
{
	receive_at(1, LEN);
	receive_at(2, 2 * page);
	begin_burst();
	inject(request_at(OP_WRITE_ONLY, 0, 0, LEN), LEN);
	inject_send(1, 8);
	inject_send(2, LEN);
	assert_int_equal(bytes[1], 0);
	assert_false(has_completion());
	end_burst();
	assert_memory_equal(bytes, peer_data, LEN);
	assert_memory_equal(bytes + 2 * page, peer_data, LEN);
	expect_received(1, IBV_WC_SUCCESS);
	expect_received(2, IBV_WC_SUCCESS);
	expect_ack(2, AETH_ACK_NO_CREDITS);
}

static void a_flag_in_mapped_memory_follows_the_data(void **state __rte_unused)
{
	begin_burst();
	inject(request_at(OP_WRITE_ONLY, 0, 0, LEN), LEN);
	inject(request_for(OP_WRITE_ONLY, 1, 0, 8), 8);
	assert_memory_equal(bytes, peer_data, LEN);
	end_burst();
}

static void a_send_that_faults_fails_and_flushes_those_behind_it(void **state __rte_unused)
{
	for (uint32_t i = 0; i < 3; i++)
		receive_at(i, i * page);
	begin_burst();
	for (uint32_t i = 0; i < 3; i++)
		inject_send(i, LEN);
	end_burst();
	expect_ack(1, AETH_NAK_REMOTE_OPERATION);
	assert_int_equal(talk.sent.headers.msn, 1);
	expect_received(0, IBV_WC_SUCCESS);
	expect_received(1, IBV_WC_LOC_PROT_ERR);
	expect_received(2, IBV_WC_WR_FLUSH_ERR);
	assert_false(has_completion());
	assert_memory_equal(bytes, peer_data, LEN);
	assert_int_equal(bytes[2 * page + 1], 0);
	assert_int_equal(counted(rx_bad_receive), 1);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_ERR);
}

static void a_qp_that_goes_does_not_acknowledge_a_write_that_faulted(void **state __rte_unused)
{
	struct headers first = request_at(OP_WRITE_ONLY, 0, 0, LEN);
	struct headers unasked = request_at(OP_WRITE_ONLY, 1, page, LEN);

	first.becn = true;
	inject(first, LEN);
	expect_ack(0, AETH_ACK_NO_CREDITS);
	unasked.ack_request = false;
	inject(unasked, LEN);
	endpoint_move(talk.endpoint, IBV_QPS_ERR);
	expect_silence();
}

/* Each of these would act at once, or acknowledge the WRITE with a NAK of its own. */
static void nothing_behind_a_write_that_faults_has_any_effect(void **state __rte_unused)
{
	static const uint8_t opcodes[] = {OP_WRITE_ONLY, OP_FETCH_ADD, OP_READ_REQUEST,
					  OP_SEND_ONLY};

	for (size_t i = 0; i < RTE_DIM(opcodes); i++) {
		struct headers next = request_for(opcodes[i], 2, 0, 8);

		next.operand = 1;
		talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
		begin_burst();
		inject(request_at(OP_WRITE_ONLY, 0, page - LEN, LEN), LEN);
		inject(request_at(OP_WRITE_ONLY, 1, page, LEN), LEN);
		inject(next, opcode_traits(opcodes[i]) & HAS_PAYLOAD ? 8 : 0);
		end_burst();
		expect_ack(1, AETH_NAK_REMOTE_ACCESS);
		expect_silence();
		assert_memory_equal(bytes + page - LEN, peer_data, LEN);
		assert_true(memory_is_untouched(0, 8));
		assert_int_equal(counted(rx_memory_gone), i + 1);
	}
}

static void a_request_that_faults_fails_in_its_turn(void **state __rte_unused)
{
	memcpy(bytes, peer_data, LEN);
	for (uint32_t i = 0; i < 3; i++)
		post_from(i, IBV_WR_SEND, buffer_sge(pages, i * page, LEN), IBV_SEND_SIGNALED);
	assert_memory_equal(expect_packet(OP_SEND_ONLY, 0)->payload, peer_data, LEN);
	expect_packet(OP_SEND_ONLY, 2);
	inject_ack(1, AETH_NAK_SEQUENCE);
	drain();
	pass_time(1000000000);
	drain();
	expect_sent(0, IBV_WC_SUCCESS);
	expect_sent(1, IBV_WC_LOC_PROT_ERR);
	expect_sent(2, IBV_WC_WR_FLUSH_ERR);
}

static void inject_response(uint32_t psn)
{
	inject((struct headers){.opcode = OP_READ_RESPONSE_ONLY, .psn = psn}, LEN);
}

static void no_read_completes_before_its_data(void **state __rte_unused)
{
	for (uint32_t i = 0; i < 2; i++)
		post_from(i, IBV_WR_RDMA_READ, buffer_sge(pages, 2 * i * page, LEN),
			  IBV_SEND_SIGNALED);
	drain();
	begin_burst();
	inject_response(0);
	inject_response(1);
	assert_int_equal(bytes[1], 0);
	assert_false(has_completion());
	end_burst();
	assert_memory_equal(bytes, peer_data, LEN);
	assert_memory_equal(bytes + 2 * page, peer_data, LEN);
	expect_sent(0, IBV_WC_SUCCESS);
	expect_sent(1, IBV_WC_SUCCESS);
}

/* Signalled or not, and whether or not a NAK for a later request comes in the same burst. */
static void a_read_that_faults_fails_and_flushes_those_behind_it(void **state __rte_unused)
{
	for (unsigned int variant = 0; variant < 4; variant++) {
		const uint8_t flags[] = {IBV_SEND_SIGNALED, variant & 1 ? IBV_SEND_SIGNALED : 0,
					 IBV_SEND_SIGNALED};

		talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
		for (uint32_t i = 0; i < 3; i++)
			post_from(i, IBV_WR_RDMA_READ, buffer_sge(pages, i * page, LEN), flags[i]);
		post(3, IBV_WR_SEND, LEN);
		drain();
		begin_burst();
		for (uint32_t i = 0; i < 3; i++)
			inject_response(i);
		inject_ack(3, variant & 2 ? AETH_NAK_REMOTE_OPERATION : AETH_ACK_NO_CREDITS);
		end_burst();
		expect_silence();
		expect_sent(0, IBV_WC_SUCCESS);
		expect_sent(1, IBV_WC_LOC_PROT_ERR);
		expect_sent(2, IBV_WC_WR_FLUSH_ERR);
		expect_sent(3, IBV_WC_WR_FLUSH_ERR);
		assert_false(has_completion());
		assert_memory_equal(bytes, peer_data, LEN);
		assert_int_equal(bytes[2 * page + 1], 0);
	}
}

static void a_response_that_faults_is_lost_and_its_duplicate_refused(void **state __rte_unused)
{
	memcpy(bytes, peer_data, LEN);
	begin_burst();
	for (uint32_t i = 0; i < 3; i++)
		inject(request_at(OP_READ_REQUEST, i, i * page, LEN), 0);
	end_burst();
	assert_memory_equal(expect_packet(OP_READ_RESPONSE_ONLY, 0)->payload, peer_data, LEN);
	expect_packet(OP_READ_RESPONSE_ONLY, 2);
	inject(request_at(OP_READ_REQUEST, 1, page, LEN), 0);
	expect_ack(1, AETH_NAK_REMOTE_ACCESS);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_ERR);
}

static void post_staged(uint64_t wr_id, uint16_t buffer, uint32_t len)
{
	const struct abi_send_wqe head = {
		.wr_id = wr_id,
		.opcode = IBV_WR_SEND,
		.flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE | ABI_SEND_STAGED,
		.buffer = buffer,
		.inline_len = len,
	};

	endpoint_post_send(talk.endpoint, &head, NULL);
}

static void a_staged_payload_is_sent_and_resent_from_its_buffer(void **state __rte_unused)
{
	memcpy(sim_staging.buffers[ABI_STAGING_BUFFERS - 1], peer_data, MTU + LEN);
	post_staged(1, ABI_STAGING_BUFFERS - 1, MTU + LEN);
	assert_memory_equal(expect_packet(OP_SEND_FIRST, 0)->payload, peer_data, MTU);
	assert_memory_equal(expect_packet(OP_SEND_LAST, 1)->payload, peer_data + MTU, LEN);
	inject_ack(1, AETH_NAK_SEQUENCE);
	assert_memory_equal(expect_packet(OP_SEND_LAST, 1)->payload, peer_data + MTU, LEN);
}

static void a_staged_payload_must_lie_in_a_buffer(void **state __rte_unused)
{
	post_staged(1, ABI_STAGING_BUFFERS, LEN);
	expect_silence();
	expect_sent(1, IBV_WC_LOC_QP_OP_ERR);
	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
	post_staged(2, 0, ABI_STAGED_MAX + 1);
	expect_silence();
	expect_sent(2, IBV_WC_LOC_QP_OP_ERR);
}

#define BATCH_TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		BATCH_TEST(no_completion_comes_before_its_data),
		BATCH_TEST(a_flag_in_mapped_memory_follows_the_data),
		BATCH_TEST(a_send_that_faults_fails_and_flushes_those_behind_it),
		BATCH_TEST(a_qp_that_goes_does_not_acknowledge_a_write_that_faulted),
		BATCH_TEST(nothing_behind_a_write_that_faults_has_any_effect),
		BATCH_TEST(a_request_that_faults_fails_in_its_turn),
		BATCH_TEST(no_read_completes_before_its_data),
		BATCH_TEST(a_read_that_faults_fails_and_flushes_those_behind_it),
		BATCH_TEST(a_response_that_faults_is_lost_and_its_duplicate_refused),
		TALK_TEST(a_staged_payload_is_sent_and_resent_from_its_buffer),
		TALK_TEST(a_staged_payload_must_lie_in_a_buffer),
	};

	return cmocka_run_group_tests(tests, sim_start, sim_stop);
}
