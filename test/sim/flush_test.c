/* SPDX-License-Identifier: BSD-3-Clause */
/* RDMA FLUSH, with the test as the peer. */
#include "sim/talk.h"

#define WHOLE_REGION (ABI_FLUSH_MR << FETH_SELECTIVITY_SHIFT)

static void post_flush(uint64_t wr_id)
{
	const struct abi_send_wqe head = {
		.wr_id = wr_id,
		.opcode = ABI_WR_FLUSH,
		.flags = IBV_SEND_SIGNALED,
		.flush = {0x1000, 0x99, 5 * MTU, ABI_FLUSH_PERSISTENT, ABI_FLUSH_MR},
	};

	endpoint_post_send(talk.endpoint, &head, NULL);
}

static struct headers flush_request(uint32_t psn, uint32_t feth, uint32_t len)
{
	struct headers headers = request_for(OP_FLUSH, psn, 0, len);

	headers.immediate = feth;
	return headers;
}

static void expect_nak(struct headers request, uint8_t syndrome)
{
	inject(request, 0);
	expect_ack(0, syndrome);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_ERR);
	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
}

static void a_flush_takes_one_psn_and_only_its_response_completes_it(void **state __rte_unused)
{
	const struct headers *sent;

	post_flush(1);
	sent = &expect_packet(OP_FLUSH, 0)->headers;
	assert_true(sent->va == 0x1000 && sent->rkey == 0x99 && sent->length == 5 * MTU);
	assert_int_equal(sent->immediate, 0x12);
	post(2, IBV_WR_SEND, 8);
	expect_packet(OP_SEND_ONLY, 1);
	inject_ack(1, AETH_ACK_NO_CREDITS);
	assert_false(has_completion());
	inject((struct headers){.opcode = OP_READ_RESPONSE_ONLY}, 0);
	assert_int_equal(expect_sent(1, IBV_WC_SUCCESS)->opcode, ABI_WC_FLUSH);
	expect_sent(2, IBV_WC_SUCCESS);
}

static void a_flush_and_its_duplicate_get_an_empty_read_response(void **state __rte_unused)
{
	for (unsigned int copy = 0; copy < 2; copy++) {
		inject(flush_request(0, ABI_FLUSH_GLOBAL, TALK_BYTES), 0);
		assert_int_equal(expect_packet(OP_READ_RESPONSE_ONLY, 0)->payload_len, 0);
	}
	inject(flush_request(1, ABI_FLUSH_GLOBAL | WHOLE_REGION, UINT32_MAX), 0);
	assert_int_equal(expect_packet(OP_READ_RESPONSE_ONLY, 1)->headers.msn, 2);
}

static void a_flush_is_checked_for_key_range_rights_and_form(void **state __rte_unused)
{
	static const uint32_t reserved[] = {0, 4, ABI_FLUSH_GLOBAL | 2 << FETH_SELECTIVITY_SHIFT};
	const struct headers good = flush_request(0, ABI_FLUSH_GLOBAL | WHOLE_REGION, 0);
	struct headers wrong_key = good;

	wrong_key.rkey ^= 1;
	expect_nak(wrong_key, AETH_NAK_REMOTE_ACCESS);
	expect_nak(flush_request(0, ABI_FLUSH_GLOBAL, TALK_BYTES + 1), AETH_NAK_REMOTE_ACCESS);
	for (size_t i = 0; i < COUNT_OF(reserved); i++)
		expect_nak(flush_request(0, reserved[i], 8), AETH_NAK_INVALID_REQUEST);
	assert_int_equal(counted(rx_bad_flush), COUNT_OF(reserved));

	talk.endpoint->qp.attr.qp_access_flags |= ABI_ACCESS_FLUSH_PERSISTENT;
	expect_nak(flush_request(0, ABI_FLUSH_PERSISTENT, 8), AETH_NAK_REMOTE_ACCESS);
	talk.endpoint->qp.attr.qp_access_flags = ACCESS_REMOTE;
	expect_nak(good, AETH_NAK_INVALID_REQUEST);
	talk.memory->region.access &= ~ABI_ACCESS_FLUSH_GLOBAL;
	expect_nak(good, AETH_NAK_REMOTE_ACCESS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TALK_TEST(a_flush_takes_one_psn_and_only_its_response_completes_it),
		TALK_TEST(a_flush_and_its_duplicate_get_an_empty_read_response),
		TALK_TEST(a_flush_is_checked_for_key_range_rights_and_form),
	};

	return cmocka_run_group_tests(tests, sim_start, sim_stop);
}
