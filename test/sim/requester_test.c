/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim/talk.h"
#include "wire/ecn.h"

#define ACK AETH_ACK_NO_CREDITS
#define TIMEOUT (4096ULL << 14)

static const struct replay *table(void)
{
	return &talk.endpoint->qp.requester.replay;
}

static void inject_response(uint8_t opcode, uint32_t psn, uint32_t len)
{
	inject((struct headers){.opcode = opcode, .psn = psn, .syndrome = ACK, .operand = 42}, len);
}

static void pass_to_deadline(void)
{
	assert_true(qp_deadline(&talk.endpoint->qp) > talk.node->transport.now);
	talk.node->transport.now = qp_deadline(&talk.endpoint->qp);
}

static void sizes_around_each_mtu_multiple_are_cut_right(void **state __rte_unused)
{
	for (enum ibv_mtu code = IBV_MTU_256; code <= IBV_MTU_4096; code++) {
		struct ibv_qp_attr attr = endpoint_defaults();
		const uint32_t mtu = mtu_bytes(code);
		uint32_t psn = 0;

		attr.path_mtu = code;
		talk_reconnect(IBV_QPT_RC, attr, NULL);
		for (uint32_t i = 0; i < 9; i++) {
			const uint32_t len = (1 + i / 3) * mtu + i % 3 - 1;

			post(i, IBV_WR_RDMA_WRITE, len);
			for (uint32_t at = 0; at < len; at += mtu) {
				const bool last = len - at <= mtu;
				const uint8_t later = last ? OP_WRITE_LAST : OP_WRITE_MIDDLE;
				const uint8_t first = last ? OP_WRITE_ONLY : OP_WRITE_FIRST;

				assert_int_equal(
					expect_packet(at ? later : first, psn++)->payload_len,
					last ? len - at : mtu);
				assert_memory_equal(talk.sent.payload, talk.memory->bytes + at,
						    talk.sent.payload_len);
			}
			assert_true(talk.sent.headers.ack_request);
		}
	}
}

static void the_table_holds_a_reference_and_a_resend_reads_through_it(void **state __rte_unused)
{
	const struct replay_entry *entry;

	post(1, IBV_WR_RDMA_WRITE, 2 * MTU);
	assert_int_equal(drain(), 2);
	entry = replay_at(table(), table()->head + 1);
	assert_ptr_equal(rte_pktmbuf_mtod_offset(entry->source, void *, entry->source_offset),
			 talk.memory->bytes + MTU);
	assert_true(rte_mempool_full(sim_pools.sources.filled));
	assert_true(rte_mempool_full(sim_pools.large_frames));

	/* With the region moved, only the reference still leads to these bytes. */
	talk.memory->region.mapped += 8;
	memset(talk.memory->bytes + MTU, 'x', MTU);
	inject_ack(1, AETH_NAK_SEQUENCE);
	assert_memory_equal(expect_packet(OP_WRITE_LAST, 1)->payload, talk.memory->bytes + MTU,
			    MTU);
}

static void a_revoked_source_is_never_read(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_WRITE, MTU);
	drain();
	mapping_revoke(talk.memory->region.mapping);
	talk.memory->region.mapped += 8;
	inject_ack(0, AETH_NAK_SEQUENCE);
	assert_memory_equal(expect_packet(OP_WRITE_ONLY, 0)->payload, talk.memory->bytes + 8, MTU);
}

static void an_ack_retires_a_range_then_rearms_or_stops_the_timer(void **state __rte_unused)
{
	const struct retry *retry = &talk.endpoint->qp.requester.retry;

	for (unsigned int i = 0; i < 5; i++)
		post(i, IBV_WR_SEND, 8);
	assert_int_equal(drain(), 5);
	pass_time(100 * MICROSECONDS);
	inject_ack(2, ACK);
	for (unsigned int i = 0; i < 3; i++)
		expect_sent(i, IBV_WC_SUCCESS);
	assert_false(has_completion());
	assert_int_equal(replay_count(table()), 2);
	assert_int_equal(retry->timeout_at, talk.node->transport.now + TIMEOUT);
	inject_ack(4, ACK);
	assert_int_equal(qp_deadline(&talk.endpoint->qp), 0);
}

