/* SPDX-License-Identifier: BSD-3-Clause */
/* Peers that break the protocol, made of plain verbs. Its numbers are spelt out here on purpose. */
#include <endian.h>

#include "cases.h"

#define DATA 0x00000000U
#define CREDITS 0x80000000U
#define IOMAP 0xc0000000U
#define SHUTDOWN 0xe0000002U
#define HALF 4096 /* of the victim's receive ring */

struct buffer {
	uint64_t addr;
	uint32_t rkey, length;
};

struct hello {
	uint8_t version, flags;
	uint16_t credits;
	uint32_t reserved;
	struct buffer table, first;
};

struct rogue {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct buffer table, ring; /* the victim's */
	int victim;
};

static uint8_t memory[4 * HALF];
static int listener;

static struct buffer swapped(struct buffer buffer)
{
	return (struct buffer){htobe64(buffer.addr), htobe32(buffer.rkey), htobe32(buffer.length)};
}

static const struct hello *decent_hello(void)
{
	static struct hello hello;

	/* Its memory is nowhere. */
	hello = (struct hello){1,
			       0,
			       htobe16(100),
			       0,
			       swapped((struct buffer){8, 1, 2}),
			       swapped((struct buffer){8, 1, UINT32_MAX})};
	return &hello;
}

/* Returns whether it was accepted. */
static bool knock(struct rogue *rogue, const struct hello *hello)
{
	struct rdma_conn_param param = {
		.private_data = hello, .private_data_len = sizeof(*hello), .rnr_retry_count = 7};

	rogue->id = with_qp(
		resolve(new_id(new_channel(), RDMA_PS_TCP), at(server_ip, port_of(listener))));
	rogue->mr = rdma_reg_msgs(rogue->id, memory, sizeof(memory));
	MUST(rogue->mr && rdma_connect(rogue->id, &param) == 0);

	struct rdma_cm_event *event = next_event(rogue->id->channel);
	const bool accepted = event->event == RDMA_CM_EVENT_ESTABLISHED;

	if (accepted) {
		const struct hello *reply = event->param.conn.private_data;

		rogue->table = swapped(reply->table);
		rogue->ring = swapped(reply->first);
		rogue->victim = raccept(listener, NULL, NULL);
		MUST(rogue->victim >= 0 && rogue->ring.length == HALF);
	}
	rdma_ack_cm_event(event);
	return accepted;
}

static void leave(struct rogue *rogue)
{
	struct rdma_event_channel *channel = rogue->id->channel;

	rdma_dereg_mr(rogue->mr);
	rdma_destroy_ep(rogue->id);
	rdma_destroy_event_channel(channel);
}

static enum ibv_wc_status post(struct rogue *rogue, enum ibv_wr_opcode opcode, uint32_t immediate,
			       struct buffer to, uint32_t len)
{
	struct ibv_sge sge = {(uintptr_t)memory, len, rogue->mr->lkey};
	struct ibv_send_wr *bad, wr = {
					 .sg_list = &sge,
					 .num_sge = len != 0,
					 .opcode = opcode,
					 .imm_data = htobe32(immediate),
					 .wr.rdma = {to.addr, to.rkey},
				 };
	struct ibv_wc wc;

	MUST(ibv_post_send(rogue->id->qp, &wr, &bad) == 0);
	MUST(rdma_get_send_comp(rogue->id, &wc) == 1);
	return wc.status;
}

static void expect_failure(struct rogue *rogue, size_t good_bytes, int error)
{
	static char got[sizeof(memory)];

	MUST(events(rogue->victim, 0, -1) == (POLLERR | POLLHUP));
	MUST(rrecv(rogue->victim, got, good_bytes, 0) == (ssize_t)good_bytes);
	FAILS(rrecv(rogue->victim, got, sizeof(got), 0), error);
	MUST(rclose(rogue->victim) == 0);
	leave(rogue);
}

static void start_listening(void)
{
	listener = new_socket(server_ip, SOCK_STREAM);
	set(listener, SOL_SOCKET, SO_RCVBUF, HALF);
	listening(listener);
}

static void bad_hellos(void)
{
	struct hello hellos[] = {*decent_hello(), *decent_hello(), *decent_hello()};
	struct rogue rogue;

	start_listening();
	hellos[0].version = 2;
	hellos[1].table.length = 0;
	hellos[2].first.length = 0;
	for (size_t i = 0; i < sizeof(hellos) / sizeof(hellos[0]); i++) {
		MUST(!knock(&rogue, &hellos[i]));
		leave(&rogue);
	}
	MUST(events(listener, POLLIN, 0) == 0);
}

