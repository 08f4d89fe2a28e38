/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/connection/reuse.h"

#include <sys/param.h>

/* No sender goes back this far, and no capture drops this many. */
#define FAR_DISTANCE (1 << 20)
#define NEAR_DISTANCE 1024

/* It takes this long to reset a QP and connect it again, and this long to restart a program. */
#define RECONNECT_NS 1000000
#define RESTART_NS 100000000
/* Just above the usual ACK timeouts, which end at 20, and above the longest in use, 22. */
#define USUAL_TIMEOUT_NS 5000000000
#define LONGEST_TIMEOUT_NS 20000000000

enum verdict {
	SAME,
	NEW,
	DOUBTFUL, /* the answer may tell */
	UNTOLD,	  /* it has not */
};

static uint64_t idle_ns(const struct flow *flow, const struct trace_frame *frame)
{
	return elapsed_ns(flow->requests.last_ns, frame->time_ns);
}

static bool is_settled(const struct flow *flow)
{
	return flow->service == SERVICE_UC || flow->requests.acked >= flow->requests.next;
}

static bool is_another_packet(const struct flow *flow, int64_t position,
			      const struct trace_frame *frame)
{
	const struct psn_record *seen = history_find(&flow->requests.history, position);
	const uint32_t before = position == flow->requests.start ? flow->requests.first_fingerprint
				: seen				 ? seen->fingerprint
								 : 0;

	return before && fingerprint(frame) && before != fingerprint(frame);
}

static enum verdict judge_go_back(const struct flow *flow, int64_t position,
				  const struct trace_frame *frame)
{
	const struct psn_record *seen = history_find(&flow->requests.history, position);

	if (is_another_packet(flow, position, frame))
		return NEW;
	if (idle_ns(flow, frame) < RECONNECT_NS)
		return SAME;
	if (flow->has_failed || idle_ns(flow, frame) > LONGEST_TIMEOUT_NS)
		return NEW;
	/* UC never sends a packet again. */
	if (flow->service == SERVICE_UC)
		return seen && seen->is_hole ? SAME : NEW;
	return position < flow->requests.acked ? DOUBTFUL : SAME;
}

static enum verdict judge_request(const struct flow *flow, const struct trace_frame *frame)
{
	const struct requests *requests = &flow->requests;
	const int64_t position = flow_position(flow, frame->packet.headers.psn);
	const int64_t end = requests->next + flow_slack(flow);

	if (!requests->packets || (position > requests->previous && position <= end))
		return SAME;
	if (position > end + FAR_DISTANCE || position < requests->previous - FAR_DISTANCE)
		return NEW;
	/* Where the CM made one connection, it would have made the next. */
	if (!(frame->packet.traits & IS_FIRST) || (flow->has_cm && !flow->is_disconnected))
		return SAME;
	if (position <= requests->previous)
		return judge_go_back(flow, position, frame);
	if (idle_ns(flow, frame) < RECONNECT_NS)
		return SAME;
	return flow->has_failed || flow->is_disconnected ? NEW : DOUBTFUL;
}

/* The requester's QP number alone may be the old one. Then its requests have a flow of their own.
 */
static enum verdict judge_response(const struct flows *flows, const struct flow *flow,
				   const struct trace_frame *frame)
{
	const struct flow *old = flow->peer, *other;
	int64_t position;

	if (!old || TAILQ_EMPTY(&flows->unpaired) || idle_ns(old, frame) < RECONNECT_NS ||
	    (flow->has_cm && !flow->is_disconnected) || !old->requests.packets)
		return SAME;
	position = flow_position(old, frame->packet.headers.psn);
	if (position >= old->requests.acked && position < old->requests.next + flow_slack(old))
		return SAME;
	other = flows_find_requester(flows, flow, frame->packet.headers.psn, false);
	return other && other->requests.first_ns > old->requests.last_ns ? NEW : SAME;
}

static struct flow *flow_of(struct flows *flows, const struct trace_frame *frame)
{
	const struct flow_key key = flow_key_of(&frame->packet);

	return flows_find(flows, &key);
}

static bool is_evidence(const struct trace_frame *frame)
{
	const struct packet *packet = &frame->packet;

	return frame->has_headers && frame->sighting == SIGHTING_FIRST && !is_sampled(frame) &&
	       !(packet->traits & HAS_DETH) && packet->headers.opcode != OPCODE_CNP;
}

static enum verdict judge(struct flows *flows, const struct trace_frame *frame)
{
	const struct flow *flow = is_evidence(frame) ? flow_of(flows, frame) : NULL;

	if (!flow || flow->is_over || (frame->icrc == TRACE_ICRC_BAD && flow->has_good_icrc))
		return SAME;
	return frame->packet.traits & IS_RESPONSE ? judge_response(flows, flow, frame)
						  : judge_request(flow, frame);
}

/*
 * An ACK counts all the messages of its connection, even if it answers a resend. So its MSN never
 * goes back, which can't be said of a Read's or an atomic's response that is given again. Nor can
 * a new connection have more messages than PSNs.
 */
