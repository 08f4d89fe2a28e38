/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/window.h"
#include "sim/talk.h"
#include "wire/ecn.h"

#define ACK AETH_ACK_NO_CREDITS
#define DEFAULT_RNR (AETH_RNR | 12)

static void receive_requests_are_counted_not_weighed(void **state __rte_unused)
{
	for (uint32_t size = 4096; size <= 8192; size += 4096) {
		talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
		for (uint32_t i = 0; i < 3; i++) {
			const struct ibv_sge halves[] = {
				buffer_sge(talk.memory, (size_t)i * size, size / 2),
				buffer_sge(talk.memory, (size_t)i * size + size / 2, size / 2)};

			endpoint_post_recv(talk.endpoint, i, halves, 2);
		}
		for (uint32_t i = 0; i < 3; i++) {
			assert_int_equal(recv_queue_available(talk.endpoint->qp.rq), 3 - i);
			inject_send(i, 1024);
			assert_int_equal(expect_received(i, IBV_WC_SUCCESS)->byte_len, 1024);
		}
		inject_send(3, 1024);
		expect_ack(3, DEFAULT_RNR);

		post_receive(3, 0, size);
		post_receive(4, 0, size);
		inject_send(3, 1024);
		inject_send(3, 1024);
		expect_ack(3, ACK);
		expect_received(3, IBV_WC_SUCCESS);
		assert_false(has_completion());
	}
}

static void a_write_takes_a_receive_only_for_its_immediate(void **state __rte_unused)
{
	struct headers last = request_for(OP_WRITE_LAST_IMM, 2, 0, 0);
	const struct abi_cqe *completion;

	inject(request_for(OP_WRITE_ONLY, 0, 8192, 100), 100);
	expect_ack(0, ACK);
	last.immediate = 0x01020304;
	inject(request_for(OP_WRITE_FIRST, 1, 8192, MTU + 5), MTU);
	inject(last, 5);
	expect_ack(2, DEFAULT_RNR);

	post_receive(1, 0, 4);
	inject(last, 5);
	completion = expect_received(1, IBV_WC_SUCCESS);
	assert_int_equal(completion->opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(completion->byte_len, MTU + 5);
	assert_int_equal(completion->immediate, 0x01020304);
	assert_true(memory_is_untouched(0, 8192));
	assert_memory_equal(talk.memory->bytes + 8192 + MTU, peer_data, 5);
}

static void the_rnr_nak_carries_the_responders_own_timer(void **state __rte_unused)
{
	for (uint8_t code = 0; code < 32; code++) {
		endpoint_modify(talk.endpoint, &(struct ibv_qp_attr){.min_rnr_timer = code},
				IBV_QP_MIN_RNR_TIMER, NULL);
		inject_send(0, 8);
		inject_send(1, 8);
		expect_ack(0, AETH_RNR | code);
		expect_silence();
	}
	assert_int_equal(counted(rx_kept), 0);
}

static void
a_qp_on_an_srq_draws_on_it_and_tells_of_its_limit_and_last_request(void **state __rte_unused)
{
	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), &talk.srq);
	talk.srq.events.sink = &talk.endpoint->sink;
	for (unsigned int i = 0; i < 4; i++)
		post_receive(i, 0, 2 * MTU);
	talk.srq.limit = 3;
	inject_send(0, 8);
	expect_received(0, IBV_WC_SUCCESS);
	assert_int_equal(talk.endpoint->events[IBV_EVENT_SRQ_LIMIT_REACHED], 0);
	inject(request_for(OP_SEND_FIRST, 1, 0, 0), MTU);
	assert_int_equal(talk.endpoint->events[IBV_EVENT_SRQ_LIMIT_REACHED], 1);

	endpoint_move(talk.endpoint, IBV_QPS_ERR);
	expect_received(1, IBV_WC_WR_FLUSH_ERR);
	assert_false(has_completion());
	assert_int_equal(talk.endpoint->events[IBV_EVENT_QP_LAST_WQE_REACHED], 1);
	assert_int_equal(recv_queue_available(&talk.srq), 2);
}

