/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "crc/crc32.h"
#include "support/unit.h"
#include "wire/aeth.h"
#include "wire/bytes.h"
#include "wire/icrc.h"
#include "wire/packet.h"
#include "wire/psn.h"

/* Offsets in an untagged frame. */
#define IP ETHERNET_LEN
#define UDP4 (IP + IPV4_LEN)
#define BTH4 (UDP4 + UDP_LEN)
#define UDP6 (IP + IPV6_LEN)
#define BTH6 (UDP6 + UDP_LEN)

struct frame {
	uint8_t bytes[FRAME_MAX];
	size_t len;
};

static uint8_t payload[ROCE_MTU_MAX];

static struct ip_addr address(const char *text)
{
	struct ip_addr addr;

	assert_true(ip_parse(text, &addr));
	return addr;
}

static struct route route_over(bool ipv6)
{
	return (struct route){
		.src = address(ipv6 ? "2001:db8::1" : "192.0.2.1"),
		.dst = address(ipv6 ? "2001:db8::2" : "192.0.2.2"),
		.src_port = 0xc123,
		.flow_label = 0xabcde,
		.traffic_class = 0x6a,
		.hop_limit = 17,
	};
}

/* Every field that the opcode has is set, each to a value of its own. */
static struct headers headers_for(uint8_t opcode)
{
	const uint32_t traits = opcode_traits(opcode);
	struct headers headers;

	memset(&headers, 0, sizeof(headers));
	headers.opcode = opcode;
	headers.solicited = opcode & 1;
	headers.ack_request = opcode & 2;
	headers.becn = opcode & 4;
	headers.pkey = 0x8123;
	headers.dest_qpn = 0xfedcba;
	headers.psn = 0xf12345;
	headers.syndrome = traits & HAS_AETH ? 0x63 : 0;
	headers.msn = traits & HAS_AETH ? 0xe54321 : 0;
	headers.immediate = traits & (HAS_IMMEDIATE | HAS_IETH | HAS_FETH) ? 0xd1020304 : 0;
	headers.qkey = traits & HAS_DETH ? 0xc1112131 : 0;
	headers.src_qpn = traits & (HAS_DETH | HAS_XRCETH) ? 0xb41516 : 0;
	headers.rkey = traits & (HAS_RETH | HAS_ATOMIC_ETH) ? 0xa1718191 : 0;
	headers.va = traits & (HAS_RETH | HAS_ATOMIC_ETH) ? 0x9122232425262728 : 0;
	headers.length = traits & HAS_RETH ? 0x80000000 : 0;
	headers.operand = traits & (HAS_ATOMIC_ETH | HAS_ATOMIC_ACK_ETH) ? 0x8132333435363738 : 0;
	headers.compare = traits & HAS_ATOMIC_ETH ? 0xf142434445464748 : 0;
	return headers;
}

static struct frame build(struct route route, uint8_t opcode, uint32_t payload_len)
{
	const struct headers headers = headers_for(opcode);
	struct underlay underlay;
	struct frame frame = {0};

	underlay_init(&underlay, &route);
	frame.len = packet_build(frame.bytes, &underlay, &headers, payload, payload_len);
	return frame;
}

/* Parses a copy of the exact length, past which a sanitizer lets nothing be read. */
static enum parse_result verdict(const struct frame *frame, size_t len, bool trust_checksum)
{
	uint8_t *copy = memcpy(malloc(len ?: 1), frame->bytes, len);
	struct packet packet;
	const enum parse_result result = packet_parse(&packet, copy, len, trust_checksum);

	if (result == PARSE_OK || result >= PARSE_UNKNOWN_OPCODE)
		icrc_is_valid(&packet);
	if (result == PARSE_OK)
		assert_true(packet.payload + packet.payload_len + ICRC_LEN <= copy + len);
	free(copy);
	return result;
}

