/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC's two QPs, each with the test as its peer. */
#include "sim/talk.h"
#include "transport/qp/xrc.h"

#define XRC(operation) (SERVICE_XRC | OP_##operation)
#define ACK AETH_ACK_NO_CREDITS

#define expect_xrc_ack(psn, wanted) \
	assert_int_equal(expect_packet(XRC(ACK), psn)->headers.syndrome, wanted)

/* Stands for another process in the domain: its SRQ has a protection domain of its own. */
static struct endpoint *neighbour;

static void become_target(void)
{
	neighbour = endpoint_create(talk.node, IBV_QPT_XRC_RECV, TALK_DEPTH, NULL);
	neighbour->own_srq.scope.domain = &talk.peer->domain;
	talk_reconnect(IBV_QPT_XRC_RECV, endpoint_defaults(), NULL);
}

static struct headers request_to(const struct endpoint *owner, uint8_t opcode, uint32_t psn,
				 uint32_t len)
{
	struct headers headers = request_for(opcode, psn, 0, len);

	headers.srqn = owner->xrc_srq.srqn;
	return headers;
}

static void destroy_srq(struct endpoint *owner)
{
	id_table_set(&sim_srqs, owner->xrc_srq.srqn, NULL);
	xrc_forget_srq(&talk.endpoint->qp, &owner->xrc_srq);
}

static void expect_access_nak(uint32_t psn)
{
	expect_xrc_ack(psn, AETH_NAK_REMOTE_ACCESS);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_ERR);
}

static void every_request_packet_names_the_srq_even_when_resent(void **state __rte_unused)
{
	const struct ibv_sge sge = buffer_sge(talk.memory, 0, 2 * MTU + 1);
	const struct abi_send_wqe head = {.wr_id = 1,
					  .opcode = IBV_WR_SEND,
					  .flags = IBV_SEND_SIGNALED,
					  .num_sge = 1,
					  .srqn = 0xabcdef};

	talk_reconnect(IBV_QPT_XRC_SEND, endpoint_defaults(), NULL);
	endpoint_post_send(talk.endpoint, &head, &sge);
	for (unsigned int try = 0; try < 2; try++) {
		for (uint32_t psn = 0; psn < 3; psn++)
			assert_int_equal(expect_packet(XRC(SEND_FIRST) + psn, psn)->headers.srqn,
					 0xabcdef);
		inject((struct headers){.opcode = XRC(ACK),
					.psn = 2 * try,
					.syndrome = try ? ACK : AETH_RNR | 1},
		       0);
		pass_time(MILLISECONDS);
	}
	expect_sent(1, IBV_WC_SUCCESS);
}

static void each_end_drops_what_is_not_for_it(void **state __rte_unused)
{
	talk_reconnect(IBV_QPT_XRC_SEND, endpoint_defaults(), NULL);
	inject(request_for(XRC(WRITE_ONLY), 0, 0, 8), 8);
	expect_silence();
	become_target();
	inject(request_for(OP_WRITE_ONLY, 0, 0, 8), 8);
	inject((struct headers){.opcode = XRC(ACK), .syndrome = AETH_NAK_REMOTE_ACCESS}, 0);
	expect_silence();
	assert_int_equal(counted(rx_wrong_service), 2);
	assert_int_equal(counted(rx_stale_response), 1);
	assert_true(memory_is_untouched(0, 8));
}

static void each_message_completes_where_its_srq_does(void **state __rte_unused)
{
	struct abi_cqe completion;

	become_target();
	post_receive(1, 0, 8);
	inject(request_to(neighbour, XRC(SEND_ONLY), 0, 0), 0);
	expect_xrc_ack(0, AETH_RNR | endpoint_defaults().min_rnr_timer);
	endpoint_post_recv(neighbour, 2, NULL, 0);
	inject(request_to(neighbour, XRC(SEND_ONLY), 0, 0), 0);
	inject(request_to(talk.endpoint, XRC(SEND_ONLY), 1, 0), 8);
	expect_xrc_ack(1, ACK);

	assert_true(client_cq_poll(&neighbour->receives, &completion));
	assert_int_equal(completion.wr_id, 2);
	assert_int_equal(completion.qpn, talk.endpoint->qp.qpn);
	assert_int_equal(expect_received(1, IBV_WC_SUCCESS)->byte_len, 8);
	assert_memory_equal(talk.memory->bytes, peer_data, 8);
}

static void a_key_counts_only_in_the_named_srqs_protection_domain(void **state __rte_unused)
{
	static const uint8_t opcodes[] = {XRC(WRITE_ONLY), XRC(READ_REQUEST), XRC(FETCH_ADD)};

	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		become_target();
		inject(request_to(talk.endpoint, XRC(WRITE_ONLY), 0, 0), 0);
		inject(request_to(neighbour, opcodes[i], 1, 8),
		       opcodes[i] == XRC(WRITE_ONLY) ? 8 : 0);
		expect_access_nak(1);
	}
	assert_true(memory_is_untouched(0, 8));
}

