/* SPDX-License-Identifier: BSD-3-Clause */
#include <rte_mbuf.h>

#include "dpdk/eal.h"
#include "port/impair/impairer.h"
#include "support/unit.h"
#include "wire/ecn.h"
#include "wire/icrc.h"
#include "wire/packet.h"

#define POOL_SIZE (IMPAIRER_MBUFS_MAX + 64)
#define PAYLOAD_LEN 200
#define START 1000

static struct rte_mempool *pool;
static struct impairment impairment;
static struct impairer impairer;

static void follow(const char *text)
{
	struct error error;

	if (impairment_parse(&impairment, text, &error))
		fail_msg("%s", error.text);
	impairer_clear(&impairer);
	impairer = (struct impairer){.direction = DIRECTION_TX, .copies = pool};
	impairer_set(&impairer, &impairment, 0);
}

static struct rte_mbuf *make_frame(uint32_t psn)
{
	static const uint8_t payload[PAYLOAD_LEN];
	const struct headers headers = {.opcode = OP_SEND_ONLY, .dest_qpn = 17, .psn = psn};
	struct route route = {.traffic_class = ECN_CAPABLE};
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);
	struct underlay underlay;

	assert_true(ip_parse("192.0.2.1", &route.src) && ip_parse("192.0.2.2", &route.dst));
	underlay_init(&underlay, &route);
	rte_pktmbuf_append(frame,
			   (uint16_t)packet_build(rte_pktmbuf_mtod(frame, uint8_t *), &underlay,
						  &headers, payload, PAYLOAD_LEN));
	return frame;
}

static struct packet parse(const struct rte_mbuf *frame)
{
	struct packet packet;

	assert_int_equal(
		packet_parse(&packet, rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, false),
		PARSE_OK);
	return packet;
}

/* Each digit is a frame with that PSN. */
static const char *pass(const char *psns, uint64_t now)
{
	static char passed[32];
	struct rte_mbuf *frames[sizeof(passed) - 1];
	uint32_t count = 0;

	for (; psns[count]; count++)
		frames[count] = make_frame((uint32_t)(psns[count] - '0'));
	count = impairer_pass(&impairer, frames, count, COUNT_OF(frames), now);
	for (uint32_t i = 0; i < count; i++)
		passed[i] = (char)('0' + parse(frames[i]).headers.psn);
	passed[count] = '\0';
	rte_pktmbuf_free_bulk(frames, count);
	return passed;
}

