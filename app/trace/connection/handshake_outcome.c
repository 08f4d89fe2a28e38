/* SPDX-License-Identifier: BSD-3-Clause */
/* What became of each CM exchange, in words. */
#include "trace/connection/handshake.h"

/* The message that each one waits for. A REJ answers them too. */
static const enum cm_kind answers[][2] = {
	{CM_REQ, CM_REP}, {CM_REP, CM_RTU}, {CM_DREQ, CM_DREP}, {CM_SIDR_REQ, CM_SIDR_REP}};

static const struct sending *sent(const struct handshake *handshake, enum side side,
				  enum cm_kind kind)
{
	return &handshake->sent[side][kind - CM_REQ];
}

/* The server did not listen at first, but did when the client asked again. */
static bool was_too_early(const struct handshake *handshake)
{
	return handshake->refusal.no_listener && handshake_has(handshake, CM_REP);
}

const char *handshake_outcome(const struct handshake *handshake)
{
	if (handshake->refusal.frame && !was_too_early(handshake))
		return "rejected";
	if (handshake_has(handshake, CM_DREQ) || handshake_has(handshake, CM_DREP))
		return "disconnected";
	if (handshake_has(handshake, CM_RTU))
		return "established";
	if (handshake_has(handshake, CM_SIDR_REP))
		return "resolved";
	return handshake_has(handshake, CM_REP) ? "accepted" : "unanswered";
}

static const char *reason_text(const struct refusal *refusal)
{
	static const char *const sidr[] = {
		[CM_SIDR_UNSUPPORTED] = "nothing listens there",
		[CM_SIDR_REJECTED] = "the program refused it",
	};
	static const char *const rej[] = {
		[1] = "no QP is available",
		[3] = "it is out of resources",
		[CM_REJ_TIMEOUT] = "it gave up waiting",
		[5] = "the request is not supported",
		[CM_REJ_INVALID_COMM_ID] = "it does not know this connection",
		[CM_REJ_INVALID_SERVICE_ID] = "nothing listens there",
		[CM_REJ_INVALID_TRANSPORT] = "the QP type is not supported",
		[CM_REJ_STALE] = "it still has an older connection to that QP",
		[CM_REJ_INVALID_GID] = "the address is not one of its own",
		[CM_REJ_INVALID_MTU] = "the path MTU is not acceptable",
		[CM_REJ_CONSUMER] = "the program refused it",
	};
	const bool is_rej = refusal->kind == CM_REJ;
	const size_t count = (is_rej ? sizeof(rej) : sizeof(sidr)) / sizeof(rej[0]);
	const char *text = refusal->status < count ? (is_rej ? rej : sidr)[refusal->status] : NULL;

	return text ? text : "for a rare reason";
}

static void tell_refusal(const struct handshake *handshake, struct findings *findings)
{
	const struct refusal *refusal = &handshake->refusal;
	const struct phrase client = phrase_host(&handshake->key.hosts[SIDE_CLIENT]);
	const struct phrase server = phrase_host(&handshake->key.hosts[SIDE_SERVER]);
	const struct phrase port = phrase(" to port %d", handshake->port);
	const char *to_port = handshake->port >= 0 ? port.text : "";
	const struct phrase action = refusal->sender == SIDE_SERVER
					     ? phrase("%s rejected the request from %s%s",
						      server.text, client.text, to_port)
					     : phrase("%s withdrew its request%s on %s",
						      client.text, to_port, server.text);

	if (was_too_early(handshake))
		findings_add(findings, FINDING_cm_too_early, handshake_scope(handshake),
			     refusal->frame,
			     "%s in frame %" PRIu64
			     " because nothing listened yet, and accepted it in frame %" PRIu64,
			     action.text, refusal->frame,
			     sent(handshake, SIDE_SERVER, CM_REP)->frames.first_frame);
	else
		findings_add(
			findings, FINDING_cm_rejected, handshake_scope(handshake), refusal->frame,
			"%s in frame %" PRIu64 ": %s (%s %" PRIu32 ")%s", action.text,
			refusal->frame, reason_text(refusal),
			refusal->kind == CM_REJ ? "REJ reason" : "SIDR status", refusal->status,
			refusal->quote[0] ? phrase(", saying \"%s\"", refusal->quote).text : "");
}

