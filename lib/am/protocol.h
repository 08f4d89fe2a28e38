/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What two ends of active messages say to each other. Numbers are big-endian.
 *
 * Each SEND is one frame, and costs one of the credits that the peer announced in its greeting. A
 * credit is owed once the frame's buffer is back on the SRQ, and is returned in any frame's head.
 * Only AM_CREDITS is free. It must return half of the credits or more, so at most two are ever on
 * their way, and a receiver that posts two spare buffers per peer never answers with RNR.
 */
#pragma once

#include <endian.h>
#include <stdint.h>

#define AM_MAGIC 0x75414d31 /* "uAM1" */
#define AM_FRAME_MAX 12288
#define AM_SPARE_BUFFERS 2
#define AM_CREDITS_MIN 2
#define AM_CREDITS_MAX 1024
#define AM_OFFERS_MAX 256 /* of one sender, unanswered */

struct am_greeting {
	uint32_t magic;
	uint32_t credits;
};

/* A message's header is padded to a multiple of 8 bytes. */
enum am_kind {
	AM_EAGER = 1,  /* the header and the start of the payload follow */
	AM_MORE,       /* more of it follows; no other message starts until it is whole */
	AM_OFFER,      /* a struct am_source and the header follow */
	AM_ANSWER,     /* to the offer with `token`, which is free again */
	AM_NO_HANDLER, /* an eager message for `id` was dropped */
	AM_CREDITS,
};

enum am_verdict {
	AM_READ,
	AM_DECLINED,
	AM_TOO_LARGE,
	AM_UNKNOWN_ID,
	AM_VERDICTS,
};

struct am_head {
	uint8_t kind;
	uint8_t verdict;
	uint16_t credits;
	uint16_t id;
	uint16_t header_size;
	uint32_t length; /* of the whole payload */
	uint32_t token;	 /* below AM_OFFERS_MAX */
};

struct am_source {
	uint64_t address;
	uint32_t key;
	uint32_t reserved;
};

/* Between host and network order, either way. */
static inline struct am_head am_head_swapped(struct am_head head)
{
	head.credits = htobe16(head.credits);
	head.id = htobe16(head.id);
	head.header_size = htobe16(head.header_size);
	head.length = htobe32(head.length);
	head.token = htobe32(head.token);
	return head;
}

static inline uint32_t am_padded(uint32_t header_size)
{
	return (header_size + 7) & ~7U;
}

/* The fewest credits that an AM_CREDITS may return. */
static inline uint32_t am_credit_batch(uint32_t credits)
{
	return (credits + 1) / 2;
}