static void expect_round_trip(struct route route, uint8_t opcode, uint32_t payload_len)
{
	const struct frame frame = build(route, opcode, payload_len);
	const struct headers headers = headers_for(opcode);
	struct packet packet;

	memset(&packet, 0, sizeof(packet));
	assert_int_equal(packet_parse(&packet, frame.bytes, frame.len, false), PARSE_OK);
	assert_true(icrc_is_valid(&packet));
	assert_memory_equal(&packet.headers, &headers, sizeof(headers));
	assert_true(ip_equal(&packet.src, &route.src) && ip_equal(&packet.dst, &route.dst));
	assert_int_equal(packet.vlan_tci, route.vlan_tci);
	assert_int_equal(packet.traffic_class, route.traffic_class);
	assert_int_equal(packet.payload_len, payload_len);
	assert_int_equal((payload_len + packet.pad) % 4, 0);
	assert_memory_equal(packet.payload, payload, payload_len);
}

static void every_opcode_survives_building_and_parsing(void **state)
{
	static const uint32_t lengths[] = {0, 1, 2, 3, 4, 63, 88, 89, 1023, ROCE_MTU_MAX};
	unsigned int known = 0;

	(void)state;
	for (unsigned int opcode = 0; opcode < 256; opcode++) {
		const size_t count = opcode_traits(opcode) & HAS_PAYLOAD ? COUNT_OF(lengths) : 1;

		if (!opcode_table[opcode].name)
			continue;
		known++;
		for (size_t i = 0; i < 4 * count; i++) {
			struct route route = route_over(i & 1);

			route.vlan_tci = i & 2 ? 0x6064 : 0;
			expect_round_trip(route, opcode, lengths[i / 4]);
		}
	}
	assert_int_equal(known, 25 + 25 + 12 + 2 + 1); /* RC, XRC, UC, UD and the CNP */
}

static void the_xrceth_and_the_feth_come_first_and_in_that_order(void **state)
{
	static const struct {
		uint8_t opcode;
		uint32_t words[3]; /* after the BTH */
	} cases[] = {
		{0x1c, {0xd1020304, 0x91222324, 0x25262728}}, /* FLUSH */
		{0xbc, {0x00b41516, 0xd1020304, 0x91222324}}, /* XRC FLUSH */
		{0xaa, {0x00b41516, 0x91222324, 0x25262728}}, /* XRC WRITE Only */
		{0xb2, {0x63e54321, 0x81323334, 0x35363738}}, /* XRC ATOMIC Acknowledge */
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct frame frame = build(route_over(false), cases[i].opcode, 0);

		for (size_t k = 0; k < COUNT_OF(cases[i].words); k++)
			assert_int_equal(get_be32(frame.bytes + BTH4 + BTH_LEN + 4 * k),
					 cases[i].words[k]);
	}
}

/* Recorded from Linux 6.12, whose ICRC is wrong: it covers the transport headers once more. */
static void soft_roces_flush_parses_but_fails_its_icrc(void **state)
{
	static const uint8_t ip[] = {
		0x45, 0x00, 0x00, 0x40, 0xee, 0x3e, 0x40, 0x00, 0x40, 0x11, 0xc8, 0x08, 0xc0,
		0x00, 0x02, 0x64, 0xc0, 0x00, 0x02, 0x01, 0xc4, 0x5a, 0x12, 0xb7, 0x00, 0x2c,
		0x00, 0x00, 0x1c, 0x00, 0xff, 0xff, 0x00, 0x62, 0xa4, 0xfa, 0x80, 0xeb, 0x10,
		0x61, 0x00, 0x00, 0x00, 0x01, 0x00, 0x00, 0x55, 0x8c, 0x25, 0xee, 0xb1, 0x40,
		0x53, 0x9a, 0xfa, 0x3c, 0x00, 0x00, 0x0b, 0xb8, 0x74, 0xce, 0x19, 0xf3,
	};
	const size_t len = sizeof(ip) - ICRC_LEN;
	struct packet packet;
	uint8_t icrc[ICRC_LEN];

	(void)state;
	assert_int_equal(packet_parse_ip(&packet, ip, sizeof(ip), false), PARSE_OK);
	assert_true(packet.traits & IS_FLUSH);
	assert_int_equal(packet.headers.immediate, 1); /* global visibility, for a range */
	assert_int_equal(packet.headers.rkey, 0x539afa3c);
	assert_int_equal(packet.headers.length, 3000);
	assert_false(icrc_is_valid(&packet));
	icrc_put_trailer(icrc, crc32_update(icrc_begin(ip, len), packet.bth, ip + len - packet.bth),
			 0);
	assert_memory_equal(icrc, ip + len, ICRC_LEN);
}

