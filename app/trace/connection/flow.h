/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A flow is all that one QP sends to another: its own requests, and its responses to the other's.
 * Two flows that are each other's `peer` make a connection. A packet names only the QP that it goes
 * to, so without a CM exchange the two are paired by the PSN in a response.
 *
 * A position is a PSN that does not wrap. Its low 24 bits are the PSN.
 */
#pragma once

#include <sys/queue.h>

#include "trace/connection/history.h"
#include "trace/connection/series.h"
#include "trace/read/copies.h"
#include "trace/words/findings.h"
#include "wire/psn.h"
#include "wire/sack.h"

#define FLOWS_MAX (1U << 18)
#define NO_QPN UINT32_MAX

#define FLOW_SRQNS_MAX 7

enum verb {
	VERB_SEND,
	VERB_WRITE,
	VERB_READ,
	VERB_ATOMIC,
	VERB_FLUSH,
	VERB_COUNT
};

/* The first four have the codes that they have on the wire. */
enum nak {
	NAK_SEQUENCE,
	NAK_INVALID_REQUEST,
	NAK_REMOTE_ACCESS,
	NAK_REMOTE_OPERATION,
	NAK_OTHER,
	NAK_RNR,
	NAK_COUNT
};

enum mark {
	MARK_SENT,
	MARK_RESENT,
	MARK_ANSWERED,
	MARK_NAK,
	MARK_COUNT
};

enum cause {
	CAUSE_NONE,
	CAUSE_SEQUENCE_NAK,
	CAUSE_RNR_NAK,
	CAUSE_LOST_RESPONSE,
	CAUSE_LOST_ACK,
	CAUSE_HOLE,
	CAUSE_SILENCE,
};

/* One loss or NAK at one PSN, from its first sign until the next one or the end. */
struct recovery {
	enum cause cause;
	int64_t position;
	struct psn_record original; /* blank if the capture has none */
	uint64_t start_ns;
	struct tally naks;
	uint8_t syndrome;
	uint64_t ack_frame;
	struct tally tries; /* times that the sender went back */
	uint64_t first_try_ns;
	uint64_t went_back;  /* packets, the first time */
	uint64_t resent;     /* the tries, and the packets in sequence behind them */
	uint64_t duplicates; /* resent packets that filled no hole */
	uint32_t read_len;   /* asked for again */
	bool is_resolved;
	uint64_t resolved_ns;

	/* How many capture points saw what was lost, and what took its place */
	uint8_t lost_sightings;
	uint8_t usual_sightings;
	uint64_t last_try_frame;
	uint64_t resolved_frame;
	uint64_t sighted_frame; /* at which the two were last looked up */
};

/* A flow's requests, and what the peer's responses say about them. */
struct requests {
	uint64_t packets;
	uint64_t messages[VERB_COUNT];
	uint64_t bytes[VERB_COUNT];	/* without duplicates, and without what Reads fetch */
	uint32_t srqns[FLOW_SRQNS_MAX]; /* the first that XRC requests have named */
	uint32_t srqn_count;
	uint64_t retransmissions;
	uint64_t first_ns;
	uint64_t last_ns;

	int64_t start;
	int64_t next;	  /* after the highest seen */
	int64_t previous; /* in the order of the file */
	int64_t acked;	  /* all before it are */
	uint64_t ack_frame;
	uint32_t first_fingerprint;
	uint32_t previous_read_len;
	uint32_t open_read_len; /* of a Read at next - 1, while the MTU is unknown */
	struct tally holes;
	int64_t first_hole;
	bool outran_history; /* so some holes may have been filled unnoticed */
	struct delays ack_delay;
	struct history history;
	struct recovery recovery;
	struct series marks[MARK_COUNT];
};

/* A flow's responses, which can be counted even if the requests are not in the capture. */
struct responses {
	uint64_t packets;
	uint64_t acks;
	uint64_t naks[NAK_COUNT];
	uint64_t rnr_wait_ns;
	uint64_t read_packets;
	uint64_t read_bytes;
	uint64_t repeated; /* Read responses */
	uint64_t first_ns;
	uint64_t last_ns;
	uint32_t msn; /* the highest */
	uint32_t next_read_psn;
	bool is_mid_read;
	struct tally holes;
};

/* When a flow last sent data, and the stalls in that which pauses explain. */
struct pace {
	uint64_t last_ns;
	uint32_t last_psn;
	bool is_mid_message;
	struct tally paused;
	uint64_t paused_ns;
	const struct pauser *pauser; /* of the first */
	uint64_t pause_frame;
};