static void expect_refusal(struct headers headers, uint32_t len, uint8_t syndrome)
{
	inject(headers, len);
	expect_ack(headers.psn, syndrome);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_ERR);
	assert_int_equal(
		talk.endpoint->events[syndrome == AETH_NAK_REMOTE_ACCESS ? IBV_EVENT_QP_ACCESS_ERR
									 : IBV_EVENT_QP_REQ_ERR],
		1);
	assert_true(memory_is_untouched(0, TALK_BYTES));
	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
}

static void every_access_is_checked_for_key_domain_range_and_rights(void **state __rte_unused)
{
	static const uint8_t opcodes[] = {OP_WRITE_ONLY, OP_READ_REQUEST, OP_FETCH_ADD};
	struct region *region = &talk.memory->region;

	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		static const uint32_t rights[] = {IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_READ,
						  IBV_ACCESS_REMOTE_ATOMIC};
		const struct headers good = request_for(opcodes[i], 0, 0, 8);
		const uint32_t len = opcodes[i] == OP_WRITE_ONLY ? 8 : 0;
		struct headers bad[] = {good, good, good, good, good};

		bad[0].rkey ^= 1;
		bad[1].rkey ^= 1U << 31;
		bad[2].va -= 8;
		bad[3].va += TALK_BYTES;
		bad[4].va = UINT64_MAX - 7;
		for (size_t k = 0; k < COUNT_OF(bad); k++)
			expect_refusal(bad[k], len, AETH_NAK_REMOTE_ACCESS);

		region->access &= ~rights[i];
		expect_refusal(good, len, AETH_NAK_REMOTE_ACCESS);
		region->access = ACCESS_ALL;
		region->entry.domain = &talk.peer->domain;
		expect_refusal(good, len, AETH_NAK_REMOTE_ACCESS);
		region->entry.domain = &talk.node->domain;
		talk.endpoint->qp.attr.qp_access_flags &= ~rights[i];
		expect_refusal(good, len, AETH_NAK_INVALID_REQUEST);
	}
	expect_refusal(request_for(OP_WRITE_FIRST, 0, TALK_BYTES - MTU, MTU + 1), MTU,
		       AETH_NAK_REMOTE_ACCESS);
}

static void a_dead_number_stays_dead_when_its_slot_is_reused(void **state __rte_unused)
{
	struct id_table table;
	uint32_t seen[60];

	/* Four slots, of which one can be used: every number shares it. */
	assert_int_equal(id_table_init(&table, 2), 0);
	for (size_t i = 0; i < COUNT_OF(seen); i++) {
		seen[i] = id_table_pick(&table);
		assert_int_equal(seen[i] & 3, 2);
		for (size_t earlier = 0; earlier < i; earlier++)
			assert_int_not_equal(seen[i] >> 2 & 63, seen[earlier] >> 2 & 63);
	}
	id_table_fini(&table);
}

static void malformed_requests_get_an_invalid_request_nak(void **state __rte_unused)
{
	const struct {
		struct headers headers;
		uint32_t len;
		enum counter counter;
	} cases[] = {
		{request_for(OP_WRITE_MIDDLE, 0, 0, 0), MTU, COUNTER_rx_bad_opcode_sequence},
		{request_for(OP_SEND_LAST, 0, 0, 0), 8, COUNTER_rx_bad_opcode_sequence},
		{request_for(OP_WRITE_FIRST, 0, 0, 8192), 2 * MTU, COUNTER_rx_bad_length},
		{request_for(OP_WRITE_FIRST, 0, 0, 8192), MTU / 2, COUNTER_rx_bad_length},
		{request_for(OP_WRITE_FIRST, 0, 0, MTU), MTU, COUNTER_rx_bad_length},
		{request_for(OP_WRITE_ONLY, 0, 0, 8), 12, COUNTER_rx_bad_length},
		{request_for(OP_WRITE_ONLY, 0, 0, 12), 8, COUNTER_rx_bad_length},
		{request_for(OP_READ_REQUEST, 0, 0, 8), 8, COUNTER_rx_bad_length},
		{request_for(OP_READ_REQUEST, 0, 0, LIMIT_MESSAGE + 1), 0, COUNTER_rx_bad_length},
		{request_for(OP_FETCH_ADD, 0, 4, 8), 0, COUNTER_rx_misaligned_atomic},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const uint64_t before = talk.node->transport.counters[cases[i].counter];

		expect_refusal(cases[i].headers, cases[i].len, AETH_NAK_INVALID_REQUEST);
		assert_int_equal(talk.node->transport.counters[cases[i].counter], before + 1);
	}
}