static enum verdict judge_by_answer(struct reuse *reuse, struct flows *flows,
				    const struct flow *flow, const struct packet *request,
				    const struct trace_frame *frame)
{
	const struct packet *packet = &frame->packet;
	const struct flow *responder;

	if (!is_evidence(frame) ||
	    psn_distance(request->headers.psn, packet->headers.psn) > HISTORY_MAX)
		return DOUBTFUL;
	if (!(packet->traits & IS_RESPONSE)) {
		reuse->is_explained |= !reuse->has_strange_answer &&
				       packet->headers.dest_qpn != request->headers.dest_qpn &&
				       ip_equal(&packet->src, &request->src) &&
				       ip_equal(&packet->dst, &request->dst);
		return DOUBTFUL;
	}
	if (!ip_equal(&packet->src, &request->dst) || !ip_equal(&packet->dst, &request->src))
		return DOUBTFUL;
	responder = flow_of(flows, frame);
	if (responder != flow->peer) {
		reuse->has_strange_answer |=
			!responder && is_settled(flow) &&
			!flows_find_requester(flows, flow->peer, packet->headers.psn, false);
		return DOUBTFUL;
	}
	reuse->is_explained = true;
	if (!has_msn(packet) || (packet->traits & AWAITS_RESPONSE))
		return DOUBTFUL;
	if (packet->headers.msn > psn_distance(request->headers.psn, packet->headers.psn) + 1)
		return SAME;
	return psn_before(packet->headers.msn, responder->responses.msn) ? NEW : UNTOLD;
}

/* For a doubtful request whose answer did not tell. */
static bool is_new_anyway(const struct flow *flow, const struct trace_frame *frame)
{
	const struct requests *requests = &flow->requests;
	const int64_t position = flow_position(flow, frame->packet.headers.psn);

	if (!is_settled(flow))
		return false;
	if (position > requests->next + NEAR_DISTANCE || position < requests->next - HISTORY_MAX ||
	    position < requests->start - NEAR_DISTANCE)
		return idle_ns(flow, frame) > RESTART_NS;
	return position <= requests->start && idle_ns(flow, frame) > USUAL_TIMEOUT_NS;
}

static struct waiting_frame *waiting(struct reuse *reuse, unsigned int index)
{
	return &reuse->waiting[(reuse->first + index) % REUSE_WAITING_MAX];
}

static enum verdict await_answer(struct reuse *reuse, struct flows *flows, bool is_at_end)
{
	const struct trace_frame *request = &waiting(reuse, 0)->frame;
	const struct flow *flow = flow_of(flows, request);
	enum verdict verdict = flow->peer ? DOUBTFUL : UNTOLD;

	while (verdict == DOUBTFUL && reuse->scanned + 1 < reuse->count)
		verdict = judge_by_answer(reuse, flows, flow, &request->packet,
					  &waiting(reuse, ++reuse->scanned)->frame);
	if (verdict == DOUBTFUL && !is_at_end && reuse->count < REUSE_WAITING_MAX)
		return DOUBTFUL;
	if (verdict == NEW || verdict == SAME)
		return verdict;
	return (reuse->has_strange_answer && !reuse->is_explained) || is_new_anyway(flow, request)
		       ? NEW
		       : SAME;
}

static const uint8_t *keep(uint8_t *to, const uint8_t *from, size_t len)
{
	return from ? memcpy(to, from, len) : NULL;
}

bool reuse_admit(struct reuse *reuse, struct flows *flows, const struct trace_frame *frame)
{
	const enum verdict verdict = reuse->count ? DOUBTFUL : judge(flows, frame);
	struct waiting_frame *slot;
	struct envelope *envelope;

	if (verdict == NEW)
		flows_end(flow_of(flows, frame));
	if (verdict != DOUBTFUL)
		return true;

	slot = waiting(reuse, reuse->count++);
	slot->frame = *frame;
	envelope = &slot->frame.envelope;
	envelope->src_mac = keep(slot->macs[0], envelope->src_mac, MAC_LEN);
	envelope->dst_mac = keep(slot->macs[1], envelope->dst_mac, MAC_LEN);
	span_limit(&envelope->rest, CM_MAD_LEN);
	if (!frame->has_headers)
		envelope->rest.at = keep(slot->bytes, envelope->rest.at, envelope->rest.len);
	else if (frame->packet.headers.dest_qpn == GSI_QPN)
		slot->frame.packet.payload = keep(slot->bytes, frame->packet.payload,
						  MIN(frame->packet.payload_len, CM_MAD_LEN));
	return false;
}

const struct trace_frame *reuse_release(struct reuse *reuse, struct flows *flows, bool is_at_end)
{
	const struct trace_frame *frame = &waiting(reuse, 0)->frame;
	enum verdict verdict;

	if (!reuse->count)
		return NULL;
	verdict = judge(flows, frame);
	if (verdict == DOUBTFUL)
		verdict = await_answer(reuse, flows, is_at_end);
	if (verdict == DOUBTFUL)
		return NULL;
	if (verdict == NEW)
		flows_end(flow_of(flows, frame));
	reuse->first = --reuse->count ? reuse->first + 1 : 0;
	reuse->scanned = 0;
	reuse->has_strange_answer = reuse->is_explained = false;
	return frame;
}
