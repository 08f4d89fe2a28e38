/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/connection/sequence.h"

#include <sys/param.h>

#include "trace/connection/recovery.h"
#include "wire/aeth.h"

/* Keeps positions above zero, however far a sender goes back. */
#define FIRST_LAP (1LL << 40)
/* How many packets may be missing after the CM exchange, before its PSN is not believed. */
#define CM_PSN_DISTANCE 1024
#define ATOMIC_LEN 8

static void mark(struct flow *flow, enum mark kind, int64_t position,
		 const struct trace_frame *frame)
{
	if (flow->wants_plot)
		series_add(&flow->requests.marks[kind],
			   (struct point){frame->time_ns, position, frame->number});
}

static void note_srq(struct requests *requests, uint32_t srqn)
{
	for (uint32_t i = 0; i < requests->srqn_count; i++) {
		if (requests->srqns[i] == srqn)
			return;
	}
	if (requests->srqn_count < FLOW_SRQNS_MAX)
		requests->srqns[requests->srqn_count++] = srqn;
}

static void count_new(struct requests *requests, const struct packet *packet)
{
	enum verb verb = VERB_ATOMIC;

	if (packet->traits & IS_SEND)
		verb = VERB_SEND;
	else if (packet->traits & IS_WRITE)
		verb = VERB_WRITE;
	else if (packet->traits & IS_READ)
		verb = VERB_READ;
	else if (packet->traits & IS_FLUSH)
		verb = VERB_FLUSH;
	if (packet->traits & HAS_XRCETH)
		note_srq(requests, packet->headers.srqn);
	requests->messages[verb] += !!(packet->traits & IS_LAST);
	requests->bytes[verb] += verb == VERB_ATOMIC ? ATOMIC_LEN : packet->payload_len;
}

static void start(struct flow *flow, const struct trace_frame *frame)
{
	struct requests *requests = &flow->requests;
	uint32_t psn = frame->packet.headers.psn;

	if (flow->has_cm_psn && psn_distance(flow->cm_psn, psn) < CM_PSN_DISTANCE)
		psn = flow->cm_psn;
	requests->start = requests->next = requests->acked = FIRST_LAP + psn;
	requests->first_ns = frame->time_ns;
	requests->first_fingerprint = psn == frame->packet.headers.psn ? fingerprint(frame) : 0;
}

/* How many PSNs a Read takes beyond its first, as far as is known. */
static uint32_t read_extent(const struct flow *flow, uint32_t len)
{
	return len && flow_mtu(flow) ? (len - 1) / flow_mtu(flow) : 0;
}

static uint32_t read_len(const struct packet *packet)
{
	return packet->traits & IS_READ ? packet->headers.length : 0;
}

static void settle_open_read(struct flow *flow)
{
	struct requests *requests = &flow->requests;

	if (flow_mtu(flow)) {
		requests->next += read_extent(flow, requests->open_read_len);
		requests->open_read_len = 0;
	}
}

static void note_holes(struct requests *requests, int64_t end, uint64_t frame)
{
	if (!requests->holes.count)
		requests->first_hole = requests->next;
	tally_add(&requests->holes, (uint64_t)(end - requests->next), frame);
	for (int64_t at = MAX(requests->next, end - HISTORY_MIN); at < end; at++) {
		struct psn_record *hole = history_claim(&requests->history, at);

		if (hole && hole->is_inside_read)
			requests->holes.count--;
		else if (hole)
			hole->is_hole = true;
	}
}

static void advance(struct flow *flow, int64_t position, const struct trace_frame *frame)
{
	struct requests *requests = &flow->requests;
	const struct packet *packet = &frame->packet;

	requests->next = MIN(position, requests->next + flow_slack(flow));
	if (position > requests->next)
		note_holes(requests, position, frame->number);
	requests->next = position + 1;
	requests->open_read_len = read_len(packet);
	count_new(requests, packet);
	mark(flow, MARK_SENT, position, frame);
}

