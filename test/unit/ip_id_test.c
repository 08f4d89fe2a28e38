/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC of packets that pass through sockets, checked against zlib. */
#include <zlib.h>

#include "support/unit.h"
#include "wire/bytes.h"
#include "wire/icrc_field.h"
#include "wire/ip_id.h"

#define PACKET_MAX (IPV4_LEN + UDP_LEN + BTH_LEN + ATOMIC_ETH_LEN + ROCE_MTU_MAX + ICRC_LEN)
#define BTH_AT (IPV4_LEN + UDP_LEN)

static uint8_t packet[PACKET_MAX];

static uint32_t sum_with_id(uint16_t id, uint32_t ip_len)
{
	put_be16(packet + IPV4_ID_AT, id);
	return (uint32_t)crc32(0, packet, ip_len - ICRC_LEN);
}

/* As a receiver that is not shown `id`. */
static bool receive(struct ip_id_history *history, uint16_t id, uint32_t ip_len)
{
	uint16_t found = ip_id_guess(history, true);
	const uint32_t delta = sum_with_id(id, ip_len) ^ sum_with_id(found, ip_len);

	if (!ip_id_recover(history, delta, ip_len, &found))
		return false;
	assert_int_equal(found, id);
	return true;
}

static void a_change_of_id_is_predicted_and_solved_at_every_length(void **state)
{
	(void)state;
	for (uint32_t len = BTH_AT + BTH_LEN + ICRC_LEN; len <= PACKET_MAX; len += 4) {
		const uint32_t after = len - ICRC_LEN - IPV4_ID_AT - 2;
		const uint16_t id = (uint16_t)(len * 40503);
		const uint32_t delta = sum_with_id(id, len) ^ sum_with_id(0, len);
		uint16_t solved;

		assert_int_equal(icrc_field_delta(id, after), delta);
		assert_true(icrc_field_solve(delta, after, &solved));
		assert_int_equal(solved, id);
	}
}

/* Whether a flip looks like an ID depends only on how far it lies from the ID. */
static void no_flipped_bit_passes_for_another_id(void **state)
{
	const uint32_t intact = sum_with_id(0, PACKET_MAX);

	(void)state;
	for (uint32_t bit = 8 * BTH_AT; bit < 8 * PACKET_MAX; bit++) {
		const uint32_t in_icrc = bit - 8 * (PACKET_MAX - ICRC_LEN);
		struct ip_id_history any_id = {0};
		uint32_t damage;

		packet[bit / 8] ^= 1 << bit % 8;
		damage = in_icrc < 32 ? 1U << in_icrc : sum_with_id(0, PACKET_MAX) ^ intact;
		packet[bit / 8] ^= 1 << bit % 8;
		assert_false(ip_id_recover(&any_id, damage, PACKET_MAX, &(uint16_t){0}));
	}
}

static void a_peer_that_counts_may_use_any_id(void **state)
{
	static const uint16_t ids[] = {0x98d2, 0x98d4, 0x98d3, 0xffff, 0, 1, 0x1101, 0, 0x6cc0};
	struct ip_id_history history = {0};

	(void)state;
	for (size_t i = 0; i < sizeof(ids) / sizeof(ids[0]); i++)
		assert_true(receive(&history, ids[i], 1068));
}

static void a_peer_that_sends_trains_is_held_to_their_ids(void **state)
{
	struct ip_id_history history = {0};

	(void)state;
	for (uint16_t i = 0; i < 4; i++)
		assert_true(receive(&history, i % 2, 1068));
	for (uint32_t id = IP_ID_TRAIN_MAX; id <= UINT16_MAX; id++) {
		assert_false(receive(&history, (uint16_t)id, 64));
		assert_true(receive(&history, id % (IP_ID_TRAIN_MAX - 1), 64));
	}
}

static void a_peer_that_changes_its_ways_loses_one_packet_at_most(void **state)
{
	struct ip_id_history trains = {0}, history;

	(void)state;
	assert_true(receive(&trains, 0, 64));
	assert_true(receive(&trains, 0, 64));

	history = trains;
	assert_false(receive(&history, 0x4804, 64));
	assert_true(receive(&history, 0x4805, 64));
	assert_true(receive(&history, 0x9000, 64));

	history = trains;
	for (uint16_t id = 1; id < 2 * IP_ID_TRAIN_MAX; id++)
		assert_true(receive(&history, id, 64));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_change_of_id_is_predicted_and_solved_at_every_length),
		cmocka_unit_test(no_flipped_bit_passes_for_another_id),
		cmocka_unit_test(a_peer_that_counts_may_use_any_id),
		cmocka_unit_test(a_peer_that_sends_trains_is_held_to_their_ids),
		cmocka_unit_test(a_peer_that_changes_its_ways_loses_one_packet_at_most),
	};

	for (size_t i = 0; i < sizeof(packet); i++)
		packet[i] = (uint8_t)(i % 251);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