static const struct sending *answer_to(const struct handshake *handshake, enum side side,
				       enum cm_kind *kind)
{
	if (!sent(handshake, !side, *kind)->frames.count && *kind != CM_DREP)
		*kind = CM_REJ;
	return sent(handshake, !side, *kind);
}

static void locate(struct finding *finding, const struct handshake *handshake, enum side sender,
		   const struct sending *sending, const struct copies *copies)
{
	const uint8_t seen = copies_sightings(copies, sending->frames.first_frame, 0);

	if (seen)
		finding_locate(finding, seen, copies_sightings(copies, sending->second_frame, 0),
			       &handshake->key.hosts[sender], &handshake->key.hosts[!sender]);
}

/* Only a repeat shows that a host missed something. */
static void tell_repeats(const struct handshake *handshake, enum side side, enum cm_kind kind,
			 enum cm_kind answer_kind, const struct copies *copies,
			 struct findings *findings)
{
	const struct sending *message = sent(handshake, side, kind);
	const struct sending *answer = answer_to(handshake, side, &answer_kind);
	const uint64_t first = message->frames.first_frame, answered = answer->frames.first_frame;
	const char *name = cm_kind_name(kind);
	const bool went_on = kind != CM_DREQ && (handshake_has(handshake, CM_RTU) ||
						 handshake_has(handshake, CM_DREQ));
	const struct phrase repeat =
		phrase("%s sent its %s again in frame %" PRIu64 ", %s later",
		       phrase_host(&handshake->key.hosts[side]).text, name, message->second_frame,
		       phrase_duration(elapsed_ns(message->first_ns, message->second_ns)).text);
	struct finding *finding;

	if (answered && answered < message->second_frame) {
		finding = findings_add(findings, FINDING_cm_lost, handshake_scope(handshake),
				       answered, "frame %" PRIu64 " (a CM %s) was lost or late: %s",
				       answered, cm_kind_name(answer_kind), repeat.text);
		locate(finding, handshake, !side, answer, copies);
	} else if (answered || went_on) {
		finding = findings_add(findings, FINDING_cm_lost, handshake_scope(handshake), first,
				       "frame %" PRIu64
				       " (a CM %s) was lost, or its answer was lost or late: %s",
				       first, name, repeat.text);
		locate(finding, handshake, side, message, copies);
	} else {
		findings_add(findings, FINDING_cm_unanswered, handshake_scope(handshake), first,
			     "frame %" PRIu64
			     " (a CM %s) has no answer from %s in the capture: %s, "
			     "%" PRIu64 " times in all",
			     first, name, phrase_host(&handshake->key.hosts[!side]).text,
			     repeat.text, message->frames.count);
	}
}

/* A client may ask again for a listener, and a REQ that comes again draws the REP again. */
static bool repeats_without_loss(const struct handshake *handshake, enum cm_kind kind)
{
	if (kind == CM_REQ)
		return handshake->found_no_listener;
	return kind == CM_REP && sent(handshake, SIDE_CLIENT, CM_REQ)->second_frame >
					 sent(handshake, SIDE_SERVER, CM_REP)->frames.first_frame;
}

void handshakes_finish(const struct handshakes *handshakes, const struct copies *copies,
		       struct findings *findings)
{
	const struct handshake *handshake;

	STAILQ_FOREACH(handshake, &handshakes->all, link) {
		if (handshake->refusal.frame)
			tell_refusal(handshake, findings);
		for (size_t i = 0; i < sizeof(answers) / sizeof(answers[0]); i++) {
			const enum cm_kind kind = answers[i][0];

			for (enum side side = 0; side < SIDE_COUNT; side++) {
				if (sent(handshake, side, kind)->second_frame &&
				    !repeats_without_loss(handshake, kind))
					tell_repeats(handshake, side, kind, answers[i][1], copies,
						     findings);
			}
		}
	}
}
