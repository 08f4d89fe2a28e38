/* SPDX-License-Identifier: BSD-3-Clause */
/* Which frames belong together. A packet names only its receiver's QP, so directions are paired. */
#include <errno.h>
#include <stdlib.h>

#include "cm/index.h"
#include "playback/learn/conversation.h"
#include "wire/bytes.h"

/* How many frames of each direction are looked at to pair them. */
#define PAIRING_FRAMES 64

/* A conversation is found by the QP of either end, or by the ID in its request. */
enum way {
	BY_FIRST_QP,
	BY_SECOND_QP,
	BY_REQUEST_ID,
	WAYS
};

struct sorter {
	struct conversations *all;
	struct cm_index index;
	struct cm_entry (*entries)[WAYS]; /* for each conversation */
};

static struct cm_entry *entry_of(const struct sorter *sorter,
				 const struct conversation *conversation, enum way way)
{
	return &sorter->entries[conversation - sorter->all->at][way];
}

static void list(struct sorter *sorter, struct conversation *conversation, enum way way,
		 uint32_t number)
{
	const struct cm_key key = {conversation->ends[way == BY_SECOND_QP].address, way, number};

	cm_index_add(&sorter->index, entry_of(sorter, conversation, way), key, conversation);
}

static enum ibv_qp_type type_of(const struct record *record)
{
	const uint8_t service = opcode_service(record->packet.headers.opcode);

	if (record->cm && record->cm->kind == CM_REQ)
		return record->cm->transport == CM_TRANSPORT_UC ? IBV_QPT_UC : IBV_QPT_RC;
	if (service == SERVICE_UD)
		return IBV_QPT_UD;
	return service == SERVICE_UC ? IBV_QPT_UC : IBV_QPT_RC;
}

static int join(struct conversation *conversation, struct record *record, uint8_t from)
{
	record->from = from;
	record->turn = 2 * record->order; /* which leaves a turn for an answer behind each */
	return records_add(&conversation->script, record) ? 0 : -ENOMEM;
}

static int begin(struct sorter *sorter, struct record *record)
{
	struct conversations *all = sorter->all;
	const struct packet *packet = &record->packet;
	struct conversation *conversation = &all->at[all->count];
	struct end *ends = conversation->ends;

	if (all->count == CONVERSATIONS_MAX)
		return -E2BIG;
	all->count++;
	*conversation = (struct conversation){
		.type = type_of(record),
		.ends = {{.address = packet->src}, {.address = packet->dst}},
		.opening = record,
		.request = record->cm,
	};
	memcpy(ends[0].mac, record->bytes + MAC_LEN, MAC_LEN);
	memcpy(ends[1].mac, record->bytes, MAC_LEN);
	if (record->cm) {
		ends[0].qpn = record->cm->qpn;
		list(sorter, conversation, BY_REQUEST_ID, record->cm->sender_id);
	} else {
		ends[0].qpn = packet->traits & HAS_DETH ? packet->headers.src_qpn : 0;
		ends[1].qpn = packet->headers.dest_qpn;
		list(sorter, conversation, BY_SECOND_QP, ends[1].qpn);
	}
	if (record->cm || (packet->traits & HAS_DETH))
		list(sorter, conversation, BY_FIRST_QP, ends[0].qpn);
	return join(conversation, record, 0);
}

static bool goes(const struct conversation *conversation, const struct record *record, uint8_t from)
{
	return ip_equal(&record->packet.src, &conversation->ends[from].address) &&
	       ip_equal(&record->packet.dst, &conversation->ends[!from].address);
}

static void note_answer(struct sorter *sorter, struct conversation *conversation,
			const struct record *record)
{
	const enum cm_kind kind = record->cm->kind;

	if (cm_says_no_listener(record->cm))
		conversation->no_listener = record;
	else if (!conversation->decision &&
		 (kind == CM_REP || kind == CM_REJ || kind == CM_SIDR_REP))
		conversation->decision = record;
	if (kind == CM_REP && !conversation->reply) {
		conversation->reply = record;
		conversation->ends[1].qpn = record->cm->qpn;
		list(sorter, conversation, BY_SECOND_QP, record->cm->qpn);
	}
}

static struct conversation *find_exchange(const struct sorter *sorter, const struct record *record,
					  uint8_t from)
{
	const struct cm_key key = {from ? record->packet.dst : record->packet.src, BY_REQUEST_ID,
				   from ? record->cm->receiver_id : record->cm->sender_id};
	struct conversation *it = cm_index_find(&sorter->index, key);

	while (it && !goes(it, record, from))
		it = cm_index_next(entry_of(sorter, it, BY_REQUEST_ID));
	return it;
}

static int place_cm(struct sorter *sorter, struct record *record)
{
	const bool asks = cm_kind_is_request(record->cm->kind);
	struct conversation *conversation = asks ? NULL : find_exchange(sorter, record, 1);

	if (conversation) {
		note_answer(sorter, conversation, record);
		return join(conversation, record, 1);
	}
	conversation = find_exchange(sorter, record, 0);
	if (conversation && !(asks && record->begins))
		return join(conversation, record, 0);
	if (asks)
		return begin(sorter, record);
	sorter->all->orphans++;
	return 0;
}

