/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One real QP, with the test playing its peer: post, see what is sent, answer, look at the state.
 * The QP is RC with an MTU of 1024 and a wide window, and both directions start just before the
 * PSNs wrap.
 */
#pragma once

#include "sim/node.h"
#include "support/unit.h"
#include "wire/aeth.h"

#define MTU 1024U
#define TALK_DEPTH 512
#define TALK_BYTES (1 << 20)
#define TALK_WINDOW (32 << 20)
#define TALK_BURST 8
#define TALK_PEER_QPN 0x77
/* Tests count PSNs from 0: this is what 0 is on the wire. */
#define TALK_FIRST_PSN 0xfffffeU

struct talk {
	struct node *node;
	struct node *peer;
	struct endpoint *endpoint;
	struct buffer *memory; /* mapped, with every right; byte i starts as i % 251 */
	struct recv_queue srq;
	uint8_t traffic_class; /* of what the peer sends */
	struct packet sent;    /* the last that was expected, with its PSN counted from 0 */
	uint8_t frame[FRAME_MAX];
	unsigned int burst_len; /* how many frames have arrived since begin_burst(), plus 1 */
	uint8_t burst[TALK_BURST][FRAME_MAX];
};

extern struct talk talk;
/* What the peer's payloads are taken from: unlike `memory` at every offset. */
extern uint8_t peer_data[ROCE_MTU_MAX];

int talk_start(void **state);
int talk_stop(void **state);
#define TALK_TEST(name) cmocka_unit_test_setup_teardown(name, talk_start, talk_stop)

/* Replaces the QP by one of another type or with other attributes. */
void talk_reconnect(enum ibv_qp_type type, struct ibv_qp_attr attr, struct recv_queue *srq);

void pass_time(uint64_t ns);

/* A signalled request on the start of `memory`, for the peer's address 0x1000 and key 0x99. */
void post(uint64_t wr_id, enum ibv_wr_opcode opcode, uint32_t len);
void post_from(uint64_t wr_id, enum ibv_wr_opcode opcode, struct ibv_sge sge, uint8_t flags);
void post_receive(uint64_t wr_id, size_t offset, uint32_t len);

/* The peer sends. Its PSN counts from 0, and the partition key and QP number are filled in. */
void inject(struct headers headers, uint32_t payload_len);
/* The same, with the opcode changed after the packet has been laid out for the first one. */
void inject_as(struct headers headers, uint32_t payload_len, uint8_t opcode);
/* What is injected between these two arrives in one burst. */
void begin_burst(void);
void end_burst(void);
void inject_ack(uint32_t psn, uint8_t syndrome);
void inject_send(uint32_t psn, uint32_t len);

/* The headers of a request for a range of `memory`. */
struct headers request_for(uint8_t opcode, uint32_t psn, size_t offset, uint32_t len);

#define expect_packet(opcode, psn) expect_packet_at(opcode, psn, __FILE__, __LINE__)
#define expect_silence() expect_packet_at(-1, 0, __FILE__, __LINE__)
#define expect_ack(psn, wanted) \
	assert_int_equal(expect_packet(OP_ACK, psn)->headers.syndrome, wanted)
const struct packet *expect_packet_at(int opcode, uint32_t psn, const char *file, int line);

/* Takes all that is sent, and returns how many packets. */
unsigned int drain(void);

#define expect_sent(wr_id, status) \
	expect_completion_at(&talk.endpoint->sends, wr_id, status, __FILE__, __LINE__)
#define expect_received(wr_id, status) \
	expect_completion_at(&talk.endpoint->receives, wr_id, status, __FILE__, __LINE__)
const struct abi_cqe *expect_completion_at(struct client_cq *cq, uint64_t wr_id,
					   enum ibv_wc_status status, const char *file, int line);
bool has_completion(void);

#define counted(name) (talk.node->transport.counters[COUNTER_##name])
bool memory_is_untouched(size_t offset, size_t len);