static void revisit(struct flow *flow, int64_t position, const struct trace_frame *frame,
		    struct findings *findings)
{
	struct requests *requests = &flow->requests;
	struct psn_record *seen = history_find(&requests->history, position);
	const bool fills_hole = seen && seen->is_hole;
	const int64_t in_sequence =
		requests->previous + read_extent(flow, requests->previous_read_len) + 1;
	const bool is_try = position < in_sequence || recovery_awaits(flow, position);
	bool is_late;

	if (is_try)
		recovery_on_go_back(flow, position, frame, findings);
	requests->recovery.resent += is_try || position == in_sequence;
	is_late = fills_hole && requests->recovery.cause == CAUSE_HOLE &&
		  !requests->recovery.duplicates;
	if (fills_hole) {
		requests->holes.count--;
		count_new(requests, &frame->packet);
	} else {
		requests->recovery.duplicates++;
	}
	if (seen) {
		seen->was_hole |= fills_hole;
		seen->is_hole = false;
		seen->was_late = is_late;
		seen->was_resent = true;
	} else if (requests->holes.count && position >= requests->first_hole) {
		requests->outran_history = true;
	}
	requests->retransmissions += !is_late;
	mark(flow, is_late ? MARK_SENT : MARK_RESENT, position, frame);
}

/* It was sent before the packets that the capture has just shown, so it is no going back. */
static void add_late_request(struct flow *flow, int64_t position, const struct trace_frame *frame)
{
	struct requests *requests = &flow->requests;
	struct psn_record *seen = history_find(&requests->history, position);

	if (position < requests->start)
		count_new(requests, &frame->packet);
	if (!seen)
		return;
	if (seen->is_hole) {
		requests->holes.count--;
		count_new(requests, &frame->packet);
		seen->frame = frame->number;
		seen->time_ns = frame->time_ns;
	} else if (!seen->was_hole || seen->was_late) {
		requests->retransmissions++;
	}
	seen->is_hole = seen->was_hole = false;
	recovery_on_late(flow, position, frame);
	mark(flow, MARK_SENT, position, frame);
}

static void add_request(struct flow *flow, const struct trace_frame *frame,
			struct findings *findings)
{
	struct requests *requests = &flow->requests;
	struct psn_record *seen;
	int64_t position;

	if (!requests->packets++)
		start(flow, frame);
	requests->last_ns = MAX(requests->last_ns, frame->time_ns);
	settle_open_read(flow);
	position = flow_position(flow, frame->packet.headers.psn);

	/* A UD QP numbers its packets across all destinations, and a sample leaves most out. */
	if (flow->service == SERVICE_UD || is_sampled(frame)) {
		requests->next = requests->previous = position;
		advance(flow, position, frame);
		return;
	}
	if (frame->sighting == SIGHTING_LATE && position < requests->next) {
		add_late_request(flow, position, frame);
		return;
	}
	if (position >= requests->next)
		advance(flow, position, frame);
	else
		revisit(flow, position, frame, findings);
	requests->previous = position;
	requests->previous_read_len = read_len(&frame->packet);

	seen = history_claim(&requests->history, position);
	if (seen) {
		seen->frame = frame->number;
		seen->time_ns = frame->time_ns;
		seen->fingerprint = fingerprint(frame);
	}
}

/* The answer to a packet that was sent twice could be to either, so it gives no sample. */
static void sample_delay(struct requests *requests, int64_t position, uint64_t now)
{
	const struct psn_record *seen = history_find(&requests->history, position);

	if (seen && seen->frame && !seen->was_resent && now >= seen->time_ns)
		delays_add(&requests->ack_delay, (int64_t)MIN(now - seen->time_ns, INT64_MAX));
}

