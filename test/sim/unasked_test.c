/* SPDX-License-Identifier: BSD-3-Clause */
/* Small messages that nobody waits for go without AckReq, but only to a peer that copes. */
#include "sim/talk.h"

#define ACK AETH_ACK_NO_CREDITS

static const struct headers *send_small(uint32_t psn, uint8_t flags)
{
	const struct abi_send_wqe head = {.wr_id = psn,
					  .opcode = IBV_WR_SEND,
					  .flags = IBV_SEND_INLINE | flags,
					  .inline_len = 8};

	endpoint_post_send(talk.endpoint, &head, peer_data);
	return &expect_packet(OP_SEND_ONLY, psn)->headers;
}

/* Returns the next PSN. */
static uint32_t send_up_to_the_probe(bool peer_is_ours)
{
	for (uint32_t psn = 0; psn < WAIT_DIALOGUE_REPLIES; psn++) {
		const struct headers *sent = send_small(psn, 0);

		assert_true(sent->ack_request);
		assert_int_equal(sent->becn, psn == WAIT_DIALOGUE_REPLIES - 1);
		inject((struct headers){.opcode = OP_ACK,
					.psn = psn,
					.syndrome = ACK,
					.becn = sent->becn && peer_is_ours},
		       0);
	}
	return WAIT_DIALOGUE_REPLIES;
}

static void a_foreign_peer_is_always_asked(void **state __rte_unused)
{
	for (uint32_t psn = send_up_to_the_probe(false); psn < 100; psn++) {
		const struct headers *sent = send_small(psn, 0);

		assert_true(sent->ack_request && !sent->becn);
	}
}

static void ours_is_asked_only_if_the_program_may_wait(void **state __rte_unused)
{
	const uint32_t psn = send_up_to_the_probe(true);

	assert_false(send_small(psn, 0)->ack_request);
	assert_true(send_small(psn + 1, IBV_SEND_SIGNALED)->ack_request);
	post_from(0, IBV_WR_SEND, buffer_sge(talk.memory, 0, 8), 0);
	assert_true(expect_packet(OP_SEND_ONLY, psn + 2)->headers.ack_request);
}

static void it_is_asked_before_the_smallest_window_is_full(void **state __rte_unused)
{
	const uint32_t first = send_up_to_the_probe(true);
	uint32_t count = 0;

	while (!send_small(first + count, 0)->ack_request)
		count++;
	assert_in_range(count * packet_charge(8), CWND_MIN / 4, CWND_MIN * 3 / 4);
}

static void receive_two_unasked(void)
{
	struct headers first = request_for(OP_WRITE_ONLY, 0, 0, 8);

	first.becn = true;
	inject(first, 8);
	expect_ack(0, ACK);
	for (uint32_t psn = 1; psn <= 2; psn++) {
		struct headers next = request_for(OP_WRITE_ONLY, psn, 0, 8);

		next.ack_request = false;
		inject(next, 8);
		pass_time(WAIT_PAUSE_NS / 3);
		expect_silence();
	}
}

static void one_ack_follows_a_pause_after_the_first(void **state __rte_unused)
{
	receive_two_unasked();
	pass_time(WAIT_PAUSE_NS / 2);
	expect_ack(2, ACK);
	pass_time(2 * WAIT_PAUSE_NS);
	expect_silence();
}

static void a_qp_that_goes_leaves_no_ack_owing(void **state __rte_unused)
{
	receive_two_unasked();
	qp_reset(&talk.endpoint->qp);
	expect_ack(2, ACK);
}

static void no_ack_follows_the_nak_for_an_earlier_read(void **state __rte_unused)
{
	receive_two_unasked();
	inject(request_for(OP_READ_REQUEST, 3, 0, 8), 0);
	inject((struct headers){.opcode = OP_WRITE_ONLY, .psn = 4}, 0);
	buffer_deregister(talk.memory);
	expect_ack(3, AETH_NAK_REMOTE_ACCESS);
	expect_silence();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TALK_TEST(a_foreign_peer_is_always_asked),
		TALK_TEST(ours_is_asked_only_if_the_program_may_wait),
		TALK_TEST(it_is_asked_before_the_smallest_window_is_full),
		TALK_TEST(one_ack_follows_a_pause_after_the_first),
		TALK_TEST(a_qp_that_goes_leaves_no_ack_owing),
		TALK_TEST(no_ack_follows_the_nak_for_an_earlier_read),
	};

	return cmocka_run_group_tests(tests, sim_start, sim_stop);
}
