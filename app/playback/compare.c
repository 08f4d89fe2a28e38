/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/compare.h"

#include <rte_common.h>
#include <stdlib.h>

#include "wire/aeth.h"

static struct phrase describe_packet(const struct packet *packet)
{
	static const char *const naks[] = {"sequence error", "invalid request",
					   "remote access error", "remote operational error"};
	const struct headers *headers = &packet->headers;
	const uint8_t code = aeth_code(headers->syndrome);

	if (!nak_in(packet))
		return phrase("%s, PSN 0x%06x", opcode_table[headers->opcode].name, headers->psn);
	if (aeth_kind(headers->syndrome) == AETH_RNR)
		return phrase("RNR NAK 0x%02x, PSN 0x%06x", headers->syndrome, headers->psn);
	return phrase("NAK 0x%02x (%s), PSN 0x%06x", headers->syndrome,
		      code < RTE_DIM(naks) ? naks[code] : "reserved", headers->psn);
}

struct phrase describe(const struct record *record)
{
	if (!record)
		return phrase("nothing");
	return record->cm ? phrase("CM %s", cm_kind_name(record->cm->kind))
			  : describe_packet(&record->packet);
}

struct field {
	const char *name;
	bool matters;
	uint64_t expected;
	uint64_t got;
};

static bool compare_fields(const struct role *role, const struct record *at, const char *what,
			   const struct field *fields, size_t count)
{
	for (const struct field *field = fields; field < fields + count; field++) {
		if (field->matters && field->expected != field->got) {
			role_mismatch(role, at,
				      phrase("%s, with %s 0x%" PRIx64, what, field->name,
					     field->expected),
				      phrase("%s 0x%" PRIx64, field->name, field->got));
			return false;
		}
	}
	return true;
}

bool compare_bytes(const struct role *role, const struct record *at, const char *what,
		   const uint8_t *expected, const uint8_t *got, size_t len)
{
	size_t i = 0;

	if (!len || memcmp(expected, got, len) == 0)
		return true;
	while (expected[i] == got[i])
		i++;
	role_mismatch(role, at, phrase("0x%02x in byte %zu of %s", expected[i], i, what),
		      phrase("0x%02x", got[i]));
	return false;
}

static bool compare_addressing(const struct role *role, const struct record *at,
			       const struct packet *expected, const struct packet *got)
{
	const struct headers *a = &expected->headers;
	const struct headers *b = &got->headers;
	const bool datagram = expected->traits & HAS_DETH;
	const struct field fields[] = {
		{"opcode", true, a->opcode, b->opcode},
		{"destination QP", true, a->dest_qpn, b->dest_qpn},
		{"partition", true, a->pkey & PKEY_PARTITION_MASK, b->pkey & PKEY_PARTITION_MASK},
		{"Q_Key", datagram, a->qkey, b->qkey},
		{"source QP", datagram, a->src_qpn, b->src_qpn},
		{"payload length", true, expected->payload_len, got->payload_len},
	};

	return compare_fields(role, at, describe(at).text, fields, RTE_DIM(fields)) &&
	       compare_bytes(role, at, "the source address", expected->src.bytes, got->src.bytes,
			     sizeof(got->src)) &&
	       compare_bytes(role, at, "the destination address", expected->dst.bytes,
			     got->dst.bytes, sizeof(got->dst));
}

bool compare_packets(const struct role *role, const struct record *at,
		     const struct packet *expected, const struct packet *got)
{
	const struct headers *a = &expected->headers;
	const struct headers *b = &got->headers;
	const uint32_t traits = expected->traits;
	const bool remote = traits & (HAS_RETH | HAS_ATOMIC_ETH);
	const struct field fields[] = {
		{"solicited bit", (traits & IS_LAST) && (traits & (IS_SEND | HAS_IMMEDIATE)),
		 a->solicited, b->solicited},
		{"address", remote, a->va, b->va},
		{"R_Key", remote, a->rkey, b->rkey},
		{"length", traits & HAS_RETH, a->length, b->length},
		{"immediate data", traits & HAS_IMMEDIATE, a->immediate, b->immediate},
		{"key to invalidate", traits & HAS_IETH, a->immediate, b->immediate},
		{"value", traits & (HAS_ATOMIC_ETH | HAS_ATOMIC_ACK_ETH), a->operand, b->operand},
		{"value to compare", a->opcode == OP_COMPARE_SWAP, a->compare, b->compare},
	};

	if (a->opcode != b->opcode || a->psn != b->psn || nak_in(expected) != nak_in(got)) {
		role_mismatch(role, at, describe_packet(expected), describe_packet(got));
		return false;
	}
	return compare_addressing(role, at, expected, got) &&
	       compare_fields(role, at, describe(at).text, fields, RTE_DIM(fields)) &&
	       compare_bytes(role, at, "the payload", expected->payload, got->payload,
			     got->payload_len);
}