static void a_receive_that_is_too_short_or_unwritable_fails(void **state __rte_unused)
{
	post_receive(1, 0, 7);
	inject_send(0, 8);
	expect_ack(0, AETH_NAK_INVALID_REQUEST);
	expect_received(1, IBV_WC_LOC_LEN_ERR);

	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
	talk.memory->region.access = 0;
	post_receive(2, 0, 8);
	inject_send(0, 8);
	expect_ack(0, AETH_NAK_REMOTE_OPERATION);
	expect_received(2, IBV_WC_LOC_PROT_ERR);
	assert_true(memory_is_untouched(0, 8));
}

static void a_receive_may_reach_past_its_region_but_its_message_may_not(void **state __rte_unused)
{
	const size_t room = 100, start = 4096;

	talk.memory->region.length = start + room;
	post_receive(1, start, MTU);
	inject_send(0, room);
	expect_ack(0, ACK);
	assert_int_equal(expect_received(1, IBV_WC_SUCCESS)->byte_len, room);
	assert_memory_equal(talk.memory->bytes + start, peer_data, room);

	post_receive(2, start, MTU);
	inject_send(1, room + 1);
	expect_ack(1, AETH_NAK_REMOTE_OPERATION);
	expect_received(2, IBV_WC_LOC_PROT_ERR);
	assert_true(memory_is_untouched(start + room, MTU));
}

static void a_denied_write_with_immediate_fails_its_receive(void **state __rte_unused)
{
	struct headers write = request_for(OP_WRITE_ONLY_IMM, 0, 0, 8);

	write.rkey ^= 1;
	expect_refusal(write, 8, AETH_NAK_REMOTE_ACCESS);
	post_receive(1, 0, 0);
	inject(write, 8);
	expect_ack(0, AETH_NAK_REMOTE_ACCESS);
	expect_received(1, IBV_WC_LOC_ACCESS_ERR);
}

static void a_key_that_cannot_be_invalidated_gets_no_nak(void **state __rte_unused)
{
	post_receive(1, 0, 8);
	post_receive(2, 0, 8);
	inject_send(0, 8);
	inject((struct headers){.opcode = OP_SEND_ONLY_INVALIDATE, .psn = 1, .immediate = 0x99}, 8);
	expect_ack(0, ACK);
	expect_silence();
	expect_received(1, IBV_WC_SUCCESS);
	expect_received(2, IBV_WC_LOC_ACCESS_ERR);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_ERR);
}

static void with_no_length_the_key_is_ignored(void **state __rte_unused)
{
	inject((struct headers){.opcode = OP_WRITE_ONLY, .ack_request = true, .rkey = 0xdead}, 0);
	expect_ack(0, ACK);
	inject((struct headers){.opcode = OP_READ_REQUEST, .psn = 1, .rkey = 0xdead}, 0);
	assert_int_equal(expect_packet(OP_READ_RESPONSE_ONLY, 1)->payload_len, 0);
	assert_int_equal(talk.sent.headers.msn, 2);
}

static void a_duplicate_atomic_gets_its_first_result(void **state __rte_unused)
{
	struct headers add = request_for(OP_FETCH_ADD, 0, 0, 8);
	uint64_t word = 100;

	memcpy(talk.memory->bytes, &word, sizeof(word));
	add.operand = 5;
	for (unsigned int try = 0; try < 2; try++) {
		inject(add, 0);
		assert_int_equal(expect_packet(OP_ATOMIC_ACK, 0)->headers.operand, 100);
	}
	memcpy(&word, talk.memory->bytes, sizeof(word));
	assert_int_equal(word, 105);
}

static void responses_leave_in_order_and_acks_are_coalesced(void **state __rte_unused)
{
	inject(request_for(OP_READ_REQUEST, 0, 0, 2 * MTU), 0);
	inject(request_for(OP_WRITE_ONLY, 2, 8192, 8), 8);
	inject(request_for(OP_WRITE_ONLY, 3, 8192, 8), 8);
	expect_packet(OP_READ_RESPONSE_FIRST, 0);
	expect_packet(OP_READ_RESPONSE_LAST, 1);
	expect_ack(3, ACK);
	assert_int_equal(talk.sent.headers.msn, 3);
	expect_silence();

	inject(request_for(OP_READ_REQUEST, 1, MTU, MTU), 0);
	assert_memory_equal(expect_packet(OP_READ_RESPONSE_ONLY, 1)->payload,
			    talk.memory->bytes + MTU, MTU);
}