static void acknowledge(struct flow *requester, const struct trace_frame *frame)
{
	struct requests *requests = &requester->requests;
	const int64_t position = flow_position(requester, frame->packet.headers.psn);
	struct psn_record *seen = NULL;

	if (position >= requests->acked) {
		history_widen(&requests->history, requests->next - requests->acked);
		sample_delay(requests, position, frame->time_ns);
		requests->acked = position + 1;
		requests->ack_frame = frame->number;
	}
	if (frame->packet.traits & AWAITS_RESPONSE)
		seen = history_claim(&requests->history, position);
	if (seen) {
		seen->response_frame = frame->number;
		seen->is_inside_read = !(frame->packet.traits & IS_FIRST);
		if (seen->is_hole && seen->is_inside_read) {
			seen->is_hole = false;
			requests->holes.count--;
		}
	}
	if (frame->sighting == SIGHTING_LATE)
		recovery_on_late(requester, position, frame);
	else
		recovery_on_response(requester, position, frame);
	mark(requester, MARK_ANSWERED, position, frame);
}

static void add_nak(struct flow *flow, struct flow *requester, const struct trace_frame *frame,
		    struct findings *findings)
{
	const struct headers *headers = &frame->packet.headers;
	const uint8_t code = aeth_code(headers->syndrome);
	enum nak nak = aeth_kind(headers->syndrome) == AETH_NAK ? MIN(code, NAK_OTHER) : NAK_OTHER;

	if (aeth_kind(headers->syndrome) == AETH_RNR) {
		nak = NAK_RNR;
		flow->responses.rnr_wait_ns += aeth_rnr_delay_ns(code);
	}
	flow->responses.naks[nak]++;

	if (requester) {
		const int64_t position = flow_position(requester, headers->psn);

		/* A NAK acknowledges what precedes its PSN. */
		recovery_on_response(requester, position - 1, frame);
		mark(requester, MARK_NAK, position, frame);
		if (nak == NAK_SEQUENCE || nak == NAK_RNR) {
			if (frame->sighting != SIGHTING_LATE)
				recovery_on_nak(requester, position, frame, findings);
			return;
		}
		requester->has_failed = flow->has_failed = true;
	}
	recovery_explain_nak(flow, nak, frame, findings);
}

static void note_read_holes(struct flow *flow, struct flow *requester,
			    const struct trace_frame *frame)
{
	const uint32_t psn = frame->packet.headers.psn;
	const uint32_t count = psn_distance(flow->responses.next_read_psn, psn);

	if (!count || !flow->responses.is_mid_read || (frame->packet.traits & IS_FIRST))
		return;
	tally_add(&flow->responses.holes, count, frame->number);
	for (uint32_t back = MIN(count, HISTORY_MIN); requester && back; back--)
		history_claim(&requester->requests.history, flow_position(requester, psn) - back);
}

static void add_read_response(struct flow *flow, struct flow *requester,
			      const struct trace_frame *frame)
{
	struct responses *responses = &flow->responses;
	const struct packet *packet = &frame->packet;
	const uint32_t psn = packet->headers.psn;
	const struct psn_record *seen = requester ? history_find(&requester->requests.history,
								 flow_position(requester, psn))
						  : NULL;

	if (is_sampled(frame)) {
		responses->read_packets++;
	} else if (!responses->read_packets++ || !psn_before(psn, responses->next_read_psn)) {
		note_read_holes(flow, requester, frame);
		responses->next_read_psn = psn_add(psn, 1);
		responses->is_mid_read = !(packet->traits & IS_LAST);
	} else if (seen && !seen->response_frame) {
		responses->holes.count -= responses->holes.count > 0;
	} else {
		responses->repeated++;
		return;
	}
	responses->read_bytes += packet->payload_len;
}

static void add_response(struct flow *flow, const struct trace_frame *frame,
			 struct findings *findings)
{
	const struct packet *packet = &frame->packet;
	struct flow *requester = flow->peer && flow->peer->requests.packets && !is_sampled(frame)
					 ? flow->peer
					 : NULL;

	if (has_msn(packet) &&
	    (!flow->responses.packets || psn_before(flow->responses.msn, packet->headers.msn)))
		flow->responses.msn = packet->headers.msn;
	if (!flow->responses.packets++)
		flow->responses.first_ns = frame->time_ns;
	flow->responses.last_ns = frame->time_ns;

