/* SPDX-License-Identifier: BSD-3-Clause */
/* The rig's peer. It looks into the QP to learn what would be right, and strays from there. */
#include <stdlib.h>

#include "crc/crc32.h"
#include "fuzz/rig.h"
#include "wire/aeth.h"
#include "wire/ecn.h"
#include "wire/icrc.h"

#define PAYLOAD_MAX (2 * ROCE_MTU_MAX)

struct draft {
	struct headers headers;
	uint32_t payload_len;
};

static void mend_icrc(uint8_t *frame, size_t len)
{
	struct packet packet;
	const enum parse_result result = packet_parse(&packet, frame, len, false);

	if (result != PARSE_OK && result != PARSE_UNKNOWN_OPCODE && result != PARSE_BAD_LENGTH)
		return;

	const uint8_t *rest = packet.bth + BTH_LEN;
	uint8_t *icrc = frame + (packet.ip - frame) + packet.ip_len - ICRC_LEN;
	const uint32_t crc = icrc_begin(packet.ip, rest - packet.ip);

	icrc_put_trailer(icrc, crc32_update(crc, rest, icrc - rest), 0);
}

static size_t damage(struct input *input, uint8_t *frame, size_t len)
{
	do
		scribble(input, frame, RTE_MIN(len, (size_t)HEADERS_MAX));
	while (take_flag(input));
	if (!take_rarely(input))
		mend_icrc(frame, len);
	return take_rarely(input) ? 1 + take_below(input, len) : len;
}

/* Each frame has an allocation of its exact length, so that ASan sees any read past it. */
static void arrive(struct rig *rig, struct input *input, struct draft draft)
{
	static uint8_t payload[PAYLOAD_MAX];
	static uint8_t frame[HEADERS_MAX + PAYLOAD_MAX + ICRC_LEN];
	struct abi_address address = node_address(rig->node);
	const uint32_t payload_len = take_mostly(input, draft.payload_len) % PAYLOAD_MAX;
	uint8_t *copy;
	struct path path;
	size_t len;

	draft.headers.pkey = DEFAULT_PKEY;
	draft.headers.dest_qpn = rig->qp->qpn;
	if (take_rarely(input))
		draft.headers.opcode = take_flag(input) ? OPCODE_CNP : take(input, 1);
	if (!opcode_table[draft.headers.opcode].name)
		draft.headers.opcode = OPCODE_CNP;
	address.traffic_class = take_rarely(input) ? ECN_MASK : 0;
	assert_true(path_init(&path, &rig->peer->transport.link, &address, 1, 1));
	memset(payload, 0xa5, payload_len);
	len = packet_build(frame, &path.underlay, &draft.headers, payload, payload_len);
	if (take_rarely(input))
		len = damage(input, frame, len);

	copy = malloc(len);
	assert_non_null(copy);
	rig->burst[rig->burst_len++] = memcpy(copy, frame, len);
	node_receive(rig->node, copy, len);
}

/* Mostly `due`, and otherwise just before or after it, as loss and repeats make it. */
static uint32_t take_psn(struct input *input, uint32_t due)
{
	const uint32_t choice = take(input, 1);

	return take_mostly(input, choice < 192 ? due : due + choice % 16 - 8) & PSN_MASK;
}

static uint8_t take_operation(const struct qp *qp, struct input *input)
{
	static const uint8_t openers[] = {
		OP_SEND_ONLY,  OP_SEND_FIRST,		OP_SEND_ONLY_IMM, OP_WRITE_FIRST,
		OP_WRITE_ONLY, OP_WRITE_ONLY_IMM,	OP_READ_REQUEST,  OP_COMPARE_SWAP,
		OP_FETCH_ADD,  OP_SEND_ONLY_INVALIDATE, OP_ATOMIC_WRITE,  OP_READ_REQUEST,
		OP_FLUSH,
	};
	static const uint8_t sends[] = {OP_SEND_LAST, OP_SEND_MIDDLE, OP_SEND_LAST_IMM,
					OP_SEND_LAST_INVALIDATE};
	const struct responder *responder = &qp->responder;

	if (qp->type == IBV_QPT_UD)
		return SERVICE_UD | (OP_SEND_ONLY + take_flag(input));

	const uint8_t service = qp->service;

	if (responder->receiving == IS_SEND)
		return service | take_from(input, sends);
	if (responder->receiving != IS_WRITE)
		return service | take_from(input, openers);
	if (responder->target.length - responder->offset > qp->mtu)
		return service | OP_WRITE_MIDDLE;
	return service | (OP_WRITE_LAST + take_flag(input));
}

static struct draft take_request(const struct rig *rig, struct input *input)
{
	const struct qp *qp = rig->qp;
	struct headers headers = {.opcode = take_operation(qp, input), .qkey = NODE_QKEY};
	const uint32_t traits = opcode_traits(headers.opcode);
	const uint32_t mtu = qp->type == IBV_QPT_UD ? ROCE_MTU_MAX : qp->mtu;
	uint32_t len = rig_take_length(input);