static void a_repeat_for_a_gap_only_interrupts_a_read(void **state __rte_unused)
{
	drain();
	inject(request_for(OP_READ_REQUEST, 0, 0, 7 * MTU), 0);
	node_transmit(talk.node, 4);
	inject(request_for(OP_READ_REQUEST, 1, MTU, MTU), 0);
	for (uint32_t psn = 0; psn < 4; psn++)
		expect_packet(psn ? OP_READ_RESPONSE_MIDDLE : OP_READ_RESPONSE_FIRST, psn);
	expect_packet(OP_READ_RESPONSE_ONLY, 1);
	assert_memory_equal(expect_packet(OP_READ_RESPONSE_FIRST, 4)->payload,
			    talk.memory->bytes + 4UL * MTU, MTU);
	expect_packet(OP_READ_RESPONSE_MIDDLE, 5);
	expect_packet(OP_READ_RESPONSE_LAST, 6);
	expect_silence();
}

static void a_request_with_truncated_headers_is_only_counted(void **state __rte_unused)
{
	inject_as((struct headers){.opcode = OP_SEND_ONLY}, 8, OP_WRITE_ONLY);
	expect_silence();
	assert_int_equal(counted(rx_truncated), 1);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_RTS);
}

static void a_region_lost_in_mid_read_gives_a_nak(void **state __rte_unused)
{
	inject(request_for(OP_READ_REQUEST, 0, 0, 100 * MTU), 0);
	expect_packet(OP_READ_RESPONSE_FIRST, 0);
	buffer_deregister(talk.memory);
	drain();
	assert_int_equal(talk.sent.headers.syndrome, AETH_NAK_REMOTE_ACCESS);
	assert_in_range(talk.sent.headers.psn, 1, 10);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_ERR);
}

static void a_stale_read_of_a_region_that_has_gone_spares_the_qp(void **state __rte_unused)
{
	inject(request_for(OP_READ_REQUEST, 0, 0, 8), 0);
	drain();
	buffer_deregister(talk.memory);
	inject(request_for(OP_READ_REQUEST, 0, 0, 8), 0);
	expect_ack(0, AETH_NAK_REMOTE_ACCESS);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_RTS);
}

static void write_word(uint32_t psn, bool ack_request)
{
	struct headers headers = request_for(OP_WRITE_ONLY, psn, 8UL * psn, 8);

	headers.ack_request = ack_request;
	inject(headers, 8);
}

static void probe_with_word(uint32_t psn)
{
	struct headers headers = request_for(OP_WRITE_ONLY, psn, 8UL * psn, 8);

	headers.becn = true;
	inject(headers, 8);
}

static void expect_sack(uint32_t expected, uint32_t psn, uint32_t count)
{
	assert_true(is_sack(&expect_packet(OP_ACK, expected - 1)->headers));
	assert_int_equal(sack_run(&talk.sent.headers).psn, psn);
	assert_int_equal(sack_run(&talk.sent.headers).count, count);
}

static void a_duplicate_is_acknowledged_and_changes_nothing(void **state __rte_unused)
{
	write_word(0, true);
	expect_ack(0, ACK);
	inject(request_for(OP_WRITE_ONLY, 0, 64, 8), 8);
	expect_ack(0, ACK);
	assert_true(memory_is_untouched(64, 8));
}

static void what_was_kept_is_used_only_when_asked(void **state __rte_unused)
{
	static const uint32_t arrivals[] = {1, 2, 5, 4, 2};

	for (size_t i = 0; i < COUNT_OF(arrivals); i++)
		write_word(arrivals[i], true);
	expect_ack(0, AETH_NAK_SEQUENCE);
	write_word(6, true);
	expect_silence();

	write_word(0, true);
	expect_ack(0, ACK);
	assert_true(memory_is_untouched(8, 64));

	probe_with_word(1);
	expect_sack(3, 4, 3);
	expect_ack(3, AETH_NAK_SEQUENCE);
	assert_true(talk.sent.headers.becn);

	write_word(8, false);
	expect_sack(3, 4, 3);
	expect_sack(3, 8, 1);
	expect_silence();
	write_word(3, false);
	expect_ack(7, AETH_NAK_SEQUENCE);
	assert_false(talk.sent.headers.becn);
	assert_int_equal(counted(rx_kept_used), 4);
	assert_memory_equal(talk.memory->bytes + 48, peer_data, 8);
}