static bool carries(const struct conversation *conversation, const struct record *record,
		    uint8_t from)
{
	if (record->packet.traits & HAS_DETH)
		return from == 0 && conversation_is_datagrams(conversation);
	return (!conversation->request || conversation->reply) &&
	       conversation->type != IBV_QPT_UD && goes(conversation, record, from);
}

/* Datagrams belong with their sender's QP, and all else with its receiver's. */
static struct cm_key key_of(const struct packet *packet, uint8_t from)
{
	if (packet->traits & HAS_DETH)
		return (struct cm_key){packet->src, BY_FIRST_QP, packet->headers.src_qpn};
	return (struct cm_key){packet->dst, from ? BY_FIRST_QP : BY_SECOND_QP,
			       packet->headers.dest_qpn};
}

/* A QP number may be used again, so the latest conversation that has begun takes the frame. */
static int place_data(struct sorter *sorter, struct record *record)
{
	struct conversation *best = NULL;
	uint8_t best_from = 0;

	for (uint8_t from = 0; from < 2; from++) {
		const struct cm_key key = key_of(&record->packet, from);

		for (struct conversation *it = cm_index_find(&sorter->index, key); it;
		     it = cm_index_next(entry_of(sorter, it, key.space))) {
			if (carries(it, record, from) && it->opening->order < record->order &&
			    (!best || best->opening->order < it->opening->order)) {
				best = it;
				best_from = from;
			}
		}
	}
	if (best && !record->begins)
		return join(best, record, best_from);
	return record_is_cnp(record) ? 0 : begin(sorter, record);
}

static bool is_half(const struct conversation *conversation)
{
	return conversation->type == IBV_QPT_RC && !conversation->request &&
	       !conversation->ends[0].qpn && conversation->script.count;
}

static bool answers(const struct records *responses, const struct records *requests)
{
	for (size_t i = 0; i < responses->count && i < PAIRING_FRAMES; i++) {
		const struct record *response = responses->at[i];

		for (size_t j = 0;
		     record_is_response(response) && j < requests->count && j < PAIRING_FRAMES;
		     j++) {
			if (record_is_request(requests->at[j]) &&
			    requests->at[j]->packet.headers.psn == response->packet.headers.psn)
				return true;
		}
	}
	return false;
}

static uint16_t source_port(const struct conversation *conversation)
{
	return get_be16(conversation->opening->packet.bth - UDP_LEN);
}

/* Matching PSNs pair two directions. Where many match, equal UDP source ports break the tie. */
enum evidence {
	SAME_PORT = 1,
	SAME_PSNS = 2,
};

static bool are_halves(const struct conversation *a, const struct conversation *b, int evidence)
{
	return is_half(b) && goes(a, b->opening, 1) &&
	       (!(evidence & SAME_PORT) || source_port(a) == source_port(b)) &&
	       (!(evidence & SAME_PSNS) || answers(&a->script, &b->script) ||
		answers(&b->script, &a->script));
}

static int pair(struct conversations *all, struct conversation *half, int evidence)
{
	const struct conversation *const end = all->at + all->count;
	struct conversation *other = half + 1; /* those before it have had their turn */

	while (other < end && !are_halves(half, other, evidence))
		other++;
	if (other == end)
		return 0;
	half->ends[0].qpn = other->ends[1].qpn;
	RECORDS_FOREACH(record, &other->script) {
		if (join(half, record, 1))
			return -ENOMEM;
	}
	other->script.count = 0;
	return 0;
}

int conversations_find(struct conversations *all, const struct records *frames)
{
	struct sorter sorter = {all, .entries = calloc(CONVERSATIONS_MAX, sizeof(*sorter.entries))};
	int result = -ENOMEM;

	*all = (struct conversations){.at = calloc(CONVERSATIONS_MAX, sizeof(*all->at))};
	if (all->at && sorter.entries)
		result = 0;
	for (size_t i = 0; !result && i < frames->count; i++)
		result = frames->at[i]->cm ? place_cm(&sorter, frames->at[i]) : 0;
	for (size_t i = 0; !result && i < frames->count; i++)
		result = frames->at[i]->cm ? 0 : place_data(&sorter, frames->at[i]);
	free(sorter.entries);

	/* The surest pairs come first, so that a doubtful one can't take their halves. */
	for (int evidence = SAME_PSNS | SAME_PORT; evidence >= 0; evidence--) {
		for (size_t i = 0; !result && i < all->count; i++)
			result = is_half(&all->at[i]) ? pair(all, &all->at[i], evidence) : 0;
	}
	return result;
}

void conversations_free(struct conversations *all)
{
	for (size_t i = 0; i < all->count; i++) {
		stream_free(&all->at[i].streams[0]);
		stream_free(&all->at[i].streams[1]);
		free(all->at[i].script.at);
	}
	free(all->at);
}