/* Starts afresh with a congestion window of this size, or with none. */
static void reconnect_with_window(uint32_t bytes)
{
	talk.node->transport.congestion.initial_window = bytes;
	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
}

static void a_full_table_holds_the_requester_back_across_the_wrap(void **state __rte_unused)
{
	reconnect_with_window(0);
	post(1, IBV_WR_RDMA_WRITE, (REPLAY_ENTRIES_MIN + 50) * MTU);
	assert_int_equal(drain(), REPLAY_ENTRIES_MIN);
	assert_true(talk.sent.headers.ack_request);
	inject_ack(9, ACK);
	assert_int_equal(drain(), 10);
	inject_ack(99, ACK);
	assert_int_equal(drain(), 40);
	assert_false(has_completion());
	inject_ack(REPLAY_ENTRIES_MIN + 49, ACK);
	expect_sent(1, IBV_WC_SUCCESS);
}

static void the_table_grows_with_the_window_but_holds_few_sources(void **state __rte_unused)
{
	for (unsigned int i = 0; i < 20; i++)
		post(i, IBV_WR_RDMA_WRITE, TALK_BYTES);
	assert_int_equal(drain(), REPLAY_ENTRIES_MAX);
	assert_in_range(rte_mempool_in_use_count(sim_pools.sources.attached), 1, 256);
	inject_ack(5000, AETH_NAK_SEQUENCE);
	assert_memory_equal(expect_packet(OP_WRITE_MIDDLE, 5000)->payload,
			    talk.memory->bytes + 5000 * MTU % TALK_BYTES, MTU);
}

static void a_wide_window_asks_for_few_acks_and_a_full_one_ends_with_one(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_WRITE, 256 * MTU);
	for (uint32_t psn = 0; psn < 255; psn++)
		assert_int_equal(expect_packet(psn ? OP_WRITE_MIDDLE : OP_WRITE_FIRST, psn)
					 ->headers.ack_request,
				 psn % 64 == 63);
	drain();

	reconnect_with_window(CWND_INITIAL);
	post(2, IBV_WR_RDMA_WRITE, 256 * MTU);
	assert_in_range(drain(), 54, 64);
	assert_true(talk.sent.headers.ack_request);
}

static void
a_long_read_takes_a_third_of_the_window_until_something_is_lost(void **state __rte_unused)
{
	reconnect_with_window(900 * packet_charge(MTU));
	post(1, IBV_WR_RDMA_READ, TALK_BYTES);
	assert_int_equal(expect_packet(OP_READ_REQUEST, 0)->headers.length, 300 * MTU);
	drain();

	reconnect_with_window(900 * packet_charge(MTU));
	talk.endpoint->qp.attr.max_rd_atomic = 16;
	talk.endpoint->qp.requester.retry.lossy = true;
	post(2, IBV_WR_RDMA_READ, TALK_BYTES);
	assert_int_equal(expect_packet(OP_READ_REQUEST, 0)->headers.length, 64 * MTU);
}

static void
a_qp_that_waits_for_the_window_runs_no_timer_and_gets_it_at_an_rnr_nak(void **state __rte_unused)
{
	const struct abi_address peer = node_address(talk.peer);
	const struct ibv_qp_attr attr = endpoint_defaults();
	struct endpoint *other;

	reconnect_with_window(CWND_INITIAL);
	other = endpoint_create(talk.node, IBV_QPT_RC, 4, NULL);
	endpoint_connect(other, &peer, &attr);
	post(1, IBV_WR_SEND, 256 * MTU);
	drain();
	endpoint_post_send(other, &(struct abi_send_wqe){.opcode = IBV_WR_SEND}, NULL);
	expect_silence();
	assert_int_equal(qp_deadline(&other->qp), 0);
	inject_ack(0, AETH_RNR | 31);
	drain();
	drain();
	assert_int_equal(replay_count(&other->qp.requester.replay), 1);
}