	if (traits & (IS_ATOMIC | IS_ATOMIC_WRITE))
		len = sizeof(uint64_t);
	else if ((traits & IS_WRITE) && !(traits & IS_FIRST))
		len = qp->responder.target.length - qp->responder.offset;
	else if (!(traits & IS_LAST))
		len += mtu + 1;
	else if (traits & HAS_PAYLOAD)
		len %= mtu + 1;

	headers.psn = take_psn(input, qp->responder.expected_psn);
	headers.ack_request = !take_flag(input);
	headers.solicited = len % 2;
	if (traits & HAS_XRCETH)
		headers.srqn = take_mostly(input, rig->endpoint->xrc_srq.srqn);
	if (traits & HAS_FETH)
		headers.immediate = take_mostly(input, ABI_FLUSH_GLOBAL);
	if (traits & HAS_IETH)
		headers.immediate = rig_take_window_key(rig, input);
	if (traits & (HAS_RETH | HAS_ATOMIC_ETH)) {
		const struct ibv_sge range = rig_take_range(rig, input, len);

		headers.va = range.addr;
		headers.rkey = range.lkey;
		headers.length = take_mostly(input, len);
		headers.operand = UINT64_MAX;
	}
	return (struct draft){headers,
			      traits & (HAS_PAYLOAD | IS_ATOMIC_WRITE) ? RTE_MIN(len, mtu) : 0};
}

static struct draft take_response(const struct rig *rig, struct input *input)
{
	static const uint8_t syndromes[] = {
		AETH_ACK_NO_CREDITS, AETH_ACK_NO_CREDITS, AETH_ACK | 4, AETH_ACK | 1, AETH_ACK,
		AETH_RNR | 1,	     AETH_NAK_SEQUENCE,
	};
	const struct replay *replay = &rig->qp->requester.replay;
	const uint32_t count = replay_count(replay);
	struct draft draft = {{.opcode = OP_ACK, .psn = rig->qp->requester.next_psn - 1}, 0};
	struct headers *headers = &draft.headers;

	headers->syndrome = take_from(input, syndromes);
	if (count) {
		const uint32_t skipped = take_flag(input) ? take_below(input, count) : 0;
		const struct replay_entry *entry = replay_at(replay, replay->head + skipped);
		const uint32_t traits = opcode_traits(entry->headers.opcode);
		const bool first = !entry->before, last = !entry->after;

		headers->psn = entry->headers.psn;
		if ((traits & AWAITS_RESPONSE) && aeth_kind(headers->syndrome) == AETH_ACK)
			headers->opcode =
				traits & IS_ATOMIC ? OP_ATOMIC_ACK : OP_READ_RESPONSE_ONLY;
		if ((traits & IS_READ) && headers->opcode != OP_ACK) {
			draft.payload_len = entry->len;
			if (!first || !last)
				headers->opcode = OP_READ_RESPONSE_FIRST + !first + last;
		}
	}
	if (rig->qp->reliable)
		headers->opcode |= rig->qp->service;
	headers->psn = take_psn(input, headers->psn);
	if (take_rarely(input))
		headers->syndrome =
			take_flag(input) ? take(input, 1) : AETH_NAK | take_below(input, 5);
	headers->msn = take(input, 1);
	if (take_rarely(input)) {
		headers->becn = true;
		headers->ack_request = take_flag(input);
		headers->msn = take_below(input, 8) << SACK_LENGTH_BITS | take_below(input, 8);
	}
	headers->operand = UINT64_MAX;
	return draft;
}

static void receive_burst(struct rig *rig, struct input *input,
			  struct draft (*take_draft)(const struct rig *rig, struct input *input))
{
	do
		arrive(rig, input, take_draft(rig, input));
	while (rig->burst_len < RIG_BURST && take_flag(input));
	rig_settle(rig);
}

void rig_receive_requests(struct rig *rig, struct input *input)
{
	receive_burst(rig, input, take_request);
}

void rig_receive_responses(struct rig *rig, struct input *input)
{
	receive_burst(rig, input, take_response);
}

/* Packets beyond a hole, and the one that fills it as a probe, which brings them into use. */
void rig_receive_repair(struct rig *rig, struct input *input)
{
	struct draft missing = take_request(rig, input);

	for (uint32_t count = 1 + take_below(input, RIG_BURST - 2); count; count--) {
		struct draft later = take_request(rig, input);

		later.headers.psn = psn_add(later.headers.psn, rig->burst_len + 1);
		arrive(rig, input, later);
	}
	missing.headers.becn = true;
	arrive(rig, input, missing);
	rig_settle(rig);
}
