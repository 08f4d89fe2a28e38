/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsing, the ICRC and building, held against frames that other implementations made. */
#include <glob.h>
#include <stdio.h>

#include "crc/crc32.h"
#include "support/recording.h"
#include "support/unit.h"
#include "wire/aeth.h"
#include "wire/bytes.h"
#include "wire/icrc.h"
#include "wire/packet.h"

struct tally {
	unsigned int roce;
	unsigned int valid;
	unsigned int ipv6;
	unsigned int unknown;
};

static struct route route_of(const uint8_t *frame, const struct packet *packet)
{
	const bool v4 = ip_is_v4(&packet->dst);
	struct route route = {
		.src = packet->src,
		.dst = packet->dst,
		.vlan_tci = packet->vlan_tci,
		.src_port = get_be16(packet->bth - UDP_LEN),
		.flow_label = v4 ? 0 : get_be32(packet->ip) & FLOW_LABEL_MASK,
		.traffic_class = packet->traffic_class,
		.hop_limit = packet->ip[v4 ? 8 : 7],
	};

	memcpy(route.dst_mac, frame, MAC_LEN);
	memcpy(route.src_mac, frame + MAC_LEN, MAC_LEN);
	return route;
}

/* Takes over from the original what is a sender's own choice, and which we choose otherwise. */
static void adopt_choices(uint8_t *ip, const struct packet *original)
{
	uint8_t *bth = ip + (original->bth - original->ip);

	if (ip_is_v4(&original->dst)) {
		if (memcmp(ip + 4, original->ip + 4, 4) != 0)
			memcpy(ip + 10, original->ip + 10, 2); /* the checksum follows from */
		memcpy(ip + 4, original->ip + 4, 4);	       /* the ID and DF */
	}
	memcpy(bth - 2, original->bth - 2, 2); /* UDP checksum */
	bth[1] = (bth[1] & ~BTH_MIGRATED) | (original->bth[1] & BTH_MIGRATED);
	bth[4] |= original->bth[4] & ~BTH_BECN; /* FECN and reserved bits */
}

static void expect_rebuild(const uint8_t *frame, const struct packet *packet)
{
	const struct route route = route_of(frame, packet);
	struct underlay underlay;
	uint8_t built[FRAME_MAX];
	uint8_t *ip;
	uint32_t crc;
	size_t len;

	underlay_init(&underlay, &route);
	len = packet_build_headers(built, &underlay, &packet->headers, packet->payload_len);
	assert_int_equal(len, packet->payload - frame);
	ip = built + underlay.ip_offset;
	adopt_choices(ip, packet);
	assert_memory_equal(built, frame, len);

	/* Hardware may pad with other bytes than zeros. */
	if (!icrc_is_valid(packet) ||
	    memcmp(packet->payload + packet->payload_len, "\0\0", packet->pad) != 0)
		return;
	crc = icrc_begin(ip, len - underlay.ip_offset);
	crc = crc32_copy(crc, built + len, packet->payload, packet->payload_len);
	len += packet->payload_len;
	len += icrc_put_trailer(built + len, crc, packet->payload_len);
	assert_int_equal(len, underlay.ip_offset + packet->ip_len);
	assert_memory_equal(built, frame, len);
}

static void check_file(const char *folder, const char *file, struct tally *tally)
{
	struct recording recording = recording_load(folder, file);

	for (size_t i = 0; i < recording.count; i++) {
		const struct recorded_frame *frame = &recording.frames[i];
		struct packet packet = {0};
		const enum parse_result result =
			packet_parse(&packet, frame->bytes, frame->len, false);

		if (result == PARSE_NOT_ROCE)
			continue;
		if (result == PARSE_OK)
			expect_rebuild(frame->bytes, &packet);
		else if (result == PARSE_UNKNOWN_OPCODE)
			tally->unknown++;
		else
			fail_msg("%s, frame %zu: parse result %d", file, i + 1, result);
		tally->roce++;
		tally->valid += icrc_is_valid(&packet);
		tally->ipv6 += !ip_is_v4(&packet.src);
	}
	recording_free(&recording);
}