static void deregistering_a_needed_source_fails_its_request_in_order(void **state __rte_unused)
{
	struct buffer *doomed = buffer_create(talk.node, MTU, true, 0);

	post(1, IBV_WR_SEND, 8);
	post_from(2, IBV_WR_SEND, buffer_sge(doomed, 0, MTU), 0);
	post(3, IBV_WR_SEND, 8);
	assert_int_equal(drain(), 3);
	buffer_deregister(doomed);
	pass_time(TIMEOUT);
	expect_packet(OP_SEND_ONLY, 0);
	expect_silence();
	inject_ack(0, ACK);
	expect_silence();
	expect_sent(1, IBV_WC_SUCCESS);
	expect_sent(2, IBV_WC_LOC_PROT_ERR);
	expect_sent(3, IBV_WC_WR_FLUSH_ERR);
	buffer_destroy(doomed);
}

static void the_rnr_wait_is_kept_whatever_else_happens(void **state __rte_unused)
{
	for (uint8_t code = 0; code < 32; code++) {
		post(code, IBV_WR_SEND, 8);
		expect_packet(OP_SEND_ONLY, 2U * code);
		inject_ack(2U * code, AETH_RNR | code);
		pass_time(aeth_rnr_delay_ns(code) - 1);
		post(code, IBV_WR_RDMA_WRITE, 8);
		inject_ack(2U * code, AETH_NAK_SEQUENCE);
		expect_silence();
		pass_time(1);
		expect_packet(OP_SEND_ONLY, 2U * code);
		expect_packet(OP_WRITE_ONLY, 2U * code + 1);
		inject_ack(2U * code + 1, ACK);
	}
}

static void rnr_retries_run_out(void **state __rte_unused)
{
	struct ibv_qp_attr attr = endpoint_defaults();

	attr.rnr_retry = 2;
	talk_reconnect(IBV_QPT_RC, attr, NULL);
	post(1, IBV_WR_SEND, 8);
	for (unsigned int try = 0; try < 3; try++) {
		assert_false(has_completion());
		expect_packet(OP_SEND_ONLY, 0);
		inject_ack(0, AETH_RNR | 1);
		pass_time(aeth_rnr_delay_ns(1));
	}
	expect_sent(1, IBV_WC_RNR_RETRY_EXC_ERR);
}

static void probes_double_and_only_timeouts_spend_retries(void **state __rte_unused)
{
	struct ibv_qp_attr attr = endpoint_defaults();
	uint64_t started;
	uint64_t interval = 0;

	attr.retry_cnt = 2;
	talk_reconnect(IBV_QPT_RC, attr, NULL);
	post(0, IBV_WR_SEND, 8);
	drain();
	pass_time(1100 * MICROSECONDS);
	inject_ack(0, ACK);
	expect_sent(0, IBV_WC_SUCCESS);

	post(1, IBV_WR_RDMA_WRITE, 3 * MTU);
	drain();
	started = talk.node->transport.now;
	for (unsigned int probe = 0; probe < 4; probe++) {
		const uint64_t before = talk.node->transport.now;

		pass_to_deadline();
		assert_true(expect_packet(OP_WRITE_FIRST, 1)->headers.ack_request);
		expect_silence();
		if (probe)
			assert_int_equal(talk.node->transport.now - before, 2 * interval);
		interval = talk.node->transport.now - before;
		assert_in_range(interval >> probe, 2200 * MICROSECONDS, 2210 * MICROSECONDS);
	}
	while (!has_completion()) {
		pass_to_deadline();
		drain();
	}
	expect_sent(1, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(talk.node->transport.now - started, 3 * TIMEOUT);
}

static void an_answer_for_the_probe_alone_means_go_back(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_WRITE, 3 * MTU);
	drain();
	pass_to_deadline();
	expect_packet(OP_WRITE_FIRST, 0);
	inject_ack(0, ACK);
	expect_packet(OP_WRITE_MIDDLE, 1);
	expect_packet(OP_WRITE_LAST, 2);
}