static void reordered_packets_meet_every_check_and_a_nak_discards_them(void **state __rte_unused)
{
	inject_send(1, 8);
	write_word(2, true);
	drain();
	probe_with_word(0);
	expect_ack(1, DEFAULT_RNR);
	assert_int_equal(talk.node->transport.reorder_slab.in_use, 0);
	assert_true(memory_is_untouched(8, 64));
}

static void reordered_packets_are_capped_and_expire(void **state __rte_unused)
{
	for (uint32_t psn = 1; psn < 2 * REORDER_MAX; psn++)
		write_word(psn, false);
	assert_int_equal(talk.node->transport.reorder_slab.in_use, REORDER_MAX - 1);
	pass_time(SECONDS);
	drain();
	assert_int_equal(talk.node->transport.reorder_slab.in_use, 0);
}

static void ce_marks_bring_at_most_one_cnp_each_interval(void **state __rte_unused)
{
	talk.traffic_class = ECN_CONGESTED;
	write_word(0, false);
	assert_true(expect_packet(OPCODE_CNP, 0)->headers.becn);
	assert_int_equal(talk.sent.ip_len, 60);
	assert_int_equal(talk.sent.traffic_class, 0xc2);
	assert_int_equal(talk.sent.headers.dest_qpn, TALK_PEER_QPN);
	pass_time(50 * MICROSECONDS - 1);
	write_word(1, false);
	expect_silence();
	pass_time(1);
	write_word(2, false);
	expect_packet(OPCODE_CNP, 0);
}

static void a_long_read_response_does_not_starve_a_send(void **state __rte_unused)
{
	struct endpoint *other = endpoint_create(talk.node, IBV_QPT_RC, 4, NULL);
	const struct abi_address peer = node_address(talk.peer);
	const struct ibv_qp_attr attr = endpoint_defaults();

	endpoint_connect(other, &peer, &attr);
	inject(request_for(OP_READ_REQUEST, 0, 0, TALK_BYTES), 0);
	post(1, IBV_WR_SEND, 8);
	endpoint_post_send(other, &(struct abi_send_wqe){.opcode = IBV_WR_SEND}, NULL);
	for (unsigned int turn = 0; turn < 2; turn++) {
		node_transmit(talk.node, 4);
		while (node_take_frame(talk.node, talk.frame))
			continue;
	}
	assert_int_equal(replay_count(&talk.endpoint->qp.requester.replay), 1);
	assert_int_equal(replay_count(&other->qp.requester.replay), 1);
}

/* Returns the next PSN, which is the same in both directions. */
static uint32_t start_dialogue(void)
{
	talk.node->transport.delays_acks = true;
	drain();
	for (uint32_t psn = 0; psn < WAIT_DIALOGUE_REPLIES; psn++) {
		write_word(psn, true);
		expect_ack(psn, ACK);
		post(psn, IBV_WR_RDMA_WRITE, 8);
		drain();
		inject_ack(psn, ACK);
	}
	return WAIT_DIALOGUE_REPLIES;
}

static void in_a_dialogue_the_ack_leaves_with_the_reply_or_soon(void **state __rte_unused)
{
	uint32_t psn = start_dialogue();

	write_word(psn, true);
	expect_silence();
	post(psn, IBV_WR_RDMA_WRITE, 8);
	expect_ack(psn, ACK);
	expect_packet(OP_WRITE_ONLY, psn);
	drain();
	inject_ack(psn, ACK);

	write_word(++psn, true);
	expect_silence();
	pass_time(WAIT_PAUSE_NS);
	expect_ack(psn, ACK);
	write_word(++psn, true);
	expect_ack(psn, ACK);
}