static void bad_messages(void)
{
	static const struct {
		struct {
			uint32_t immediate, len;
		} messages[2];
		size_t good_bytes;
	} lies[] = {
		{{{DATA, 0}, {DATA | 0x1fffffff, 0}}, 0},
		{{{DATA | 5, 5}, {DATA | 6, 5}}, 5},
		{{{DATA, 0}, {DATA | (2 * HALF + 1), 2 * HALF + 1}}, 0},
		{{{DATA | HALF, HALF}, {DATA | (HALF + 1), HALF + 1}}, HALF},
		{{{SHUTDOWN, 0}, {DATA | 1, 1}}, 0},
		{{{CREDITS | 0x1fffffff, 0}, {CREDITS, 15}}, 0},
		{{{CREDITS, 16}, {CREDITS, 16}}, 0},
		{{{DATA, 0}, {IOMAP | 0xffff, 24}}, 0},
		{{{DATA, 0}, {0x20000001, 1}}, 0},
	};
	struct rogue rogue;

	start_listening();
	memset(memory, 0xff, sizeof(memory));
	for (size_t i = 0; i < sizeof(lies) / sizeof(lies[0]); i++) {
		MUST(knock(&rogue, decent_hello()));
		for (int k = 0; k < 2; k++) {
			const uint32_t immediate = lies[i].messages[k].immediate;

			post(&rogue, IBV_WR_RDMA_WRITE_WITH_IMM, immediate,
			     immediate & CREDITS ? rogue.table : rogue.ring,
			     lies[i].messages[k].len);
		}
		expect_failure(&rogue, lies[i].good_bytes, EPROTO);
	}
	MUST(knock(&rogue, decent_hello()));
	post(&rogue, IBV_WR_SEND, 0, rogue.ring, 0);
	expect_failure(&rogue, 0, EPROTO);
}

static void bad_addresses(void)
{
	struct rogue rogue, neighbour;

	start_listening();
	MUST(knock(&rogue, decent_hello()));
	MUST(post(&rogue, IBV_WR_RDMA_WRITE, 0, rogue.ring, 3 * HALF) == IBV_WC_REM_ACCESS_ERR);
	expect_failure(&rogue, 0, ECONNRESET);

	MUST(knock(&rogue, decent_hello()) && knock(&neighbour, decent_hello()));
	MUST(post(&rogue, IBV_WR_RDMA_WRITE, 0, neighbour.ring, 1) == IBV_WC_REM_ACCESS_ERR);
	expect_failure(&rogue, 0, ECONNRESET);

	post_empty_receive(neighbour.id);
	say(neighbour.victim, "to nowhere");
	expect_failure(&neighbour, 0, ECONNRESET);
}

/* Learns the victim's QP from its answer by UDP, and sends it headers that lie. */
static void bad_datagrams(void)
{
	static const struct {
		char bytes[12];
		uint32_t len;
	} messages[] = {
		{"", 0},       {"\4\10", 7},   {"\6\30", 12},	{"\4\0", 12},
		{"\5\30", 12}, {"\4\377", 12}, {"\4\10", 4096}, {"\4\10\0\1\1\1\1\1good", 12}};
	const int victim = bound(new_socket(server_ip, SOCK_DGRAM), server_ip, 0);
	const int plain = socket(AF_INET, SOCK_DGRAM, 0);
	uint32_t answer[4];
	struct rogue rogue = {
		.id = with_qp(resolve(new_id(new_channel(), RDMA_PS_UDP), at(server_ip, 1)))};
	struct ibv_ah_attr route = {
		.grh = {.dgid = rogue.id->route.path_rec->dgid, .sgid_index = 1, .hop_limit = 1},
		.is_global = 1,
		.port_num = 1,
	};
	struct ibv_ah *ah = ibv_create_ah(rogue.id->pd, &route);
	struct ibv_wc wc;

	MUST(sendto(plain, "UUUU\4\0\20\0\0\0\0\0\0\0\0\0hi", 18, 0, at(server_ip, port_of(victim)),
		    ADDRESS_LEN) == 18);
	hear(victim, "hi");
	MUST(ah && recv(plain, answer, sizeof(answer), 0) == sizeof(answer));
	rogue.mr = rdma_reg_msgs(rogue.id, memory, sizeof(memory));
	for (size_t i = 0; i < sizeof(messages) / sizeof(messages[0]); i++) {
		memcpy(memory, messages[i].bytes, sizeof(messages[i].bytes));
		MUST(rdma_post_ud_send(rogue.id, NULL, memory, messages[i].len, rogue.mr, 0, ah,
				       be32toh(answer[2])) == 0);
		MUST(rdma_get_send_comp(rogue.id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	}
	hear(victim, "good");
	MUST(events(victim, POLLIN, 0) == 0);
	ibv_destroy_ah(ah);
	leave(&rogue);
}

const struct test_case unruly_cases[] = {
	{"bad_hellos", bad_hellos},
	{"bad_messages", bad_messages},
	{"bad_addresses", bad_addresses},
	{"bad_datagrams", bad_datagrams},
	{0},
};