/* In the others, rdma_cm gives a program no way to send private data or to see it. */
static size_t private_len(enum cm_kind kind)
{
	return kind == CM_RTU || kind == CM_DREQ || kind == CM_DREP ? 0 : cm_private_len(kind);
}

/* CM timeouts and retries, LIDs and rates are each manager's own choice, and so is a DREQ's ID. */
bool compare_cm(const struct role *role, const struct record *recorded, const struct record *got)
{
	const struct cm_message *a = recorded->cm;
	const struct cm_message *b = got->cm;
	const struct field fields[] = {
#define FIELD(name, member) {name, true, a->member, b->member}
		{"transaction ID", a->kind != CM_DREQ, a->transaction, b->transaction},
		FIELD("local ID", sender_id),
		FIELD("remote ID", receiver_id),
		FIELD("service ID", service_id),
		FIELD("QP number", qpn),
		FIELD("Q_Key", qkey),
		FIELD("P_Key", pkey),
		FIELD("starting PSN", psn),
		FIELD("responder resources", responder_resources),
		FIELD("initiator depth", initiator_depth),
		FIELD("flow control", flow_control),
		FIELD("retry count", retry_count),
		FIELD("RNR retry count", rnr_retry_count),
		FIELD("SRQ bit", srq),
		FIELD("ECE vendor", ece_vendor),
		FIELD("ECE options", ece_options),
		FIELD("transport", transport),
		FIELD("path MTU", mtu),
		FIELD("flow label", flow_label),
		FIELD("traffic class", traffic_class),
		FIELD("hop limit", hop_limit),
		FIELD("service level", sl),
		FIELD("ACK timeout", ack_timeout),
		FIELD("subject", subject),
		FIELD("reason", status),
#undef FIELD
	};

	return compare_addressing(role, recorded, &recorded->packet, &got->packet) &&
	       compare_fields(role, recorded, describe(recorded).text, fields, RTE_DIM(fields)) &&
	       compare_bytes(role, recorded, "the GUID", a->guid, b->guid, CM_GUID_LEN) &&
	       compare_bytes(role, recorded, "the local GID", a->sender_gid.bytes,
			     b->sender_gid.bytes, sizeof(b->sender_gid)) &&
	       compare_bytes(role, recorded, "the remote GID", a->receiver_gid.bytes,
			     b->receiver_gid.bytes, sizeof(b->receiver_gid)) &&
	       compare_bytes(role, recorded, "the private data", a->private_data, b->private_data,
			     private_len(a->kind));
}

bool compare_completions(const struct role *role, const struct record *at,
			 const struct abi_cqe *expected, const struct abi_cqe *got)
{
	const bool good = expected->status == IBV_WC_SUCCESS;
	const struct field fields[] = {
		{"request number", true, expected->wr_id, got->wr_id},
		{"status", true, expected->status, got->status},
		{"opcode", good, expected->opcode, got->opcode},
		{"length", good, expected->byte_len, got->byte_len},
		{"flags", good, expected->flags, got->flags},
		{"immediate data", good, expected->immediate, got->immediate},
		{"source QP", expected->flags & IBV_WC_GRH, expected->src_qpn, got->src_qpn},
	};

	role->verdict->completions++;
	return compare_fields(role, at, "a completion", fields, RTE_DIM(fields));
}

void poison(uint8_t *memory, const uint8_t *expected, size_t len)
{
	for (size_t i = 0; i < len; i++)
		memory[i] = (uint8_t)~expected[i];
}

uint8_t *poisoned_copy(const uint8_t *expected, size_t len)
{
	uint8_t *memory = malloc(len + 1);

	if (memory)
		poison(memory, expected, len);
	return memory;
}