	if (nak_in(packet)) {
		add_nak(flow, requester, frame, findings);
		return;
	}
	if (packet->traits & IS_READ)
		add_read_response(flow, requester, frame);
	else
		flow->responses.acks++;
	if (requester)
		acknowledge(requester, frame);
}

/* Where no ICRC is right the capture is at fault, and the headers are probably sound. */
static bool is_believable(struct flow *flow, const struct trace_frame *frame)
{
	flow->has_good_icrc |= frame->icrc == TRACE_ICRC_GOOD;
	return frame->icrc != TRACE_ICRC_BAD || !flow->has_good_icrc ||
	       (!(frame->packet.traits & IS_RESPONSE) &&
		frame->packet.headers.psn == position_psn(flow->requests.next));
}

void sequence_add(struct flow *flow, const struct trace_frame *frame, struct findings *findings)
{
	const struct packet *packet = &frame->packet;

	tally_add(&flow->frames, 1, frame->number);
	if (!is_believable(flow, frame))
		return;
	/* What is cut may be a train, which only an impossible length gives away. */
	if (!(packet->traits & IS_LAST) && packet->payload_len >= ROCE_MTU_MIN &&
	    (frame->kind != TRACE_CUT ||
	     (powerof2(packet->payload_len) && packet->payload_len <= ROCE_MTU_MAX)))
		flow->mtu = packet->payload_len;
	recovery_on_frame(flow, frame);

	if (packet->headers.opcode == OPCODE_CNP)
		tally_add(&flow->cnps, 1, frame->number);
	else if (packet->traits & IS_RESPONSE)
		add_response(flow, frame, findings);
	else
		add_request(flow, frame, findings);
}

static void tell_holes(struct flow *flow, const struct tally *holes, const char *noun, bool arrived,
		       struct findings *findings)
{
	if (!holes->count)
		return;
	findings_add(
		findings, arrived ? FINDING_not_captured : FINDING_gap, &flow->scope,
		holes->first_frame,
		"the capture lacks %s from %s, first just before frame %" PRIu64 ". %s",
		phrase_count(holes->count, noun).text, phrase_host(&flow->key.src).text,
		holes->first_frame,
		arrived ? "The hosts went on without a resend, so the capture missed them, not "
			  "the network"
			: "Nothing in it says whether the network lost them or the capture "
			  "missed them");
}

static void tell_congestion(struct flow *flow, struct findings *findings)
{
	const struct phrase src = phrase_host(&flow->key.src), dst = phrase_host(&flow->key.dst);

	if (flow->ce_marks.count)
		findings_add(findings, FINDING_congestion, &flow->scope, flow->ce_marks.first_frame,
			     "the path from %s to %s was congested: a switch set the CE mark in %s",
			     src.text, dst.text, phrase_frames(&flow->ce_marks).text);
	if (flow->cnps.count)
		findings_add(findings, FINDING_congestion, &flow->scope, flow->cnps.first_frame,
			     "%s asked %s to slow down: CNP in %s", src.text, dst.text,
			     phrase_frames(&flow->cnps).text);
}

void sequence_finish(struct flow *flow, struct findings *findings)
{
	const struct requests *requests = &flow->requests;
	const struct flow *peer = flow->peer;

	if (service_is_reliable(flow->service) && flow->frames.count &&
	    !(peer && peer->frames.count) && requests->recovery.cause != CAUSE_SILENCE)
		findings_add(findings, FINDING_one_direction, &flow->scope,
			     flow->frames.first_frame,
			     "only what %s sent to %s is in the capture, from frame %" PRIu64
			     " on: no packet the other way belongs to it",
			     phrase_host(&flow->key.src).text, phrase_host(&flow->key.dst).text,
			     flow->frames.first_frame);
	recovery_close(flow, findings);
	tell_holes(flow, &requests->holes, "packet",
		   requests->acked > requests->first_hole && !requests->outran_history, findings);
	tell_holes(flow, &flow->responses.holes, "Read response", false, findings);
	tell_congestion(flow, findings);
}
