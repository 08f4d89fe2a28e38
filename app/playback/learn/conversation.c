/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/learn/conversation.h"

#include <errno.h>

#include "playback/learn/losses.h"
#include "transport/modify_qp.h"

const struct record *conversation_cm(const struct conversation *conversation, uint8_t from,
				     enum cm_kind kind)
{
	RECORDS_FOREACH(record, &conversation->script) {
		if (record->cm && record->from == from && record->cm->kind == kind)
			return record;
	}
	return NULL;
}

/* Every packet but a message's last is full. Without such a packet, the largest MTU serves. */
static uint32_t find_mtu(const struct conversation *conversation)
{
	const struct cm_message *request = conversation->request;

	if (conversation->reply)
		return mtu_bytes(request->mtu);
	RECORDS_FOREACH(record, &conversation->script) {
		if ((record->packet.traits & (HAS_PAYLOAD | IS_LAST)) == HAS_PAYLOAD &&
		    !record_is_cnp(record))
			return record->packet.payload_len;
	}
	return ROCE_MTU_MAX;
}

/* A capture that keeps order only within a direction may show data before the REP. */
static void hold_data_until_reply(const struct conversation *conversation)
{
	const struct record *reply = conversation->reply;

	RECORDS_FOREACH(record, &conversation->script) {
		if (record->cm && record->cm->kind == CM_REP && !record->lost) {
			reply = record;
			break;
		}
	}
	RECORDS_FOREACH(record, &conversation->script) {
		if (reply && !record->cm && record->turn <= reply->turn)
			record->turn = reply->turn + 1;
	}
}

static int learn_stream(struct conversation *conversation, uint8_t from)
{
	const struct record *reply = conversation->reply;
	struct stream_terms terms = {
		.from = from,
		.mtu = conversation->mtu,
		.reliable = conversation->type == IBV_QPT_RC,
		.psn_agreed = reply,
	};

	/* Each end names the PSN that it expects to receive. */
	if (reply)
		terms.first_psn = from == 0 ? reply->cm->psn : conversation->request->psn;
	return stream_learn(&conversation->streams[from], &conversation->script, &terms);
}

static bool is_two_way(const struct conversation *conversation)
{
	const struct stream *streams = conversation->streams;
	bool only_repeats = conversation->script.count > 1;

	if (!conversation->request)
		return conversation->type != IBV_QPT_RC || streams[0].responses ||
		       streams[1].responses || streams[0].unacknowledged;
	RECORDS_FOREACH(record, &conversation->script) {
		if (record->from == 1)
			return true;
		only_repeats &= record->cm->kind == conversation->request->kind ||
				record->cm->kind == CM_REJ;
	}
	return only_repeats;
}

static const char *find_obstacle(const struct conversation *conversation)
{
	if (!is_two_way(conversation))
		return "the capture holds one direction only, or no answer to any of its requests";
	if (!conversation->request && !conversation->streams[0].message_count &&
	    !conversation->streams[1].message_count)
		return "the capture holds the start of no message";
	return NULL;
}

int conversation_learn(struct conversation *conversation)
{
	int result = 0;

	records_sort(&conversation->script);
	conversation->mtu = find_mtu(conversation);
	if (conversation->mtu < ROCE_MTU_MIN || conversation->mtu > ROCE_MTU_MAX ||
	    !rte_is_power_of_2(conversation->mtu)) {
		conversation->obstacle = "its path MTU is none that RoCE has";
		return 0;
	}
	losses_infer_cm(&conversation->script);
	hold_data_until_reply(conversation);

	for (uint8_t from = 0; !result && from < 2; from++)
		result = learn_stream(conversation, from);
	if (result == -EMSGSIZE) {
		conversation->obstacle = "the capture lacks most of its packets";
		return 0;
	}
	if (result)
		return result;

	records_sort(&conversation->script);
	losses_infer_stream(&conversation->streams[0], &conversation->script);
	losses_infer_stream(&conversation->streams[1], &conversation->script);
	conversation->obstacle = find_obstacle(conversation);
	return 0;
}
