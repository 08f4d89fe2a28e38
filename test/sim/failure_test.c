/* SPDX-License-Identifier: BSD-3-Clause */
/* Every way for a QP to fail is explained, once. */
#include <fnmatch.h>
#include <inttypes.h>

#include "mem/window.h"
#include "sim/talk.h"
#include "transport/qp/failure.h"

static char said[FAILURE_TEXT_MAX];
static unsigned int times_said;

static void remember(const struct qp *qp __rte_unused, const char *why)
{
	snprintf(said, sizeof(said), "%s", why);
	times_said++;
}

static int start(void **state)
{
	talk_start(state);
	talk.node->transport.on_failure = remember;
	times_said = 0;
	return 0;
}

/* Takes a shell's pattern, and leaves a fresh RC QP. */
static void expect_failure(const char *pattern)
{
	drain();
	assert_true(talk.endpoint->qp.state >= IBV_QPS_SQE);
	assert_int_equal(times_said, 1);
	if (fnmatch(pattern, said, 0) != 0)
		fail_msg("'%s' is not '%s'", said, pattern);
	times_said = 0;
	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
}

static void expect_refusal(struct headers headers, uint32_t len, const char *pattern)
{
	inject(headers, len);
	expect_failure(pattern);
}

static void a_denied_access_names_key_range_or_right(void **state __rte_unused)
{
	struct region *region = &talk.memory->region;
	struct headers write = request_for(OP_WRITE_ONLY, 0, 0, 64);
	char outside[FAILURE_TEXT_MAX];

	snprintf(outside, sizeof(outside),
		 "incoming WRITE of 64 bytes at 0x%" PRIx64
		 " is outside region 0x%x, which is 1048576 bytes at 0x%" PRIx64,
		 region->iova + TALK_BYTES - 1, region->entry.key, region->iova);
	expect_refusal(request_for(OP_WRITE_ONLY, 0, TALK_BYTES - 1, 64), 64, outside);

	region->entry.domain = &talk.peer->domain;
	expect_refusal(write, 64, "incoming WRITE of 64 * of another protection domain");
	region->entry.domain = &talk.node->domain;
	region->access = 0;
	expect_refusal(write, 64, "* needs IBV_ACCESS_REMOTE_WRITE, which region 0x* lacks");
	expect_refusal(request_for(OP_READ_REQUEST, 0, 0, 9), 0,
		       "incoming READ of 9 *REMOTE_READ*");
	expect_refusal(request_for(OP_FETCH_ADD, 0, 0, 0), 0, "* FETCH_ADD of 8 *REMOTE_ATOMIC*");
	talk.endpoint->qp.attr.qp_access_flags = 0;
	expect_refusal(write, 64, "* needs IBV_ACCESS_REMOTE_WRITE, which qp_access_flags lacks");
	write.rkey = 0x99;
	expect_refusal(write, 64, "* has the key 0x99, which is not registered");

	region->access = ACCESS_ALL;
	inject(request_for(OP_READ_REQUEST, 0, 0, 100 * MTU), 0);
	expect_packet(OP_READ_RESPONSE_FIRST, 0);
	buffer_deregister(talk.memory);
	expect_failure("the rest of an incoming READ of * which is not registered");
}

static void a_window_is_told_from_a_region(void **state __rte_unused)
{
	struct window window = {.entry = {.domain = &talk.node->domain, .is_window = true},
				.type = IBV_MW_TYPE_2};
	struct headers write = request_for(OP_WRITE_ONLY, 0, 60, 8);

	key_table_add(&sim_keys, &window.entry);
	write.rkey = window.entry.key;
	expect_refusal(write, 8, "* to which its window is not bound");
	window.binding = (struct window_binding){true,
						 write.rkey,
						 talk.memory->region.entry.key,
						 IBV_ACCESS_REMOTE_WRITE,
						 talk.endpoint->qp.qpn,
						 talk.memory->region.iova,
						 64};
	expect_refusal(write, 8, "* is outside window 0x*, which is 64 bytes at *");
	expect_refusal(write, 8, "* which is bound to QP *");
	post_from(1, IBV_WR_SEND, (struct ibv_sge){write.va, 1, write.rkey}, 0);
	expect_failure("* of a window, which only a peer may use");
	key_table_remove(&sim_keys, &window.entry);
}