static void an_srq_of_another_domain_or_a_wrong_number_is_refused(void **state __rte_unused)
{
	for (unsigned int foreign = 0; foreign < 2; foreign++) {
		struct headers request;

		become_target();
		request = request_to(talk.endpoint, XRC(WRITE_ONLY), 0, 8);
		if (foreign)
			talk.endpoint->xrc_srq.domain = &talk.peer->xrcd;
		else
			request.srqn ^= 1U << 23;
		inject(request, 8);
		expect_access_nak(0);
		assert_int_equal(talk.endpoint->events[IBV_EVENT_QP_ACCESS_ERR], 1);
	}
	assert_int_equal(counted(rx_bad_srq), 2);
	assert_true(memory_is_untouched(0, 8));
}

static void a_message_keeps_to_one_srq(void **state __rte_unused)
{
	become_target();
	post_receive(1, 0, 2 * MTU);
	inject(request_to(talk.endpoint, XRC(SEND_FIRST), 0, 0), MTU);
	inject(request_to(neighbour, XRC(SEND_LAST), 1, 0), 8);
	expect_access_nak(1);
	expect_received(1, IBV_WC_LOC_ACCESS_ERR);
	assert_true(memory_is_untouched(MTU, MTU));
}

static void an_srq_may_go_in_the_middle_of_a_message(void **state __rte_unused)
{
	become_target();
	post_receive(1, 0, 2 * MTU);
	inject(request_to(talk.endpoint, XRC(SEND_FIRST), 0, 0), MTU);
	destroy_srq(talk.endpoint);
	inject(request_to(talk.endpoint, XRC(SEND_LAST), 1, 0), 8);
	expect_access_nak(1);
	assert_false(has_completion());
	assert_true(memory_is_untouched(MTU, MTU));
}

static void a_read_is_answered_from_its_own_srq_while_that_lasts(void **state __rte_unused)
{
	become_target();
	inject(request_to(talk.endpoint, XRC(READ_REQUEST), 0, 8), 0);
	inject(request_to(neighbour, XRC(WRITE_ONLY), 1, 0), 0);
	assert_memory_equal(expect_packet(XRC(READ_RESPONSE_ONLY), 0)->payload, talk.memory->bytes,
			    8);
	expect_xrc_ack(1, ACK);

	inject(request_to(neighbour, XRC(READ_REQUEST), 0, 8), 0);
	expect_xrc_ack(0, AETH_NAK_REMOTE_ACCESS);
	inject(request_to(talk.endpoint, XRC(READ_REQUEST), 2, 8), 0);
	destroy_srq(talk.endpoint);
	expect_access_nak(2);
}

static void a_path_mtu_that_leaves_no_room_for_the_xrceth_is_refused(void **state __rte_unused)
{
	struct endpoint *endpoint = endpoint_create(talk.node, IBV_QPT_XRC_SEND, 1, NULL);
	const uint32_t mask = connect_mask(IBV_QPT_XRC_SEND, IBV_QPS_RTR);
	struct ibv_qp_attr attr = endpoint_defaults();

	attr.qp_state = IBV_QPS_INIT;
	endpoint_modify(endpoint, &attr, connect_mask(IBV_QPT_XRC_SEND, IBV_QPS_INIT), NULL);
	attr.qp_state = IBV_QPS_RTR;
	attr.ah_attr.grh.dgid.raw[0] = 0x20;
	talk.node->transport.link.lacks_xrceth_room = true;
	assert_null(qp_check_modify(&endpoint->qp, &attr, mask));
	attr.path_mtu = IBV_MTU_4096;
	assert_non_null(qp_check_modify(&endpoint->qp, &attr, mask));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TALK_TEST(every_request_packet_names_the_srq_even_when_resent),
		TALK_TEST(each_end_drops_what_is_not_for_it),
		TALK_TEST(each_message_completes_where_its_srq_does),
		TALK_TEST(a_key_counts_only_in_the_named_srqs_protection_domain),
		TALK_TEST(an_srq_of_another_domain_or_a_wrong_number_is_refused),
		TALK_TEST(a_message_keeps_to_one_srq),
		TALK_TEST(an_srq_may_go_in_the_middle_of_a_message),
		TALK_TEST(a_read_is_answered_from_its_own_srq_while_that_lasts),
		TALK_TEST(a_path_mtu_that_leaves_no_room_for_the_xrceth_is_refused),
	};

	return cmocka_run_group_tests(tests, sim_start, sim_stop);
}
