/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's part of a QP. The code that uses it is in responder/. */
#pragma once

#include "transport/qp/ack_delay.h"
#include "transport/queue/recv_queue.h"
#include "transport/queue/reorder.h"

/* The part of a READ that is still to be sent. */
struct read_cursor {
	uint64_t va;
	uint32_t left; /* bytes */
	uint32_t psn;
};

/* The state of one READ or atomic. It outlives its response, so that a duplicate can be served. */
struct responder_resource {
	struct read_cursor current;	/* of an atomic, only the PSN */
	struct read_cursor interrupted; /* resumes after a duplicate, if `left` is not 0 */
	uint64_t original;		/* an atomic's result */
	uint32_t rkey;
	uint32_t srqn;
	uint32_t first_psn;
	uint32_t packets;
	uint32_t msn;
	uint8_t request_opcode;
	bool started;	/* the next packet is not the first of its response */
	bool repeated;	/* the requester has asked again */
	bool sent_once; /* the whole response has been sent */
};

struct response_queue {
	uint64_t unsent[2]; /* a bit for each slot */
	uint16_t count;	    /* resources ever used; the last LIMIT_RD_ATOMIC remain */
	bool ack_due;
	bool probed;			  /* the ACK is for a probe: see wire/sack.h */
	bool overdue;			  /* the ACK has waited long enough */
	bool fatal;			  /* the QP fails once the NAK has left */
	uint8_t syndrome;		  /* of that ACK or NAK */
	struct responder_resource *slots; /* allocated at the first READ or atomic */
};

_Static_assert(LIMIT_RD_ATOMIC == 2 * 64, "each slot needs its bit in `unsent`");

static inline bool response_pending(const struct response_queue *responses)
{
	return responses->unsent[0] | responses->unsent[1];
}

/* Which packet a write is for, since its fault may come to light several messages later. */
struct write_tag {
	uint32_t psn;
	uint32_t msn;
	bool is_send;
};

static inline uint64_t write_tag_pack(struct write_tag tag)
{
	return (uint64_t)tag.psn << 32 | tag.msn << 1 | tag.is_send;
}

static inline struct write_tag write_tag_unpack(uint64_t packed)
{
	return (struct write_tag){(uint32_t)(packed >> 32), (uint32_t)packed >> 1, packed & 1};
}

struct responder {
	uint32_t expected_psn;
	uint32_t msn;
	uint32_t offset;    /* bytes of the current message so far */
	uint16_t receiving; /* IS_SEND or IS_WRITE between a First and its Last, else 0 */
	bool established;   /* a request has arrived */
	bool awaits_resend; /* a NAK has asked for `expected_psn`, so send no other */
	bool not_ready;	    /* that NAK was an RNR or an error NAK */
	bool fault_has_cqe; /* a receive has completed with the error of `fault` */
	bool holds_wqe;	    /* `receive` has been fetched and not completed */
	bool sacks;	    /* the requester takes SACKs: see wire/sack.h */
	struct write_fault fault;
	struct reorder_buffer reorder;
	uint64_t reorder_until; /* when the reorder buffer is dropped, or 0 */
	struct ibv_sge target;	/* of the current WRITE */
	struct response_queue responses;
	struct ack_delay ack_delay;
	struct recv_wqe receive;
};