static void a_bad_packet_is_described(void **state __rte_unused)
{
	expect_refusal(request_for(OP_SEND_LAST, 0, 0, 0), 8, "* RC_SEND_LAST * no first packet *");
	inject(request_for(OP_WRITE_FIRST, 0, 0, 8192), MTU);
	expect_refusal(request_for(OP_SEND_ONLY, 1, 0, 0), 8, "* in the middle of another message");
	expect_refusal(request_for(OP_WRITE_FIRST, 0, 0, 8192), 2 * MTU,
		       "* of 2048 bytes does not suit the path MTU of 1024 or * of 8192");
	expect_refusal(request_for(OP_READ_REQUEST, 0, 0, 8), 8, "* its opcode does not allow");
	expect_refusal(request_for(OP_COMPARE_SWAP, 0, 4, 8), 0, "* is not aligned to 8 bytes");
	talk.endpoint->qp.attr.max_dest_rd_atomic = 0;
	expect_refusal(request_for(OP_READ_REQUEST, 0, 0, 8), 0,
		       "* max_dest_rd_atomic, which is 0*");
}

static void a_receive_request_is_named(void **state __rte_unused)
{
	post_receive(5, 0, 7);
	inject_send(0, 8);
	expect_failure(
		"incoming SEND of 8 bytes is too long for its receive request (wr_id 5) of 7 bytes");
	post_receive(5, 0, 8);
	expect_refusal((struct headers){.opcode = OP_SEND_ONLY_INVALIDATE, .immediate = 0x99}, 8,
		       "* invalidates the key 0x99, *");

	talk_reconnect(IBV_QPT_UC, endpoint_defaults(), NULL);
	post_receive(5, 0, 7);
	expect_refusal((struct headers){.opcode = SERVICE_UC | OP_SEND_ONLY}, 8, "* too long *");

	talk.memory->region.access = 0;
	post_receive(6, 0, 8);
	inject_send(0, 8);
	expect_failure("* (wr_id 6) with a buffer of 8 bytes at * needs IBV_ACCESS_LOCAL_WRITE*");
	talk_reconnect(IBV_QPT_UD, endpoint_defaults(), NULL);
	post_receive(7, 0, 100);
	expect_refusal((struct headers){.opcode = SERVICE_UD | OP_SEND_ONLY, .qkey = NODE_QKEY}, 8,
		       "* (wr_id 7) with a buffer *");
}

static void a_bad_request_is_named(void **state __rte_unused)
{
	post_from(3, IBV_WR_SEND, buffer_sge(talk.memory, TALK_BYTES - 1, 2), 0);
	expect_failure(
		"SEND of 2 bytes (wr_id 3) has a buffer of 2 bytes at * that is outside region *");
	post(3, IBV_WR_ATOMIC_FETCH_AND_ADD, 4);
	expect_failure("FETCH_ADD of 4 bytes (wr_id 3) is not 8 bytes long");
	post(3, IBV_WR_SEND, LIMIT_MESSAGE + 1);
	expect_failure("SEND of 2147483649 bytes * longer than the limit of 2147483648");
	post(3, IBV_WR_TSO, 4);
	expect_failure("request with opcode 10 (wr_id 3) is not for this type of QP");
	post_from(3, IBV_WR_RDMA_READ, buffer_sge(talk.memory, 0, 8), IBV_SEND_INLINE);
	expect_failure("READ (wr_id 3) can't be sent inline");
	post(3, IBV_WR_LOCAL_INV, 0);
	expect_failure("LOCAL_INV * which none of this QP's windows has");
	post(3, IBV_WR_BIND_MW, 0);
	expect_failure("BIND_MW * can't bind window *");
	talk_reconnect(IBV_QPT_UD, endpoint_defaults(), NULL);
	post(3, IBV_WR_SEND, ROCE_MTU_MAX + 1);
	expect_failure("SEND of 4097 bytes * longer than the port's MTU of *");
}