static void expect_probe(uint8_t opcode, uint32_t psn)
{
	assert_true(expect_packet(opcode, psn)->headers.becn && talk.sent.headers.ack_request);
	expect_silence();
}

static void inject_sack(uint32_t expected, uint32_t psn, uint32_t count)
{
	inject((struct headers){.opcode = OP_ACK,
				.psn = expected - 1,
				.syndrome = ACK,
				.becn = true,
				.ack_request = true,
				.msn = (psn - expected) << SACK_LENGTH_BITS | (count - 1)},
	       0);
}

static void all_gaps_are_repaired_at_once_with_the_missing_packets_alone(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_WRITE, 20 * MTU);
	drain();
	inject_ack(3, AETH_NAK_SEQUENCE);
	expect_probe(OP_WRITE_MIDDLE, 3);
	inject_sack(9, 12, 3);
	inject_sack(9, 16, 4);
	inject_ack(9, AETH_NAK_SEQUENCE);
	expect_silence();
	pass_to_deadline();
	for (uint32_t psn = 9; psn < 12; psn++)
		expect_packet(OP_WRITE_MIDDLE, psn);
	pass_to_deadline();
	expect_packet(OP_WRITE_MIDDLE, 15);
	expect_silence();
	assert_false(has_completion());
	inject_ack(19, ACK);
	expect_sent(1, IBV_WC_SUCCESS);
}

static void a_packet_that_is_only_late_is_not_sent_again(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_WRITE, 20 * MTU);
	drain();
	inject_sack(3, 4, 2);
	inject_ack(3, AETH_NAK_SEQUENCE);
	expect_silence();
	inject_ack(19, ACK);
	assert_int_equal(qp_deadline(&talk.endpoint->qp), 0);
}

static void what_a_sack_reported_may_have_to_be_sent_again(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_WRITE, 20 * MTU);
	drain();
	inject_sack(3, 4, 16);
	inject_ack(4, AETH_NAK_SEQUENCE);
	assert_int_equal(drain(), 16);
}

static void a_sack_that_an_rnr_nak_has_overtaken_is_ignored(void **state __rte_unused)
{
	post(1, IBV_WR_SEND, 8);
	post(2, IBV_WR_SEND, 8);
	drain();
	inject_ack(1, AETH_RNR | 1);
	inject_sack(0, 1, 1);
	pass_to_deadline();
	expect_packet(OP_SEND_ONLY, 1);
}

static void a_go_back_n_peer_gets_that_and_is_asked_only_once(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_WRITE, 200 * MTU);
	drain();
	inject_ack(2, AETH_NAK_SEQUENCE);
	expect_probe(OP_WRITE_MIDDLE, 2);
	inject_ack(2, ACK);
	assert_int_equal(drain(), 197);
	for (uint32_t psn = 4; psn < 130; psn += 2) {
		inject_ack(psn, AETH_NAK_SEQUENCE);
		assert_int_equal(drain(), 200 - psn);
		assert_int_equal(talk.sent.headers.psn, 199);
	}
}