static void the_ipv6_flow_label_and_hop_limit_reach_the_wire(void **state)
{
	const struct frame frame = build(route_over(true), OP_ACK, 0);

	(void)state;
	assert_int_equal(get_be32(frame.bytes + IP), 0x66aabcde);
	assert_int_equal(frame.bytes[IP + 7], 17);
}

static void the_ipv4_checksum_can_be_left_to_the_port(void **state)
{
	struct route route = route_over(false);
	struct frame frame;

	(void)state;
	route.offload_checksum = true;
	frame = build(route, OP_ACK, 0);
	assert_int_equal(get_be16(frame.bytes + IP + 10), 0);
	assert_int_equal(verdict(&frame, frame.len, false), PARSE_BAD_IP_CHECKSUM);
	assert_int_equal(verdict(&frame, frame.len, true), PARSE_OK);
}

static void each_fault_has_its_result(void **state)
{
	static const struct {
		const char *fault;
		bool ipv6;
		uint8_t offset;
		uint8_t value;
		enum parse_result result;
	} cases[] = {
		{"ARP", false, 13, 0x06, PARSE_NOT_ROCE},
		{"IP version 5", true, IP, 0x50, PARSE_NOT_ROCE},
		{"IPv6 under the type of IPv4", false, IP, 0x65, PARSE_NOT_ROCE},
		{"TCP", false, IP + 9, 6, PARSE_NOT_ROCE},
		{"an extension header", true, IP + 6, 44, PARSE_NOT_ROCE},
		{"another port", false, UDP4 + 3, 0, PARSE_NOT_ROCE},
		{"another port", true, UDP6 + 3, 0, PARSE_NOT_ROCE},
		{"a later fragment", false, IP + 7, 1, PARSE_NOT_ROCE},
		{"a first fragment", false, IP + 6, 0x20, PARSE_BAD_IP},
		{"a long UDP length", false, UDP4 + 4, 1, PARSE_BAD_IP},
		{"a short UDP length", true, UDP6 + 5, 24, PARSE_BAD_IP},
		{"a long IP length", false, IP + 2, 1, PARSE_TRUNCATED},
		{"a long IP length", true, IP + 4, 1, PARSE_TRUNCATED},
		{"no room for an ICRC", false, IP + 3, 43, PARSE_TRUNCATED},
		{"a transport version", false, BTH4 + 1, 1, PARSE_BAD_VERSION},
		{"a reserved opcode", false, BTH4, 0x1f, PARSE_UNKNOWN_OPCODE},
		{"a READ over UC", true, BTH6, SERVICE_UC | OP_READ_REQUEST, PARSE_UNKNOWN_OPCODE},
		{"no room for a RETH", false, BTH4, OP_WRITE_ONLY, PARSE_BAD_LENGTH},
		{"an ACK with a payload", false, BTH4, OP_ACK, PARSE_BAD_LENGTH},
		{"none", false, BTH4, OP_SEND_FIRST, PARSE_OK},
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct frame frame = build(route_over(cases[i].ipv6), OP_SEND_ONLY, 8);
		enum parse_result result;

		frame.bytes[cases[i].offset] = cases[i].value;
		result = verdict(&frame, frame.len, true);
		if (result != cases[i].result)
			fail_msg("%s: %d, not %d", cases[i].fault, result, cases[i].result);
	}
}