static void rules_pick_their_frames(void **state __rte_unused)
{
	static const char *const cases[][2] = {
		{"off", "12323"},
		{"loss", ""},
		{"loss=0%", "12323"},
		{"loss,dir=rx", "12323"},
		{"loss,psn=2", "133"},
		{"loss,psn=2,nth=1", "1323"},
		{"loss,nth=2-4", "13"},
		{"loss,qp=0x11,opcode=rc_send_only,psn=1-2", "33"},
		{"loss,qp=18; loss,opcode=RC_ACK", "12323"},
		{"duplicate,psn=1; loss,psn=3", "1122"},
		{"reorder,psn=1", "21323"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		follow(cases[i][0]);
		assert_string_equal(pass("12323", START), cases[i][1]);
	}
}

static void mistakes_are_refused(void **state __rte_unused)
{
	static const char *const texts[] = {
		"",
		"loss,",
		"loss=101%",
		"loss=-1%",
		"loss=nan%",
		"loss=1%%",
		"seed=1",
		"delay",
		"delay=5",
		"delay=11s",
		"loss,nth=0",
		"loss,psn=0x1000000",
		"loss,qp=2-1",
		"loss,dir=out",
		"loss,opcode=X",
		"loss,seed=99999999999999999999",
		"loss;loss;loss;loss;loss;loss;loss;loss;loss",
	};
	struct error error;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_int_equal(impairment_parse(&impairment, texts[i], &error), -EINVAL);
}

static void held_frames_leave_on_time(void **state __rte_unused)
{
	follow("delay=1.5us,psn=1-2");
	assert_string_equal(pass("123", START), "3");
	assert_int_equal(impairer_deadline(&impairer), START + 1500);
	assert_string_equal(pass("", START + 1499), "");
	assert_string_equal(pass("4", START + 1500), "124");
	assert_int_equal(impairer_deadline(&impairer), UINT64_MAX);

	follow("reorder");
	assert_string_equal(pass("123", START), "21");
	assert_string_equal(pass("", impairer_deadline(&impairer)), "3");

	follow("delay=1s");
	for (unsigned int i = 0; i < IMPAIRER_HELD_MAX + 5; i++)
		pass("1", START);
	assert_int_equal(impairer.counters[IMPAIR_OVERFLOWED], 5);
	for (size_t left = IMPAIRER_HELD_MAX; left;) {
		const char *passed = pass("", START + 1000000000);

		assert_true(passed[0] && strspn(passed, "1") == strlen(passed));
		left -= strlen(passed);
	}
}

/* Returns a sum of where the losses fell. */
static uint64_t lose_a_tenth(const char *text)
{
	uint64_t pattern = 0;

	follow(text);
	for (unsigned int i = 0; i < 10000; i++)
		pattern = pattern * 31 + strlen(pass("1", START));
	assert_in_range(impairer.counters[IMPAIR_LOST], 880, 1120);
	return pattern;
}

static void a_seed_repeats_its_losses(void **state __rte_unused)
{
	const uint64_t pattern = lose_a_tenth("loss=10%,seed=7");

	assert_int_equal(lose_a_tenth("loss=10%,seed=7"), pattern);
	assert_int_not_equal(lose_a_tenth("loss=10%,seed=8"), pattern);
}

static void a_chain_is_damaged_only_in_a_copy(void **state __rte_unused)
{
	struct rte_mbuf *source = make_frame(1);
	const struct packet intact = parse(source);
	const uint16_t header_len = (uint16_t)(source->data_len - PAYLOAD_LEN - ICRC_LEN);

	follow("corrupt,mark");
	for (unsigned int i = 0; i < 1000; i++) {
		struct rte_mbuf *frame = rte_pktmbuf_copy(source, pool, 0, header_len);
		struct rte_mbuf *payload = rte_pktmbuf_clone(source, pool);
		struct packet damaged;

		rte_pktmbuf_adj(payload, header_len);
		assert_int_equal(rte_pktmbuf_chain(frame, payload), 0);
		assert_int_equal(impairer_pass(&impairer, &frame, 1, 1, START), 1);
		damaged = parse(frame);
		assert_int_equal(damaged.traffic_class, ECN_CONGESTED);
		assert_true(icrc_is_valid(&intact));
		assert_false(icrc_is_valid(&damaged));
		rte_pktmbuf_free(frame);
	}
	rte_pktmbuf_free(source);
}

static void a_frame_that_finds_no_room_waits_as_a_copy(void **state __rte_unused)
{
	struct rte_mbuf *source = make_frame(1);
	struct rte_mbuf *frames[] = {rte_pktmbuf_clone(source, pool),
				     rte_pktmbuf_clone(source, pool)};

	follow("loss,psn=9");
	assert_int_equal(impairer_pass(&impairer, frames, 2, 1, START), 1);
	assert_true(RTE_MBUF_CLONED(frames[0]));
	rte_pktmbuf_free(frames[0]);
	assert_int_equal(rte_mbuf_refcnt_read(source), 1);
	assert_string_equal(pass("", START), "1");
	rte_pktmbuf_free(source);
}

static int start(void **state __rte_unused)
{
	struct error error;

	if (eal_start(&(struct eal_config){.memory = 8 << 20}, &error))
		fail_msg("%s", error.text);
	pool = rte_pktmbuf_pool_create("test", POOL_SIZE, 0, 0, 512, SOCKET_ID_ANY);
	return pool ? 0 : -1;
}

/* Fails if a frame has leaked. */
static int stop(void **state __rte_unused)
{
	impairer_clear(&impairer);
	assert_true(rte_mempool_full(pool));
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_pick_their_frames),
		cmocka_unit_test(mistakes_are_refused),
		cmocka_unit_test(held_frames_leave_on_time),
		cmocka_unit_test(a_seed_repeats_its_losses),
		cmocka_unit_test(a_chain_is_damaged_only_in_a_copy),
		cmocka_unit_test(a_frame_that_finds_no_room_waits_as_a_copy),
	};

	return cmocka_run_group_tests(tests, start, stop);
}