static void every_softroce_frame_verifies_and_rebuilds(void **state)
{
	struct tally tally = {0};
	char pattern[4096];
	glob_t files;

	(void)state;
	snprintf(pattern, sizeof(pattern), "%s/*.pcap", softroce_captures());
	assert_int_equal(glob(pattern, 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++)
		check_file(softroce_captures(), basename(files.gl_pathv[i]), &tally);
	assert_int_equal(files.gl_pathc, 36);
	assert_int_equal(tally.roce, 483);
	assert_int_equal(tally.valid, 483);
	assert_int_equal(tally.ipv6, 38);
	assert_int_equal(tally.unknown, 0);
	globfree(&files);
}

/* Rebuilding would not notice two fields that parser and builder both mix up. */
static struct packet find(const char *file, uint8_t opcode)
{
	struct recording recording = recording_load(softroce_captures(), file);
	struct packet found = {0};

	for (size_t i = 0; i < recording.count; i++) {
		struct packet packet = {0};

		packet_parse(&packet, recording.frames[i].bytes, recording.frames[i].len, false);
		if (packet.headers.opcode == opcode)
			found = packet;
	}
	recording_free(&recording);
	assert_non_null(found.ip);
	return found;
}

static void request_fields_are_those_that_rxe_was_given(void **state)
{
	struct packet packet = find("rc-write-imm.pcap", OP_WRITE_FIRST);
	char text[IP_TEXT_MAX];

	(void)state;
	assert_string_equal(ip_format(&packet.src, text), "192.0.2.1");
	assert_string_equal(ip_format(&packet.dst, text), "192.0.2.2");
	assert_int_equal(packet.headers.pkey, DEFAULT_PKEY);
	assert_int_equal(packet.headers.dest_qpn, 0x71);
	assert_int_equal(packet.headers.psn, 0x1002);
	assert_int_equal(packet.headers.va, 0x10000000);
	assert_int_equal(packet.headers.rkey, 0x4c05);
	assert_int_equal(packet.headers.length, 3001);
	assert_false(packet.headers.ack_request);

	packet = find("rc-write-imm.pcap", OP_WRITE_LAST_IMM);
	assert_int_equal(packet.headers.immediate, 0x01020304);
	assert_int_equal(packet.payload_len, 3001 - 2048);
	assert_int_equal(packet.pad, 3);
	assert_true(packet.headers.ack_request);

	assert_true(find("rc-send.pcap", OP_SEND_ONLY_IMM).headers.solicited);
	assert_int_equal(find("rc-atomic.pcap", OP_FETCH_ADD).headers.operand, 5);
	assert_int_equal(find("rc-atomic.pcap", OP_COMPARE_SWAP).headers.compare,
			 0x0706050403020100 + 5);
	assert_int_equal(find("rc-send-invalidate.pcap", OP_SEND_ONLY_INVALIDATE).headers.immediate,
			 0x800019d);

	packet = find("ipv6-ud.pcap", SERVICE_UD | OP_SEND_ONLY_IMM);
	assert_string_equal(ip_format(&packet.src, text), "2001:db8::1");
	assert_int_equal(packet.headers.qkey, 0x11111111);
	assert_int_equal(packet.headers.src_qpn, 0x7e);
	assert_int_equal(packet.headers.immediate, 0x01020304);
}

static void response_fields_and_markings_are_those_of_rxe(void **state)
{
	struct packet packet = find("loss-atomic-ack.pcap", OP_ATOMIC_ACK);

	(void)state;
	assert_int_equal(packet.headers.operand, 0x0706050403020100 + 5);
	assert_int_equal(packet.headers.syndrome, AETH_ACK_NO_CREDITS);
	assert_int_equal(packet.headers.msn, 2);
	assert_int_equal(find("nak-rnr-exceeded.pcap", OP_ACK).headers.syndrome, AETH_RNR | 26);
	assert_int_equal(find("nak-remote-access-read.pcap", OP_ACK).headers.syndrome,
			 AETH_NAK_REMOTE_ACCESS);
	assert_int_equal(find("rc-tclass.pcap", OP_ACK).traffic_class, 0x6a);
	assert_int_equal(find("ipv6-rc-tclass.pcap", OP_ACK).traffic_class, 0x6a);
	assert_int_equal(find("vlan-cm-rping.pcap", OP_SEND_ONLY).vlan_tci,
			 3 << VLAN_PRIORITY_SHIFT | 100);
}

static void expect_source_port(const char *file, uint16_t port)
{
	struct recording recording = recording_load(softroce_captures(), file);

	for (size_t i = 0; i < recording.count; i++)
		assert_int_equal(get_be16(recording.frames[i].bytes + ETHERNET_LEN + IPV4_LEN),
				 port);
	recording_free(&recording);
}

static void the_udp_source_port_is_that_of_linux(void **state)
{
	(void)state;
	expect_source_port("rc-send.pcap", udp_source_port(0, 0x72, 0x6f));
	expect_source_port("rc-mtu4096.pcap", udp_source_port(0, 0x90, 0x96));
	expect_source_port("rc-tclass.pcap", udp_source_port(0x12345, 0x7f, 0x7c));
	/* 0xffffff squared is 0xfffffe000001, which folds to the label 0xfff1e. */
	assert_int_equal(udp_source_port(0, 0xffffff, 0xffffff), 0xff21);
}

/* RoCEv2 frames only: those of RoCEv1 and TCP are not ours. */
static const struct {
	const char *file;
	unsigned int roce;
	unsigned int valid;
} public_files[] = {
	{"huawei-send-imm.pcap", 105, 105},
	{"mlx-16qp-send-gaps.pcap", 708, 708},
	{"mlx-cm-send.pcap", 9, 9},
	{"mlx-cm-write-read-padded.pcap", 13, 13},
	{"mlx-cnp.pcap", 1, 1},
	{"mlx-dc-mirror.pcap", 19, 0},
	{"mlx-nvmeof-discover.pcap", 61, 61},
	{"mlx-perftest-send.pcap", 10, 10},
	{"mlx-rc-write-coalesced-mirror.pcap", 21, 0},
	{"mlx-rocev1.pcap", 0, 0},
	{"mlx-uc-send-mirror.pcap", 17, 0},
	{"mlx-v1-v2-mixed.pcap", 36, 36},
	{"mlx-vlan-cm-ece.pcap", 5, 5},
	{"rxe-cm-crossed-dreq.pcap", 96, 96},
	{"rxe-fetch-add.pcap", 10, 10},
	{"rxe-nccl-write-imm.pcap", 184, 184},
	{"rxe-read.pcap", 20, 20},
	{"rxe-rping.pcap", 65, 65},
	{"rxe-ud.pcap", 10, 10},
	{"soft-peer-no-df.pcap", 17, 17},
};

static void public_frames_verify_and_rebuild(void **state)
{
	(void)state;
	for (size_t i = 0; i < COUNT_OF(public_files); i++) {
		const char *file = public_files[i].file;
		struct tally tally = {0};

		check_file(public_captures(), file, &tally);
		if (tally.roce != public_files[i].roce || tally.valid != public_files[i].valid)
			fail_msg("%s: %u of %u frames verify", file, tally.valid, tally.roce);
		assert_int_equal(tally.unknown > 0, strcmp(file, "mlx-dc-mirror.pcap") == 0);
	}
}

static unsigned int count_valid_with_source_port(const char *file, uint16_t port)
{
	struct recording recording = recording_load(public_captures(), file);
	unsigned int valid = 0;

	for (size_t i = 0; i < recording.count; i++) {
		const struct recorded_frame *frame = &recording.frames[i];
		struct packet packet;

		put_be16(frame->bytes + ETHERNET_LEN + IPV4_LEN, port);
		if (packet_parse(&packet, frame->bytes, frame->len, false) != PARSE_NOT_ROCE)
			valid += icrc_is_valid(&packet);
	}
	recording_free(&recording);
	return valid;
}

static void mirrored_frames_verify_once_their_source_port_is_put_back(void **state)
{
	(void)state;
	assert_int_equal(count_valid_with_source_port("mlx-rc-write-coalesced-mirror.pcap", 53427),
			 21);
	assert_int_equal(count_valid_with_source_port("mlx-uc-send-mirror.pcap", 57790), 17);
	assert_int_equal(count_valid_with_source_port("mlx-dc-mirror.pcap", 63484) +
				 count_valid_with_source_port("mlx-dc-mirror.pcap", 53369),
			 19);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_softroce_frame_verifies_and_rebuilds),
		cmocka_unit_test(request_fields_are_those_that_rxe_was_given),
		cmocka_unit_test(response_fields_and_markings_are_those_of_rxe),
		cmocka_unit_test(the_udp_source_port_is_that_of_linux),
		cmocka_unit_test(public_frames_verify_and_rebuild),
		cmocka_unit_test(mirrored_frames_verify_once_their_source_port_is_put_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