static void expect_nak(enum ibv_wr_opcode opcode, uint8_t syndrome, const char *pattern)
{
	post(1, opcode, 8);
	drain();
	inject_ack(0, syndrome);
	expect_failure(pattern);
}

static void the_peers_answer_or_silence_is_told(void **state __rte_unused)
{
	expect_nak(IBV_WR_RDMA_WRITE, AETH_NAK_REMOTE_ACCESS,
		   "WRITE of 8 bytes (wr_id 1) got a remote access NAK* at 0x1000 with key 0x99");
	expect_nak(IBV_WR_SEND, AETH_NAK_INVALID_REQUEST, "* invalid request NAK* too short");
	expect_nak(IBV_WR_RDMA_READ, AETH_NAK_INVALID_REQUEST, "* max_dest_rd_atomic");
	expect_nak(IBV_WR_SEND, AETH_NAK_REMOTE_OPERATION, "* remote operation NAK*");
	expect_nak(IBV_WR_SEND, AETH_NAK | 9, "* a response that does not suit it*");
	talk.endpoint->qp.attr.rnr_retry = 0;
	expect_nak(IBV_WR_SEND, AETH_RNR, "* no receive request at the peer after 0 RNR retries");

	talk.endpoint->qp.attr.retry_cnt = 2;
	talk.endpoint->qp.attr.timeout = 14;
	post(1, IBV_WR_SEND, 8);
	while (drain())
		pass_time(SECONDS);
	expect_failure("* after 2 retries with a timeout of 67 ms* PSN 16777214");
}

static void an_overrun_is_told_but_not_what_the_program_asked_for(void **state __rte_unused)
{
	for (uint32_t psn = 0; psn <= 2 * TALK_DEPTH; psn++) {
		post_receive(psn, 0, 8);
		inject_send(psn, 8);
	}
	expect_failure("its completion queue of 1024 entries has overrun*");

	inject_send(0, 8);
	post(1, IBV_WR_SEND, 8);
	drain();
	endpoint_move(talk.endpoint, IBV_QPS_ERR);
	assert_int_equal(times_said, 0);
	assert_int_equal(talk.node->transport.counters[COUNTER_qp_errors], 1);
}

static void endless_silence_is_told_once(void **state __rte_unused)
{
	talk.node->transport.on_stall = remember;
	talk.endpoint->qp.attr.timeout = 0;
	post(1, IBV_WR_SEND, 8);
	for (int i = 0; i < 50; i++) {
		drain();
		pass_time(SECONDS);
	}
	assert_int_equal(times_said, 1);
	assert_int_equal(fnmatch("SEND of 8 bytes (wr_id 1) gets no acknowledgement*", said, 0), 0);
}

#define FAILURE_TEST(name) cmocka_unit_test_setup_teardown(name, start, talk_stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAILURE_TEST(a_denied_access_names_key_range_or_right),
		FAILURE_TEST(a_window_is_told_from_a_region),
		FAILURE_TEST(a_bad_packet_is_described),
		FAILURE_TEST(a_receive_request_is_named),
		FAILURE_TEST(a_bad_request_is_named),
		FAILURE_TEST(the_peers_answer_or_silence_is_told),
		FAILURE_TEST(an_overrun_is_told_but_not_what_the_program_asked_for),
		FAILURE_TEST(endless_silence_is_told_once),
	};

	return cmocka_run_group_tests(tests, sim_start, sim_stop);
}
