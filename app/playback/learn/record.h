/* SPDX-License-Identifier: BSD-3-Clause */
/* A copy of a frame: one of the capture's, or one that we sent. */
#pragma once

#include "cm/mad.h"
#include "trace/read/frame.h"

struct record {
	uint64_t number; /* in the capture; 0 for ours */
	uint64_t order;	 /* which also tells the packets of one frame apart */
	uint64_t time_ns;
	struct packet packet;
	struct cm_message *cm; /* NULL unless it is a connection manager's message */

	/* What was learnt of a recorded frame */
	uint64_t turn; /* orders a conversation, with every answer after its request */
	uint8_t from;  /* which end sent it */
	bool begins;   /* a connection or a CM exchange, though an earlier one had its numbers */
	bool lost;     /* it never reached the other end */
	bool stale;    /* it belongs to a message that began before the capture did */

	uint32_t len;
	uint8_t bytes[]; /* always Ethernet, with one VLAN tag at most */
};

struct records {
	struct record **at;
	size_t count;
	size_t room;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `record`. */
#define RECORDS_FOREACH(record, records)                                      \
	for (struct record * record, **record##_at = (records)->at;           \
	     record##_at && record##_at < (records)->at + (records)->count && \
	     ((record) = *record##_at);                                       \
	     record##_at++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* These three return NULL when out of memory. free() releases a record. */
struct record *record_of_capture(const struct trace_frame *frame);
struct record *record_of_frame(const uint8_t *frame, uint32_t len, uint64_t time_ns);

/* A packet without a payload that goes the same way as `model`. */
struct record *record_like(const struct record *model, const struct headers *headers);

/* Returns false when out of memory. */
bool records_add(struct records *records, struct record *record);

/* For a list that owns its records. */
void records_free(struct records *records);

/* By `turn`, then by `order`. */
void records_sort(struct records *records);

static inline bool record_is_response(const struct record *record)
{
	return record->packet.traits & IS_RESPONSE;
}

static inline bool record_is_cnp(const struct record *record)
{
	return record->packet.headers.opcode == OPCODE_CNP;
}

static inline bool record_is_request(const struct record *record)
{
	return !record->cm && !record_is_response(record) && !record_is_cnp(record);
}

static inline uint8_t record_nak(const struct record *record)
{
	return nak_in(&record->packet);
}
