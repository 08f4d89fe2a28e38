/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's layouts, held against messages that other implementations made. */
#include "cm/ip_service.h"
#include "cm/mad.h"
#include "support/recording.h"
#include "support/unit.h"
#include "wire/packet.h"

#define MESSAGES_MAX 32

struct conversation {
	struct cm_message messages[MESSAGES_MAX];
	size_t count;
};

/* Every message in the file must rebuild to the same bytes. */
static void read_conversation(struct conversation *read, const char *folder, const char *file)
{
	struct recording recording = recording_load(folder, file);

	read->count = 0;
	for (size_t i = 0; i < recording.count; i++) {
		const struct recorded_frame *frame = &recording.frames[i];
		struct packet packet;
		uint8_t built[CM_MAD_LEN];

		if (packet_parse(&packet, frame->bytes, frame->len, false) != PARSE_OK ||
		    packet.headers.dest_qpn != GSI_QPN)
			continue;
		assert_in_range(read->count, 0, MESSAGES_MAX - 1);

		struct cm_message *message = &read->messages[read->count++];

		assert_int_equal(cm_parse(message, packet.payload, packet.payload_len),
				 CM_PARSE_OK);
		cm_build(built, message);
		assert_memory_equal(built, packet.payload, CM_MAD_LEN);
		if (message->kind == CM_REQ) {
			assert_true(ip_equal(&message->sender_gid, &packet.src));
			assert_true(ip_equal(&message->receiver_gid, &packet.dst));
		}
	}
	recording_free(&recording);
}

static size_t count_messages(const char *folder, const char *const *files, size_t file_count)
{
	static struct conversation read;
	size_t count = 0;

	for (size_t i = 0; i < file_count; i++) {
		read_conversation(&read, folder, files[i]);
		assert_int_not_equal(read.count, 0);
		count += read.count;
	}
	return count;
}

static void messages_of_softroce_rebuild(void **state)
{
	static const char *const files[] = {
		"cm-rping.pcap",    "ipv6-cm-rping.pcap",	"vlan-cm-rping.pcap",
		"cm-loss-rep.pcap", "cm-reject-consumer.pcap",	"cm-reject-no-listener.pcap",
		"cm-sidr.pcap",	    "cm-sidr-no-listener.pcap",
	};

	(void)state;
	assert_true(count_messages(softroce_captures(), files, COUNT_OF(files)) >= 29);
}

static void messages_of_hardware_rebuild(void **state)
{
	static const char *const files[] = {
		"mlx-cm-send.pcap",	"mlx-cm-write-read-padded.pcap", "mlx-nvmeof-discover.pcap",
		"mlx-vlan-cm-ece.pcap", "rxe-cm-crossed-dreq.pcap",	 "rxe-rping.pcap",
	};
	static struct conversation read;

	(void)state;
	assert_true(count_messages(public_captures(), files, COUNT_OF(files)) >= 30);
	read_conversation(&read, public_captures(), "mlx-vlan-cm-ece.pcap");
	assert_int_equal(read.messages[0].ece_vendor, 0x0015b3);
}

/* Rebuilding would not notice two fields that had changed places. */
static void fields_of_a_connection_are_where_linux_puts_them(void **state)
{
	static struct conversation read;
	const struct cm_message *req = &read.messages[0];
	const struct cm_message *rep = &read.messages[1];
	const struct cm_message *dreq = &read.messages[3];

	(void)state;
	read_conversation(&read, softroce_captures(), "cm-rping.pcap");
	assert_int_equal(req->service_id, cm_service_id(RDMA_PS_TCP, 7174));
	assert_int_equal(req->qpn, 0x8e);
	assert_int_equal(req->psn, 0x194fdc);
	assert_int_equal(req->mtu, IBV_MTU_1024);
	assert_int_equal(req->sender_timeout, 20);
	assert_int_equal(req->cm_retries, 15);
	assert_int_equal(req->retry_count, 7);
	assert_int_equal(req->ack_timeout, 17);
	assert_int_equal(req->hop_limit, 64);
	assert_int_equal(req->flow_label, 0xce1ac);
	assert_int_equal(rep->receiver_id, req->sender_id);
	assert_int_equal(rep->qpn, 0x8b);
	assert_int_equal(rep->psn, 0xa12fde);
	assert_int_equal(rep->ack_delay, 15);
	assert_int_equal(dreq->kind, CM_DREQ);
	assert_int_equal(dreq->qpn, rep->qpn);

	read_conversation(&read, softroce_captures(), "vlan-cm-rping.pcap");
	assert_int_equal(req->sl, 3);
	read_conversation(&read, softroce_captures(), "cm-reject-consumer.pcap");
	assert_int_equal(rep->status, CM_REJ_CONSUMER);
	assert_string_equal((const char *)rep->private_data, "not today");
	read_conversation(&read, softroce_captures(), "cm-sidr.pcap");
	assert_int_equal(rep->qkey, RDMA_UDP_QKEY);
	assert_int_equal(rep->qpn, 0x8d);
}

static void expect_ip_header(const char *file, const char *src, const char *dst)
{
	static struct conversation read;
	struct abi_cm_terms terms = {.private_len = cm_private_len(CM_REQ)};
	const struct cm_message *req = &read.messages[0];
	struct cm_ip_header header;
	char text[IP_TEXT_MAX];

	read_conversation(&read, softroce_captures(), file);
	memcpy(terms.private_data, req->private_data, terms.private_len);
	assert_true(cm_ip_header_pull(&terms, &header));
	assert_int_equal(terms.private_len, 56);
	assert_string_equal(ip_format(&header.src, text), src);
	assert_string_equal(ip_format(&header.dst, text), dst);
	assert_int_equal(cm_flow_label(header.src_port, (uint16_t)req->service_id),
			 req->flow_label);
	assert_true(cm_ip_header_push(&terms, &header));
	assert_memory_equal(terms.private_data, req->private_data, terms.private_len);

	terms.private_data[1] = 0x50;
	assert_false(cm_ip_header_pull(&terms, &header));
}

static void ip_headers_and_flow_labels_are_those_of_linux(void **state)
{
	(void)state;
	expect_ip_header("cm-rping.pcap", "192.0.2.1", "192.0.2.2");
	expect_ip_header("ipv6-cm-rping.pcap", "2001:db8::1", "2001:db8::2");
}

static void a_reply_spreads_the_vendor_over_three_bytes(void **state)
{
	struct cm_message rep = {.kind = CM_REP, .ece_vendor = 0x123456, .ece_options = 9};
	uint8_t mad[CM_MAD_LEN];

	(void)state;
	cm_build(mad, &rep);
	assert_int_equal(mad[23], 9);
	assert_int_equal(mad[24 + 15] << 16 | mad[24 + 19] << 8 | mad[24 + 23], 0x123456);
	cm_parse(&rep, mad, sizeof(mad));
	assert_int_equal(rep.ece_vendor, 0x123456);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(messages_of_softroce_rebuild),
		cmocka_unit_test(messages_of_hardware_rebuild),
		cmocka_unit_test(fields_of_a_connection_are_where_linux_puts_them),
		cmocka_unit_test(ip_headers_and_flow_labels_are_those_of_linux),
		cmocka_unit_test(a_reply_spreads_the_vendor_over_three_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