static void a_reply_on_another_qp_does_not_overtake_the_ack(void **state __rte_unused)
{
	struct endpoint *other = endpoint_create(talk.node, IBV_QPT_RC, 4, NULL);
	const struct abi_address peer = node_address(talk.peer);
	struct ibv_qp_attr attr = endpoint_defaults();
	uint32_t psn;

	attr.sq_psn = TALK_FIRST_PSN;
	endpoint_connect(other, &peer, &attr);
	psn = start_dialogue();
	write_word(psn, true);
	expect_silence();
	endpoint_post_send(other, &(struct abi_send_wqe){.opcode = IBV_WR_SEND}, NULL);
	expect_ack(psn, ACK);
	expect_packet(OP_SEND_ONLY, 0);
}

static void a_qp_that_ends_sends_the_ack_that_it_held(void **state __rte_unused)
{
	const uint32_t psn = start_dialogue();

	write_word(psn, true);
	expect_silence();
	endpoint_move(talk.endpoint, IBV_QPS_RESET);
	expect_ack(psn, ACK);
}

static void only_the_peers_address_is_heard(void **state __rte_unused)
{
	talk.peer->transport.link.gids[0].addr.bytes[15] = 99;
	write_word(0, true);
	expect_silence();
	assert_int_equal(counted(rx_wrong_peer), 1);
	assert_true(memory_is_untouched(0, 8));
}

static void a_completion_that_overruns_is_not_acknowledged(void **state __rte_unused)
{
	for (uint32_t psn = 0; psn <= 2 * TALK_DEPTH; psn++) {
		post_receive(psn, 0, 8);
		inject_send(psn, 8);
		assert_int_equal(drain(), psn < 2 * TALK_DEPTH);
	}
	assert_int_equal(talk.endpoint->events[IBV_EVENT_CQ_ERR], 1);
	assert_int_equal(talk.endpoint->events[IBV_EVENT_QP_FATAL], 1);
}

static void bind_window(struct window *window, uint8_t tag, enum ibv_wc_status status)
{
	const struct abi_send_wqe bind = {
		.opcode = IBV_WR_BIND_MW,
		.flags = IBV_SEND_SIGNALED,
		.bind = {talk.memory->region.iova + 64, 64, window->entry.key, tag,
			 talk.memory->region.entry.key, IBV_ACCESS_REMOTE_WRITE, IBV_MW_TYPE_2},
	};

	endpoint_post_send(talk.endpoint, &bind, NULL);
	drain();
	expect_sent(0, status);
}

static void a_window_grants_its_range_until_a_send_invalidates_it(void **state __rte_unused)
{
	struct window window = {.entry = {.domain = &talk.node->domain, .is_window = true},
				.type = IBV_MW_TYPE_2};
	struct headers write = request_for(OP_WRITE_ONLY, 0, 120, 8);

	key_table_add(&sim_keys, &window.entry);
	bind_window(&window, 7, IBV_WC_SUCCESS);
	write.rkey = (window.entry.key & ~KEY_TAG_MASK) | 7;
	inject(write, 8);
	expect_ack(0, ACK);
	assert_memory_equal(talk.memory->bytes + 120, peer_data, 8);

	post_receive(1, 0, 0);
	inject((struct headers){.opcode = OP_SEND_ONLY_INVALIDATE,
				.psn = 1,
				.immediate = write.rkey},
	       0);
	assert_int_equal(expect_received(1, IBV_WC_SUCCESS)->flags, IBV_WC_WITH_INV);
	assert_int_equal(talk.memory->region.bound_windows, 0);
	write.psn = 2;
	inject(write, 8);
	expect_ack(2, AETH_NAK_REMOTE_ACCESS);

	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
	bind_window(&window, 8, IBV_WC_SUCCESS);
	bind_window(&window, 9, IBV_WC_MW_BIND_ERR);
	write.psn = 1;
	inject(write, 8);
	expect_silence();
	write.psn = 0;
	inject(write, 8);
	expect_ack(0, AETH_NAK_REMOTE_ACCESS);

	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
	assert_false(window_invalidate(&talk.endpoint->qp.scope, window.binding.key));
	assert_true(window.binding.bound);
	key_table_remove(&sim_keys, &window.entry);
}

static void uc_loses_only_the_message_with_the_gap(void **state __rte_unused)
{
	talk_reconnect(IBV_QPT_UC, endpoint_defaults(), NULL);
	post_receive(1, 0, 4 * MTU);
	inject((struct headers){.opcode = SERVICE_UC | OP_SEND_FIRST}, MTU);
	inject((struct headers){.opcode = SERVICE_UC | OP_SEND_LAST, .psn = 2}, 8);
	assert_false(has_completion());
	inject((struct headers){.opcode = SERVICE_UC | OP_SEND_ONLY, .psn = 3}, 12);
	assert_int_equal(expect_received(1, IBV_WC_SUCCESS)->byte_len, 12);
	expect_silence();
}