static void each_nak_gives_its_status_and_flushes_both_queues_once(void **state __rte_unused)
{
	static const uint8_t outcomes[][2] = {
		{AETH_NAK_INVALID_REQUEST, IBV_WC_REM_INV_REQ_ERR},
		{AETH_NAK_REMOTE_ACCESS, IBV_WC_REM_ACCESS_ERR},
		{AETH_NAK_REMOTE_OPERATION, IBV_WC_REM_OP_ERR},
		{AETH_NAK | 9, IBV_WC_BAD_RESP_ERR},
	};

	for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
		talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
		post_receive(7, 0, 8);
		for (unsigned int id = 0; id < 3; id++)
			post_from(id, IBV_WR_SEND, buffer_sge(talk.memory, 0, 8), 0);
		drain();
		inject_ack(1, outcomes[i][0]);
		expect_sent(1, outcomes[i][1]);
		expect_sent(2, IBV_WC_WR_FLUSH_ERR);
		expect_received(7, IBV_WC_WR_FLUSH_ERR);

		post(3, IBV_WR_SEND, 8);
		post_receive(8, 0, 8);
		expect_silence();
		expect_sent(3, IBV_WC_WR_FLUSH_ERR);
		expect_received(8, IBV_WC_WR_FLUSH_ERR);
		assert_false(has_completion());
	}
}

static void an_ack_for_what_was_never_sent_is_ignored(void **state __rte_unused)
{
	post(1, IBV_WR_SEND, 8);
	drain();
	inject_ack(1, ACK);
	inject_ack(PSN_MASK, AETH_NAK_REMOTE_ACCESS);
	assert_false(has_completion());
	assert_int_equal(counted(rx_stale_response), 2);
}

static void an_ack_never_completes_a_read(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_WRITE, 8);
	post(2, IBV_WR_RDMA_READ, 8);
	post(3, IBV_WR_RDMA_WRITE, 8);
	drain();
	inject_ack(2, ACK);
	expect_sent(1, IBV_WC_SUCCESS);
	assert_false(has_completion());
	pass_to_deadline();
	expect_packet(OP_READ_REQUEST, 1);
	expect_silence();
	inject_response(OP_READ_RESPONSE_ONLY, 1, 8);
	expect_sent(2, IBV_WC_SUCCESS);
	expect_sent(3, IBV_WC_SUCCESS);
}

static void expect_read(uint32_t psn, uint32_t offset, uint32_t count)
{
	assert_int_equal(expect_packet(OP_READ_REQUEST, psn)->headers.va, 0x1000 + offset * MTU);
	assert_int_equal(talk.sent.headers.length, count * MTU);
}

static void
a_read_asks_for_the_first_gap_of_each_request_and_stores_in_order(void **state __rte_unused)
{
	static const uint32_t arrivals[] = {0, 3, 5, 6, 8, 9, 10, 11};

	post(1, IBV_WR_RDMA_READ, 6 * MTU);
	post_from(2, IBV_WR_RDMA_READ, buffer_sge(talk.memory, 6UL * MTU, 6 * MTU),
		  IBV_SEND_SIGNALED);
	drain();
	for (size_t i = 0; i < COUNT_OF(arrivals); i++)
		inject_response(OP_READ_RESPONSE_MIDDLE, arrivals[i], MTU);
	expect_silence();
	pass_to_deadline();
	expect_read(1, 1, 2);
	pass_to_deadline();
	expect_read(7, 1, 1);
	expect_silence();

	inject_response(OP_READ_RESPONSE_ONLY, 7, MTU);
	assert_true(memory_is_untouched(MTU, 11UL * MTU));
	inject_response(OP_READ_RESPONSE_FIRST, 1, MTU);
	inject_response(OP_READ_RESPONSE_LAST, 2, MTU);
	expect_read(4, 4, 1);
	assert_false(has_completion());
	inject_response(OP_READ_RESPONSE_MIDDLE, 4, MTU);
	assert_int_equal(expect_sent(1, IBV_WC_SUCCESS)->byte_len, 6 * MTU);
	expect_sent(2, IBV_WC_SUCCESS);
	for (size_t i = 0; i < 12; i++)
		assert_memory_equal(talk.memory->bytes + i * MTU, peer_data, MTU);
}