static void faults_of_several_bytes_have_their_results(void **state)
{
	const struct ip_addr mapped = address("192.0.2.1");
	struct frame frame = build(route_over(true), OP_SEND_ONLY, 8);

	(void)state;
	memcpy(frame.bytes + IP + 8, &mapped, sizeof(mapped));
	assert_int_equal(verdict(&frame, frame.len, false), PARSE_BAD_IP);

	/* IPv4 options */
	frame = build(route_over(false), OP_SEND_ONLY, 8);
	memmove(frame.bytes + UDP4 + 4, frame.bytes + UDP4, frame.len - UDP4);
	frame.bytes[IP] = 0x46;
	frame.bytes[IP + 3] += 4;
	assert_int_equal(verdict(&frame, frame.len + 4, true), PARSE_BAD_IP);

	/* A length that is no multiple of four */
	frame = build(route_over(false), OP_SEND_ONLY, 8);
	frame.bytes[IP + 3]--;
	frame.bytes[UDP4 + 5]--;
	assert_int_equal(verdict(&frame, frame.len, true), PARSE_BAD_LENGTH);

	/* More pad than payload */
	frame = build(route_over(false), OP_SEND_ONLY, 0);
	frame.bytes[BTH4 + 1] |= 1 << BTH_PAD_SHIFT;
	assert_int_equal(verdict(&frame, frame.len, true), PARSE_BAD_LENGTH);
}

static void a_cut_frame_is_refused_and_a_padded_one_is_not(void **state)
{
	(void)state;
	for (unsigned int variant = 0; variant < 4; variant++) {
		struct route route = route_over(variant & 1);
		const size_t bth = (variant & 1 ? BTH6 : BTH4) + (variant & 2 ? VLAN_TAG_LEN : 0);
		struct frame frame;

		route.vlan_tci = variant & 2;
		frame = build(route, OP_WRITE_ONLY_IMM, 5);
		for (size_t len = 0; len < frame.len; len++)
			assert_int_equal(verdict(&frame, len, false),
					 len < bth ? PARSE_NOT_ROCE : PARSE_TRUNCATED);
		assert_int_equal(verdict(&frame, frame.len + 7, false), PARSE_OK);
	}
}

static void mangled_frames_are_read_within_their_bounds(void **state)
{
	unsigned int results = 0;

	(void)state;
	for (unsigned int round = 0; round < 100000; round++) {
		struct frame frame = build(route_over(round & 1), OP_SEND_ONLY, round % 37);

		for (unsigned int i = 0; i < 3; i++)
			frame.bytes[lrand48() % (BTH6 + BTH_LEN)] = (uint8_t)lrand48();
		results |= 1U << verdict(&frame, frame.len, round & 2);
	}
	assert_int_equal(results, (2U << PARSE_BAD_LENGTH) - 1);
}

/* `variant` holds the bits of each header byte that a router may change. */
static void expect_coverage(bool ipv6, uint32_t payload_len, const uint8_t variant[BTH6 + BTH_LEN])
{
	struct frame frame = build(route_over(ipv6), OP_WRITE_ONLY, payload_len);
	struct packet packet;

	assert_int_equal(packet_parse(&packet, frame.bytes, frame.len, false), PARSE_OK);
	/* From the second half of the first byte: the version says which fields to mask. */
	for (size_t at = IP; at < frame.len; at++) {
		for (unsigned int bit = at == IP ? 0x08 : 0x80; bit; bit >>= 1) {
			const bool masked = at < BTH6 + BTH_LEN && (variant[at] & bit);

			frame.bytes[at] ^= bit;
			if (icrc_is_valid(&packet) != masked)
				fail_msg("byte %zu, bit %#x", at, bit);
			frame.bytes[at] ^= bit;
		}
	}
}

static void the_icrc_covers_all_but_what_routers_change(void **state)
{
	static const uint8_t v4[BTH6 + BTH_LEN] = {
		[IP + 1] = 0xff,   [IP + 8] = 0xff, [IP + 10] = 0xff, 0xff, [UDP4 + 6] = 0xff, 0xff,
		[BTH4 + 4] = 0xff,
	};
	static const uint8_t v6[BTH6 + BTH_LEN] = {
		[IP] = 0x0f,	   0xff, 0xff, 0xff, [IP + 7] = 0xff, [UDP6 + 6] = 0xff, 0xff,
		[BTH6 + 4] = 0xff,
	};

	(void)state;
	for (uint32_t payload_len = 0; payload_len < 300; payload_len += 13) {
		expect_coverage(false, payload_len, v4);
		expect_coverage(true, payload_len, v6);
	}
}

