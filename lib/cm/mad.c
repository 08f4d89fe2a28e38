/* SPDX-License-Identifier: BSD-3-Clause */
#include "cm/mad.h"

#include "wire/bytes.h"

/* The header that all MADs share (13.4.3). */
#define MAD_HEADER_LEN 24
#define MAD_BASE_VERSION 1
#define MAD_CLASS_CM 7
#define MAD_CLASS_VERSION 2
#define MAD_METHOD_SEND 3
#define AT_TRANSACTION 8
#define AT_ATTRIBUTE 16
#define AT_MODIFIER 20

/* Where a member of struct cm_message lies after the header. */
struct field {
	uint16_t member;
	uint16_t size;
	uint16_t first_bit;
	uint8_t bits;  /* 0 for bytes that are copied as they are */
	uint8_t shift; /* of this piece, in a number that is split over the message */
};

#define MEMBER(name) offsetof(struct cm_message, name), sizeof(((struct cm_message *)0)->name)
#define PIECE(name, byte, bit, bits, shift)                 \
	{                                                   \
		MEMBER(name), (byte)*8 + (bit), bits, shift \
	}
#define NUMBER(name, byte, bit, bits) PIECE(name, byte, bit, bits, 0)
#define BYTES(name, byte) PIECE(name, byte, 0, 0, 0)
#define BOTH_IDS NUMBER(sender_id, 0, 0, 32), NUMBER(receiver_id, 4, 0, 32)

static const struct field req[] = {
	NUMBER(sender_id, 0, 0, 32),
	NUMBER(ece_vendor, 5, 0, 24),
	NUMBER(service_id, 8, 0, 64),
	BYTES(guid, 16),
	NUMBER(qkey, 28, 0, 32),
	NUMBER(qpn, 32, 0, 24),
	NUMBER(responder_resources, 35, 0, 8),
	NUMBER(initiator_depth, 39, 0, 8),
	NUMBER(receiver_timeout, 43, 0, 5),
	NUMBER(transport, 43, 5, 2),
	NUMBER(flow_control, 43, 7, 1),
	NUMBER(psn, 44, 0, 24),
	NUMBER(sender_timeout, 47, 0, 5),
	NUMBER(retry_count, 47, 5, 3),
	NUMBER(pkey, 48, 0, 16),
	NUMBER(mtu, 50, 0, 4),
	NUMBER(rnr_retry_count, 50, 5, 3),
	NUMBER(cm_retries, 51, 0, 4),
	NUMBER(srq, 51, 4, 1),
	NUMBER(extended_transport, 51, 5, 3),
	NUMBER(sender_lid, 52, 0, 16),
	NUMBER(receiver_lid, 54, 0, 16),
	BYTES(sender_gid, 56),
	BYTES(receiver_gid, 72),
	NUMBER(flow_label, 88, 0, 20),
	NUMBER(packet_rate, 91, 2, 6),
	NUMBER(traffic_class, 92, 0, 8),
	NUMBER(hop_limit, 93, 0, 8),
	NUMBER(sl, 94, 0, 4),
	NUMBER(subnet_local, 94, 4, 1),
	NUMBER(ack_timeout, 95, 0, 5),
};

static const struct field mra[] = {
	BOTH_IDS,
	NUMBER(subject, 8, 0, 2),
	NUMBER(service_timeout, 9, 0, 5),
};

static const struct field rej[] = {
	BOTH_IDS,
	NUMBER(subject, 8, 0, 2),
	NUMBER(info_len, 9, 0, 7),
	NUMBER(status, 10, 0, 16),
	BYTES(info, 12),
};

static const struct field rep[] = {
	BOTH_IDS,
	NUMBER(qkey, 8, 0, 32),
	NUMBER(qpn, 12, 0, 24),
	PIECE(ece_vendor, 15, 0, 8, 16),
	NUMBER(eecn, 16, 0, 24),
	PIECE(ece_vendor, 19, 0, 8, 8),
	NUMBER(psn, 20, 0, 24),
	PIECE(ece_vendor, 23, 0, 8, 0),
	NUMBER(responder_resources, 24, 0, 8),
	NUMBER(initiator_depth, 25, 0, 8),
	NUMBER(ack_delay, 26, 0, 5),
	NUMBER(failover, 26, 5, 2),
	NUMBER(flow_control, 26, 7, 1),
	NUMBER(rnr_retry_count, 27, 0, 3),
	NUMBER(srq, 27, 3, 1),
	BYTES(guid, 28),
};

static const struct field ids_only[] = {BOTH_IDS};

static const struct field dreq[] = {BOTH_IDS, NUMBER(qpn, 8, 0, 24)};

static const struct field sidr_req[] = {
	NUMBER(sender_id, 0, 0, 32),
	NUMBER(pkey, 4, 0, 16),
	NUMBER(service_id, 8, 0, 64),
};