struct flow_key {
	struct ip_addr src;
	struct ip_addr dst;
	uint32_t dest_qpn;
	uint32_t src_qpn; /* NO_QPN but for UD */
};

struct flow {
	struct flow_key key;
	STAILQ_ENTRY(flow) link;
	TAILQ_ENTRY(flow) unpaired_link;
	bool is_unpaired;
	struct flow *peer;
	struct finding_scope scope;
	bool leads; /* it is the first of its connection; set with its number */
	uint64_t failed_pairings;
	const struct copies *copies;

	bool is_successor; /* of a flow with the same key, and with no CM exchange to announce it */
	bool is_disconnected;
	bool has_failed; /* for a NAK */
	bool is_over;	 /* the next packet with its key is a successor's */

	uint8_t service; /* enum service; SERVICE_CNP until another packet tells */
	uint16_t udp_port;
	uint16_t vlan_id;
	uint32_t mtu; /* 0 while unknown */
	uint64_t mac; /* the sender's own, or 0 if that is not known */
	bool has_cm;
	bool has_cm_psn;
	uint32_t cm_psn;
	bool has_good_icrc;
	bool wants_plot;

	struct tally frames;
	struct tally ce_marks;
	struct tally cnps;
	struct requests requests;
	struct responses responses;
	struct pace pace;
};

struct flows {
	void *tree;
	struct flow *latest;
	uint32_t count;
	uint32_t connections;
	bool wants_plot;
	const struct copies *copies;
	uint64_t history_slots;
	struct flow *next_to_forget;
	STAILQ_HEAD(, flow) all;
	TAILQ_HEAD(, flow) unpaired; /* RC requesters with no peer, the latest to send first */
};

void flows_init(struct flows *flows, const struct copies *copies, bool wants_plot);
void flows_free(struct flows *flows);

struct flow *flows_find(struct flows *flows, const struct flow_key *key);

/* Takes the key over from any earlier flow. NULL past FLOWS_MAX or without memory. */
struct flow *flows_start(struct flows *flows, const struct flow_key *key);

void flows_pair(struct flows *flows, struct flow *a, struct flow *b);

/* Ends a flow and its peer, whose QP is a new one too even if it has the old number. */
void flows_end(struct flow *flow);

/*
 * The requester without a peer that a response with this PSN answers, or NULL. If `may_guess`,
 * also the only one whose requests are near it.
 */
struct flow *flows_find_requester(const struct flows *flows, const struct flow *responder,
				  uint32_t psn, bool may_guess);

/* The flow of a frame that has headers, paired if this frame allows it. NULL as flows_start(). */
struct flow *flows_assign(struct flows *flows, const struct trace_frame *frame);

/* Gives each flow its `connection`, in the order in which they appeared. */
void flows_number(struct flows *flows);

static inline struct flow_key flow_key_of(const struct packet *packet)
{
	return (struct flow_key){packet->src, packet->dst, packet->headers.dest_qpn,
				 packet->traits & HAS_DETH ? packet->headers.src_qpn : NO_QPN};
}

/* A hash of what a resend has in common with its request, or 0 where that is not sure. */
static inline uint32_t fingerprint(const struct trace_frame *frame)
{
	const struct headers *headers = &frame->packet.headers;
	const uint64_t word =
		(uint64_t)headers->rkey << 32 | frame->packet.payload_len << 8 | headers->opcode;

	return frame->icrc == TRACE_ICRC_GOOD ? hash_add(hash_add(0, word), headers->va) >> 32 : 0;
}

static inline bool has_msn(const struct packet *packet)
{
	return (packet->traits & HAS_AETH) && !nak_in(packet) && !is_sack(&packet->headers);
}

/* The position with this PSN that is nearest to the requester's latest. */
static inline int64_t flow_position(const struct flow *flow, uint32_t psn)
{
	const int64_t next = flow->requests.next;
	const uint32_t ahead = psn_distance((uint32_t)next, psn);

	return next + ahead - (ahead < PSN_WINDOW ? 0 : 2 * (int64_t)PSN_WINDOW);
}

static inline uint32_t position_psn(int64_t position)
{
	return (uint32_t)position & PSN_MASK;
}

static inline uint32_t flow_mtu(const struct flow *flow)
{
	return flow->mtu || !flow->peer ? flow->mtu : flow->peer->mtu;
}

/* How many PSNs after `next` an open Read may yet turn out to have taken. */
static inline uint32_t flow_slack(const struct flow *flow)
{
	return flow->requests.open_read_len ? (flow->requests.open_read_len - 1) / ROCE_MTU_MIN : 0;
}