static void ud_checks_the_queue_key_and_outlives_a_long_datagram(void **state __rte_unused)
{
	struct headers datagram = {.opcode = SERVICE_UD | OP_SEND_ONLY, .qkey = 1, .src_qpn = 9};

	talk_reconnect(IBV_QPT_UD, endpoint_defaults(), NULL);
	post_receive(1, 0, GRH_LEN + 7);
	inject(datagram, 8);
	assert_int_equal(counted(rx_bad_qkey), 1);
	datagram.qkey = NODE_QKEY;
	inject(datagram, 8);
	assert_int_equal(counted(rx_receive_too_short), 1);
	assert_false(has_completion());
	inject(datagram, 7);
	assert_int_equal(expect_received(1, IBV_WC_SUCCESS)->src_qpn, 9);
	assert_int_equal(talk.memory->bytes[GRH_LEN - IPV4_LEN], 0x45);
	assert_memory_equal(talk.memory->bytes + GRH_LEN, peer_data, 7);

	talk_reconnect(IBV_QPT_UD, endpoint_defaults(), &talk.srq);
	post_receive(2, 0, GRH_LEN + 7);
	inject(datagram, 8);
	expect_received(2, IBV_WC_LOC_LEN_ERR);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_RTS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TALK_TEST(receive_requests_are_counted_not_weighed),
		TALK_TEST(a_write_takes_a_receive_only_for_its_immediate),
		TALK_TEST(the_rnr_nak_carries_the_responders_own_timer),
		TALK_TEST(a_qp_on_an_srq_draws_on_it_and_tells_of_its_limit_and_last_request),
		TALK_TEST(every_access_is_checked_for_key_domain_range_and_rights),
		TALK_TEST(a_dead_number_stays_dead_when_its_slot_is_reused),
		TALK_TEST(malformed_requests_get_an_invalid_request_nak),
		TALK_TEST(a_receive_that_is_too_short_or_unwritable_fails),
		TALK_TEST(a_receive_may_reach_past_its_region_but_its_message_may_not),
		TALK_TEST(a_denied_write_with_immediate_fails_its_receive),
		TALK_TEST(a_key_that_cannot_be_invalidated_gets_no_nak),
		TALK_TEST(with_no_length_the_key_is_ignored),
		TALK_TEST(a_duplicate_atomic_gets_its_first_result),
		TALK_TEST(responses_leave_in_order_and_acks_are_coalesced),
		TALK_TEST(a_repeat_for_a_gap_only_interrupts_a_read),
		TALK_TEST(a_request_with_truncated_headers_is_only_counted),
		TALK_TEST(a_region_lost_in_mid_read_gives_a_nak),
		TALK_TEST(a_stale_read_of_a_region_that_has_gone_spares_the_qp),
		TALK_TEST(a_duplicate_is_acknowledged_and_changes_nothing),
		TALK_TEST(what_was_kept_is_used_only_when_asked),
		TALK_TEST(reordered_packets_meet_every_check_and_a_nak_discards_them),
		TALK_TEST(reordered_packets_are_capped_and_expire),
		TALK_TEST(ce_marks_bring_at_most_one_cnp_each_interval),
		TALK_TEST(a_long_read_response_does_not_starve_a_send),
		TALK_TEST(in_a_dialogue_the_ack_leaves_with_the_reply_or_soon),
		TALK_TEST(a_reply_on_another_qp_does_not_overtake_the_ack),
		TALK_TEST(a_qp_that_ends_sends_the_ack_that_it_held),
		TALK_TEST(only_the_peers_address_is_heard),
		TALK_TEST(a_completion_that_overruns_is_not_acknowledged),
		TALK_TEST(a_window_grants_its_range_until_a_send_invalidates_it),
		TALK_TEST(uc_loses_only_the_message_with_the_gap),
		TALK_TEST(ud_checks_the_queue_key_and_outlives_a_long_datagram),
	};

	return cmocka_run_group_tests(tests, sim_start, sim_stop);
}
