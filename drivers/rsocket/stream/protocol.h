/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The stream protocol, as rdma-core speaks it (its librdmacm/docs/rsocket).
 *
 * Each end offers the other buffers to WRITE the stream into, by writing their descriptions into a
 * table that the other end named when they connected. Every message is a WRITE whose immediate data
 * says what it was. Credits keep the messages within the receives that are posted.
 */
#pragma once

#include <assert.h>
#include <endian.h>
#include <stdint.h>

#define STREAM_VERSION 1

/* The immediate data is a kind, in its top three bits, and a value. */
#define MESSAGE_KIND_SHIFT 29
#define MESSAGE_VALUE_MASK ((1U << MESSAGE_KIND_SHIFT) - 1)

enum message_kind {
	MESSAGE_DATA = 0,    /* its length; takes a credit */
	MESSAGE_CREDITS = 4, /* the new limit on the count of messages; may bring a buffer */
	MESSAGE_IOMAP = 6,   /* the index of the mapping that it brings; takes a credit */
	MESSAGE_CONTROL = 7, /* an enum control_message */
};

enum control_message {
	CONTROL_DISCONNECT = 0, /* the sender neither sends nor reads any more */
	CONTROL_SHUTDOWN = 2,	/* it sends no more */
};

/* In a table these two are in the byte order of the table's owner. */
struct remote_buffer {
	uint64_t addr;
	uint32_t rkey;
	uint32_t length;
};

struct remote_mapping {
	uint64_t offset;
	struct remote_buffer buffer;
};

/* Our table. A peer's may have more buffers before its mappings. */
#define TABLE_BUFFERS 2

struct stream_table {
	struct remote_buffer buffers[TABLE_BUFFERS];
	struct remote_mapping mappings[];
};

enum hello_flags {
	HELLO_BIG_ENDIAN = 1,
	HELLO_HAS_MAPPINGS = 2,
};

#define HELLO_OWN_ORDER (BYTE_ORDER == BIG_ENDIAN ? HELLO_BIG_ENDIAN : 0)

/* Up to this many mappings are counted singly. Above it, the low bits count steps. */
#define MAPPINGS_SCALED 128
#define MAPPINGS_STEP 256
#define MAPPINGS_MAX ((MAPPINGS_SCALED - 1) * MAPPINGS_STEP)

/* The private data of the request and of the reply, in network byte order. */
struct stream_hello {
	uint8_t version;
	uint8_t flags;
	uint16_t credits;
	uint8_t reserved[3];
	uint8_t mappings;
	struct remote_buffer table; /* its length counts buffers */
	struct remote_buffer first; /* stands for the first entry of the other end's table */
};

static_assert(sizeof(struct stream_hello) == 40 && sizeof(struct remote_mapping) == 24, "no holes");