static void psns_wrap_and_compare_within_half_their_range(void **state)
{
	static const struct {
		uint32_t psn;
		uint32_t reference;
		bool before;
	} cases[] = {
		{0, 0, false},	     {0, 1, true},	   {1, 0, false},
		{0xffffff, 0, true}, {0, 0xffffff, false}, {0, 0x7fffff, true},
		{0, 0x800000, true}, {0, 0x800001, false}, {0x7fffff, 0, false},
		{0x800000, 0, true},
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(psn_before(cases[i].psn, cases[i].reference), cases[i].before);
	assert_int_equal(psn_add(0xffffff, 1), 0);
	assert_int_equal(psn_add(0xfffffe, PSN_WINDOW), 0x7ffffe);
	assert_int_equal(psn_previous(0), 0xffffff);
	assert_int_equal(psn_distance(0xfffffe, 2), 4);
	assert_int_equal(psn_distance(2, 1), 0xffffff);
}

static void rnr_codes_stand_for_the_specified_delays(void **state)
{
	static const uint64_t microseconds[32] = {
		655360, 10,    20,    30,    40,    60,	    80,	    120,    160,    240,    320,
		480,	640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240,  15360,
		20480,	30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520,
	};

	(void)state;
	for (uint8_t code = 0; code < 32; code++) {
		assert_int_equal(aeth_rnr_delay_ns(code), microseconds[code] * 1000);
		assert_int_equal(aeth_code(AETH_RNR | code), code);
		assert_int_equal(aeth_kind(AETH_RNR | code), AETH_RNR);
	}
}

static void addresses_are_told_apart(void **state)
{
	static const struct {
		const char *text;
		bool v4;
		bool unspecified;
		const char *group_mac;
	} cases[] = {
		{"0.0.0.0", true, true, NULL},
		{"::", false, true, NULL},
		{"::1", false, false, NULL},
		{"223.255.255.255", true, false, NULL},
		{"240.0.0.0", true, false, NULL},
		{"239.255.1.2", true, false, "\x01\x00\x5e\x7f\x01\x02"},
		{"ff02::1:ff80:3", false, false, "\x33\x33\xff\x80\x00\x03"},
	};
	char text[IP_TEXT_MAX];
	uint8_t mac[MAC_LEN];
	struct ip_addr addr;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		addr = address(cases[i].text);
		assert_string_equal(ip_format(&addr, text), cases[i].text);
		assert_int_equal(ip_is_v4(&addr), cases[i].v4);
		assert_int_equal(ip_is_unspecified(&addr), cases[i].unspecified);
		assert_int_equal(ip_is_multicast(&addr), cases[i].group_mac != NULL);
		ip_multicast_mac(&addr, mac);
		if (cases[i].group_mac)
			assert_memory_equal(mac, cases[i].group_mac, MAC_LEN);
	}
	assert_false(ip_parse("192.0.2", &addr));
	assert_false(ip_parse("", &addr));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_opcode_survives_building_and_parsing),
		cmocka_unit_test(the_xrceth_and_the_feth_come_first_and_in_that_order),
		cmocka_unit_test(soft_roces_flush_parses_but_fails_its_icrc),
		cmocka_unit_test(the_ipv6_flow_label_and_hop_limit_reach_the_wire),
		cmocka_unit_test(the_ipv4_checksum_can_be_left_to_the_port),
		cmocka_unit_test(each_fault_has_its_result),
		cmocka_unit_test(faults_of_several_bytes_have_their_results),
		cmocka_unit_test(a_cut_frame_is_refused_and_a_padded_one_is_not),
		cmocka_unit_test(mangled_frames_are_read_within_their_bounds),
		cmocka_unit_test(the_icrc_covers_all_but_what_routers_change),
		cmocka_unit_test(psns_wrap_and_compare_within_half_their_range),
		cmocka_unit_test(rnr_codes_stand_for_the_specified_delays),
		cmocka_unit_test(addresses_are_told_apart),
	};

	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = (uint8_t)(i % 251);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