static void a_read_request_that_may_be_lost_is_repeated_whole(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_READ, 6 * MTU);
	drain();
	pass_to_deadline();
	expect_read(0, 0, 6);
	inject_response(OP_READ_RESPONSE_FIRST, 0, MTU);
	pass_to_deadline();
	expect_read(1, 1, 1);
	inject_response(OP_READ_RESPONSE_ONLY, 1, MTU);
	pass_to_deadline();
	expect_read(2, 2, 4);
}

static void a_nak_amid_read_responses_fails_the_read(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_READ, 4 * MTU);
	drain();
	inject_response(OP_READ_RESPONSE_FIRST, 0, MTU);
	inject_ack(1, AETH_NAK_REMOTE_ACCESS);
	expect_sent(1, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(talk.endpoint->qp.state, IBV_QPS_ERR);
}

static void a_response_of_the_wrong_size_writes_nothing(void **state __rte_unused)
{
	post(1, IBV_WR_RDMA_READ, 100);
	drain();
	inject_response(OP_READ_RESPONSE_ONLY, 0, 104);
	expect_sent(1, IBV_WC_BAD_RESP_ERR);
	assert_true(memory_is_untouched(0, MTU));
}

static void reads_keep_to_their_limit_and_a_fence_waits_for_them(void **state __rte_unused)
{
	const uint64_t original = 42;

	for (unsigned int i = 0; i < 5; i++)
		post(i, IBV_WR_ATOMIC_CMP_AND_SWP, 8);
	post_from(5, IBV_WR_SEND, buffer_sge(talk.memory, 0, 8), IBV_SEND_FENCE);
	assert_int_equal(drain(), 4);
	assert_int_equal(talk.sent.headers.compare, 5);
	assert_int_equal(talk.sent.headers.operand, 6);
	for (uint32_t psn = 0; psn < 4; psn++)
		inject_response(OP_ATOMIC_ACK, psn, 0);
	expect_packet(OP_COMPARE_SWAP, 4);
	expect_silence();
	inject_response(OP_ATOMIC_ACK, 4, 0);
	assert_memory_equal(expect_packet(OP_SEND_ONLY, 5)->payload, &original, sizeof(original));
}

static void a_read_of_2_gib_is_cut_to_the_window(void **state __rte_unused)
{
	struct buffer *huge = buffer_create(talk.node, 8, false, ACCESS_ALL);
	struct ibv_qp_attr attr = endpoint_defaults();

	attr.path_mtu = IBV_MTU_256;
	talk.node->transport.congestion.initial_window = CWND_INITIAL;
	talk_reconnect(IBV_QPT_RC, attr, NULL);
	huge->region.length = 2ULL * LIMIT_MESSAGE;
	post_from(1, IBV_WR_RDMA_READ, buffer_sge(huge, 0, LIMIT_MESSAGE), 0);
	post(2, IBV_WR_SEND, 8);
	assert_in_range(drain(), 2, attr.max_rd_atomic);
	assert_in_range(replay_count(table()) * packet_charge(256), CWND_INITIAL * 3 / 4,
			CWND_INITIAL * 5 / 4);
	assert_int_equal(talk.sent.headers.va, 0x1000 + talk.sent.headers.psn * 256);

	talk_reconnect(IBV_QPT_RC, attr, NULL);
	post_from(3, IBV_WR_RDMA_WRITE, buffer_sge(huge, 0, LIMIT_MESSAGE + 1), 0);
	expect_silence();
	expect_sent(3, IBV_WC_LOC_LEN_ERR);
	buffer_destroy(huge);
}

static void a_transmit_that_finds_no_mbuf_changes_nothing(void **state __rte_unused)
{
	struct rte_mempool *dry = rte_pktmbuf_pool_create(
		"dry", 1, 0, 0, RTE_PKTMBUF_HEADROOM + FRAME_MAX, SOCKET_ID_ANY);
	struct pools starved = sim_pools;

	starved.large_frames = dry;
	talk.node->transport.pools = &starved;
	post(1, IBV_WR_SEND, 3 * MTU);
	for (size_t i = 0; i < 3; i++)
		assert_memory_equal(expect_packet(OP_SEND_FIRST + (int)i, (uint32_t)i)->payload,
				    talk.memory->bytes + i * MTU, MTU);
	assert_true(counted(tx_no_mbuf) >= 2);
	talk.node->transport.pools = &sim_pools;
	rte_mempool_free(dry);
}

