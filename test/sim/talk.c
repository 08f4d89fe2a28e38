/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim/talk.h"

#include "wire/icrc.h"

struct talk talk;
uint8_t peer_data[ROCE_MTU_MAX];

void talk_reconnect(enum ibv_qp_type type, struct ibv_qp_attr attr, struct recv_queue *srq)
{
	const struct abi_address peer = node_address(talk.peer);

	if (talk.endpoint)
		endpoint_move(talk.endpoint, IBV_QPS_RESET);
	talk.endpoint = endpoint_create(talk.node, type, TALK_DEPTH, srq);
	attr.dest_qp_num = TALK_PEER_QPN;
	attr.sq_psn = TALK_FIRST_PSN;
	attr.rq_psn = TALK_FIRST_PSN;
	endpoint_connect(talk.endpoint, &peer, &attr);
}

int talk_start(void **state __rte_unused)
{
	talk = (struct talk){.node = node_create(1, false), .peer = node_create(2, false)};
	talk.node->transport.link.bits_per_second = 10000000000;
	talk.node->transport.congestion.initial_window = TALK_WINDOW;
	talk.memory = buffer_create(talk.node, TALK_BYTES, true, ACCESS_ALL);
	for (size_t i = 0; i < TALK_BYTES; i++)
		talk.memory->bytes[i] = i % 251;
	for (size_t i = 0; i < sizeof(peer_data); i++)
		peer_data[i] = 251 + i % 5;
	srq_init(&talk.srq, talk.node, TALK_DEPTH);
	talk_reconnect(IBV_QPT_RC, endpoint_defaults(), NULL);
	return 0;
}

int talk_stop(void **state __rte_unused)
{
	node_destroy(talk.node);
	node_destroy(talk.peer);
	srq_fini(&talk.srq);
	buffer_destroy(talk.memory);
	assert_no_mbuf_leaked();
	return 0;
}

void pass_time(uint64_t ns)
{
	talk.node->transport.now += ns;
}

void post_from(uint64_t wr_id, enum ibv_wr_opcode opcode, struct ibv_sge sge, uint8_t flags)
{
	const struct abi_send_wqe head = {
		.wr_id = wr_id,
		.opcode = (uint8_t)opcode,
		.flags = flags,
		.num_sge = 1,
		.remote = {.va = 0x1000, .rkey = 0x99, .compare_add = 5, .swap = 6},
	};

	endpoint_post_send(talk.endpoint, &head, &sge);
}

void post(uint64_t wr_id, enum ibv_wr_opcode opcode, uint32_t len)
{
	post_from(wr_id, opcode, buffer_sge(talk.memory, 0, len), IBV_SEND_SIGNALED);
}

void post_receive(uint64_t wr_id, size_t offset, uint32_t len)
{
	const struct ibv_sge sge = buffer_sge(talk.memory, offset, len);

	endpoint_post_recv(talk.endpoint, wr_id, &sge, 1);
}

void inject_as(struct headers headers, uint32_t payload_len, uint8_t opcode)
{
	struct abi_address address = node_address(talk.node);
	uint8_t *frame = talk.burst[talk.burst_len];
	struct path path;
	uint8_t *ip;
	size_t len;

	address.traffic_class = talk.traffic_class;
	assert_true(path_init(&path, &talk.peer->transport.link, &address, 1, 1));
	headers.pkey = DEFAULT_PKEY;
	headers.dest_qpn = talk.endpoint->qp.qpn;
	headers.psn = psn_add(TALK_FIRST_PSN, headers.psn);
	len = packet_build(frame, &path.underlay, &headers, peer_data, payload_len);
	ip = frame + path.underlay.ip_offset;
	frame[path.underlay.len] = opcode;
	icrc_put_trailer(frame + len - ICRC_LEN,
			 icrc_begin(ip, len - ICRC_LEN - path.underlay.ip_offset), 0);
	node_receive(talk.node, frame, len);
	if (talk.burst_len)
		assert_in_range(++talk.burst_len, 0, TALK_BURST - 1);
	else
		end_burst();
}

void begin_burst(void)
{
	talk.burst_len = 1;
}

void end_burst(void)
{
	talk.burst_len = 0;
	transport_flush_writes(&talk.node->transport);
}

void inject(struct headers headers, uint32_t payload_len)
{
	inject_as(headers, payload_len, headers.opcode);
}

void inject_ack(uint32_t psn, uint8_t syndrome)
{
	inject((struct headers){.opcode = OP_ACK, .psn = psn, .syndrome = syndrome}, 0);
}

void inject_send(uint32_t psn, uint32_t len)
{
	inject((struct headers){.opcode = OP_SEND_ONLY, .psn = psn, .ack_request = true}, len);
}

struct headers request_for(uint8_t opcode, uint32_t psn, size_t offset, uint32_t len)
{
	return (struct headers){
		.opcode = opcode,
		.psn = psn,
		.ack_request = opcode_traits(opcode) & IS_LAST,
		.va = talk.memory->region.iova + offset,
		.rkey = talk.memory->region.entry.key,
		.length = len,
	};
}

static bool take_packet(void)
{
	struct rte_mbuf mbuf = {.buf_addr = talk.frame};

	node_transmit(talk.node, talk.node->transport.to_port.count ? TX_BATCH : 4);
	mbuf.data_len = (uint16_t)node_take_frame(talk.node, talk.frame);
	if (!mbuf.data_len)
		return false;
	assert_true(transport_parse(&talk.peer->transport, &mbuf, &talk.sent));
	assert_true(transport_verify(&talk.peer->transport, &talk.sent));
	talk.sent.headers.psn = psn_distance(TALK_FIRST_PSN, talk.sent.headers.psn);
	return true;
}

const struct packet *expect_packet_at(int opcode, uint32_t psn, const char *file, int line)
{
	const bool any = take_packet();
	const struct headers *headers = &talk.sent.headers;

	if (any ? headers->opcode != opcode || (opcode != OPCODE_CNP && headers->psn != psn)
		: opcode >= 0) {
		print_error("expected %s %u, got %s %u\n",
			    opcode < 0 ? "nothing" : opcode_table[opcode].name, psn,
			    any ? opcode_table[headers->opcode].name : "nothing", headers->psn);
		_fail(file, line);
	}
	return &talk.sent;
}

unsigned int drain(void)
{
	unsigned int count = 0;

	while (take_packet())
		count++;
	return count;
}

const struct abi_cqe *expect_completion_at(struct client_cq *cq, uint64_t wr_id,
					   enum ibv_wc_status status, const char *file, int line)
{
	static struct abi_cqe completion;

	_assert_true(client_cq_poll(cq, &completion), "a completion", file, line);
	_assert_int_equal(completion.wr_id, wr_id, file, line);
	_assert_int_equal(completion.status, status, file, line);
	return &completion;
}

bool has_completion(void)
{
	const struct endpoint *endpoint = talk.endpoint;

	return endpoint->sends.polled != endpoint->sends.ring.reserved ||
	       endpoint->receives.polled != endpoint->receives.ring.reserved;
}

bool memory_is_untouched(size_t offset, size_t len)
{
	for (size_t i = offset; i < offset + len; i++) {
		if (talk.memory->bytes[i] != i % 251)
			return false;
	}
	return true;
}