static const struct field sidr_rep[] = {
	NUMBER(receiver_id, 0, 0, 32),	NUMBER(status, 4, 0, 8), NUMBER(info_len, 5, 0, 8),
	PIECE(ece_vendor, 6, 0, 16, 8), NUMBER(qpn, 8, 0, 24),	 PIECE(ece_vendor, 11, 0, 8, 0),
	NUMBER(service_id, 12, 0, 64),	NUMBER(qkey, 20, 0, 32), BYTES(info, 24),
};

#define FIELDS(list) list, sizeof(list) / sizeof((list)[0])

/* Private data fills the end of every message. */
static const struct layout {
	const char *name;
	const struct field *fields;
	uint8_t count;
	uint8_t private_len;
} layouts[] = {
	[CM_REQ] = {"REQ", FIELDS(req), 92},
	[CM_MRA] = {"MRA", FIELDS(mra), 222},
	[CM_REJ] = {"REJ", FIELDS(rej), 148},
	[CM_REP] = {"REP", FIELDS(rep), 196},
	[CM_RTU] = {"RTU", FIELDS(ids_only), 224},
	[CM_DREQ] = {"DREQ", FIELDS(dreq), 220},
	[CM_DREP] = {"DREP", FIELDS(ids_only), 224},
	[CM_SIDR_REQ] = {"SIDR_REQ", FIELDS(sidr_req), 216},
	[CM_SIDR_REP] = {"SIDR_REP", FIELDS(sidr_rep), 136},
};

const char *cm_kind_name(enum cm_kind kind)
{
	return layouts[kind].name;
}

uint8_t cm_private_len(enum cm_kind kind)
{
	return layouts[kind].private_len;
}

/* Every number lies within the 8 bytes that start at its first. */
static void read_field(struct cm_message *message, const struct field *field, const uint8_t *body)
{
	void *member = (uint8_t *)message + field->member;
	const uint8_t *at = body + field->first_bit / 8;

	if (!field->bits) {
		memcpy(member, at, field->size);
		return;
	}

	const uint64_t value = get_be64(at) << (field->first_bit % 8) >> (64 - field->bits);

	if (field->size == sizeof(uint64_t))
		*(uint64_t *)member = value;
	else
		*(uint32_t *)member |= (uint32_t)(value << field->shift);
}

static void write_field(uint8_t *body, const struct field *field, const struct cm_message *message)
{
	const void *member = (const uint8_t *)message + field->member;
	uint8_t *at = body + field->first_bit / 8;

	if (!field->bits) {
		memcpy(at, member, field->size);
		return;
	}

	const uint64_t value = field->size == sizeof(uint64_t) ? *(const uint64_t *)member
							       : *(const uint32_t *)member;

	put_be64(at, get_be64(at) |
			     value >> field->shift << (64 - field->bits) >> (field->first_bit % 8));
}

enum cm_parse_result cm_parse(struct cm_message *message, const uint8_t *mad, size_t len)
{
	if (len != CM_MAD_LEN)
		return CM_PARSE_BAD_LENGTH;
	if (mad[1] != MAD_CLASS_CM)
		return CM_PARSE_OTHER_CLASS;
	if (mad[0] != MAD_BASE_VERSION || mad[2] != MAD_CLASS_VERSION)
		return CM_PARSE_BAD_VERSION;

	const uint16_t kind = get_be16(mad + AT_ATTRIBUTE);

	if (mad[3] != MAD_METHOD_SEND || kind < CM_REQ || kind > CM_SIDR_REP)
		return CM_PARSE_UNKNOWN_KIND;

	const struct layout *layout = &layouts[kind];

	*message = (struct cm_message){
		.kind = kind,
		.transaction = get_be64(mad + AT_TRANSACTION),
		.ece_options = get_be32(mad + AT_MODIFIER),
	};
	for (unsigned int i = 0; i < layout->count; i++)
		read_field(message, &layout->fields[i], mad + MAD_HEADER_LEN);
	memcpy(message->private_data, mad + CM_MAD_LEN - layout->private_len, layout->private_len);
	return CM_PARSE_OK;
}

void cm_build(uint8_t mad[CM_MAD_LEN], const struct cm_message *message)
{
	const struct layout *layout = &layouts[message->kind];

	memset(mad, 0, CM_MAD_LEN);
	mad[0] = MAD_BASE_VERSION;
	mad[1] = MAD_CLASS_CM;
	mad[2] = MAD_CLASS_VERSION;
	mad[3] = MAD_METHOD_SEND;
	put_be64(mad + AT_TRANSACTION, message->transaction);
	put_be16(mad + AT_ATTRIBUTE, message->kind);
	put_be32(mad + AT_MODIFIER, message->ece_options);
	for (unsigned int i = 0; i < layout->count; i++)
		write_field(mad + MAD_HEADER_LEN, &layout->fields[i], message);
	memcpy(mad + CM_MAD_LEN - layout->private_len, message->private_data, layout->private_len);
}