static void a_stalled_qp_gives_its_buffers_back(void **state __rte_unused)
{
	post(1, IBV_WR_SEND, 64 * MTU);
	drain();
	assert_false(rte_mempool_full(sim_pools.sources.attached));
	inject_ack(0, AETH_RNR | 1);
	assert_true(rte_mempool_full(sim_pools.sources.attached));
	pass_to_deadline();
	assert_int_equal(drain(), 64);
	assert_memory_equal(talk.sent.payload, talk.memory->bytes + 63UL * MTU, MTU);
}

static void credits_hold_back_sends_but_not_writes(void **state __rte_unused)
{
	post(0, IBV_WR_RDMA_WRITE, 8);
	drain();
	inject_ack(0, AETH_ACK | 2);
	for (unsigned int i = 1; i <= 4; i++)
		post(i, IBV_WR_SEND, 8);
	assert_int_equal(drain(), 2);
	inject_ack(2, AETH_ACK | 0);
	expect_packet(OP_SEND_ONLY, 3);
	expect_silence();
	inject_ack(2, AETH_ACK | 5);
	expect_packet(OP_SEND_ONLY, 4);

	inject_ack(4, AETH_ACK | 0);
	for (unsigned int i = 5; i < 10; i++)
		post(i, IBV_WR_RDMA_WRITE, 8);
	assert_int_equal(drain(), 5);
}

static void a_cnp_slows_the_qp_until_it_has_recovered(void **state __rte_unused)
{
	const struct congestion *congestion = &talk.endpoint->qp.congestion;
	unsigned int packets = 0;

	for (unsigned int i = 0; i < 3; i++)
		inject((struct headers){.opcode = OPCODE_CNP, .becn = true}, CNP_PAYLOAD_LEN);
	assert_int_equal(congestion->rate, talk.node->transport.link.bits_per_second / 8);
	post(1, IBV_WR_RDMA_WRITE, 200 * MTU);
	for (unsigned int i = 0; i < 25; i++, pass_time(10 * MICROSECONDS))
		packets += drain();
	assert_int_equal(talk.sent.traffic_class & ECN_MASK, ECN_CAPABLE);
	/* 240 microseconds at 1.25 Gb/s are 34.7 frames. */
	assert_in_range(packets, 34, 36);
	pass_time(9 * MILLISECONDS);
	drain();
	assert_int_equal(congestion->rate, 0);
}

static void a_drained_send_queue_starts_nothing_new(void **state __rte_unused)
{
	const struct ibv_qp_attr attr = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};

	post(1, IBV_WR_SEND, 8);
	drain();
	endpoint_modify(talk.endpoint, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY, NULL);
	post(2, IBV_WR_SEND, 8);
	expect_silence();
	assert_int_equal(talk.endpoint->events[IBV_EVENT_SQ_DRAINED], 0);
	inject_ack(0, ACK);
	expect_silence();
	assert_int_equal(talk.endpoint->events[IBV_EVENT_SQ_DRAINED], 1);
	endpoint_move(talk.endpoint, IBV_QPS_RTS);
	expect_packet(OP_SEND_ONLY, 1);
}

static void a_senseless_queue_index_is_counted_and_harms_nothing(void **state __rte_unused)
{
	talk.endpoint->qp.sq.shared->produced = TALK_DEPTH + 1;
	expect_silence();
	assert_int_equal(counted(corrupt_queues), 1);
}

static void a_bad_local_key_fails_a_read_only_with_its_response(void **state __rte_unused)
{
	struct ibv_sge sge = buffer_sge(talk.memory, 0, 8);

	sge.lkey ^= 1;
	post_from(1, IBV_WR_ATOMIC_FETCH_AND_ADD, sge, 0);
	expect_packet(OP_FETCH_ADD, 0);
	inject_ack(0, AETH_NAK_REMOTE_ACCESS);
	expect_sent(1, IBV_WC_REM_ACCESS_ERR);

	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
	post_from(2, IBV_WR_RDMA_READ, sge, 0);
	expect_packet(OP_READ_REQUEST, 0);
	pass_time(TIMEOUT);
	expect_packet(OP_READ_REQUEST, 0);
	inject((struct headers){.opcode = OP_READ_RESPONSE_ONLY, .syndrome = ACK}, 8);
	expect_sent(2, IBV_WC_LOC_PROT_ERR);
	assert_true(memory_is_untouched(0, 8));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TALK_TEST(a_bad_local_key_fails_a_read_only_with_its_response),
		TALK_TEST(sizes_around_each_mtu_multiple_are_cut_right),
		TALK_TEST(the_table_holds_a_reference_and_a_resend_reads_through_it),
		TALK_TEST(a_revoked_source_is_never_read),
		TALK_TEST(an_ack_retires_a_range_then_rearms_or_stops_the_timer),
		TALK_TEST(a_full_table_holds_the_requester_back_across_the_wrap),
		TALK_TEST(the_table_grows_with_the_window_but_holds_few_sources),
		TALK_TEST(a_long_read_takes_a_third_of_the_window_until_something_is_lost),
		TALK_TEST(a_wide_window_asks_for_few_acks_and_a_full_one_ends_with_one),
		TALK_TEST(a_qp_that_waits_for_the_window_runs_no_timer_and_gets_it_at_an_rnr_nak),
		TALK_TEST(deregistering_a_needed_source_fails_its_request_in_order),
		TALK_TEST(the_rnr_wait_is_kept_whatever_else_happens),
		TALK_TEST(rnr_retries_run_out),
		TALK_TEST(probes_double_and_only_timeouts_spend_retries),
		TALK_TEST(an_answer_for_the_probe_alone_means_go_back),
		TALK_TEST(all_gaps_are_repaired_at_once_with_the_missing_packets_alone),
		TALK_TEST(a_packet_that_is_only_late_is_not_sent_again),
		TALK_TEST(what_a_sack_reported_may_have_to_be_sent_again),
		TALK_TEST(a_sack_that_an_rnr_nak_has_overtaken_is_ignored),
		TALK_TEST(a_go_back_n_peer_gets_that_and_is_asked_only_once),
		TALK_TEST(each_nak_gives_its_status_and_flushes_both_queues_once),
		TALK_TEST(an_ack_for_what_was_never_sent_is_ignored),
		TALK_TEST(an_ack_never_completes_a_read),
		TALK_TEST(a_read_asks_for_the_first_gap_of_each_request_and_stores_in_order),
		TALK_TEST(a_read_request_that_may_be_lost_is_repeated_whole),
		TALK_TEST(a_nak_amid_read_responses_fails_the_read),
		TALK_TEST(a_response_of_the_wrong_size_writes_nothing),
		TALK_TEST(reads_keep_to_their_limit_and_a_fence_waits_for_them),
		TALK_TEST(a_read_of_2_gib_is_cut_to_the_window),
		TALK_TEST(a_transmit_that_finds_no_mbuf_changes_nothing),
		TALK_TEST(a_stalled_qp_gives_its_buffers_back),
		TALK_TEST(credits_hold_back_sends_but_not_writes),
		TALK_TEST(a_cnp_slows_the_qp_until_it_has_recovered),
		TALK_TEST(a_drained_send_queue_starts_nothing_new),
		TALK_TEST(a_senseless_queue_index_is_counted_and_harms_nothing),
	};

	return cmocka_run_group_tests(tests, sim_start, sim_stop);
}
