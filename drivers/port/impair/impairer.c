/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/impair/impairer.h"

#include <stdlib.h>

#include <rte_mbuf.h>

#include "wire/ecn.h"
#include "wire/packet.h"

/* A bit flipped at or after this byte of the BTH fails the ICRC, and no earlier check. */
#define BTH_CORRUPTIBLE_AT 5

/* What all the matching rules together do to a frame. */
struct verdict {
	bool effects[EFFECT_COUNT];
	uint64_t delay_ns;
	uint32_t ip_at;
	uint32_t bth_at;
	uint32_t end;
};

struct spilled_frame {
	uint64_t ol_flags;
	uint16_t len;
	uint8_t bytes[];
};

void impairer_set(struct impairer *impairer, struct impairment *impairment, unsigned int stream)
{
	/* Neighbouring seeds would otherwise begin with much the same numbers. */
	const uint64_t state =
		(impairment->seed + ((uint64_t)stream << 32)) * 0x9e3779b97f4a7c15ULL;

	impairer->impairment = impairment;
	for (unsigned int i = 0; i < RTE_DIM(impairer->random); i++)
		impairer->random[i] = (unsigned short)(state >> (16 * (i + 1)));
}

static bool within(const struct range *range, uint64_t value)
{
	return range->first <= value && value <= range->last;
}

static bool rule_applies(struct impairment_rule *rule, const struct headers *headers)
{
	return within(&rule->opcode, headers->opcode) && within(&rule->qpn, headers->dest_qpn) &&
	       within(&rule->psn, headers->psn) &&
	       (!rule->nth.first || within(&rule->nth, ++rule->matches));
}

/* What is not RoCE is left alone. */
static struct verdict decide(struct impairer *impairer, const struct rte_mbuf *frame)
{
	const uint8_t *start = rte_pktmbuf_mtod(frame, const uint8_t *);
	struct verdict verdict = {0};
	struct packet packet;

	/* Parsing reads only the headers, and a chain has those in its first mbuf. */
	if (packet_parse(&packet, start, frame->pkt_len, true) != PARSE_OK)
		return verdict;
	verdict.ip_at = (uint32_t)(packet.ip - start);
	verdict.bth_at = (uint32_t)(packet.bth - start);
	verdict.end = verdict.ip_at + packet.ip_len;

	for (unsigned int i = 0; i < impairer->impairment->rule_count; i++) {
		struct impairment_rule *rule = &impairer->impairment->rules[i];

		if (!(rule->direction & impairer->direction) ||
		    !rule_applies(rule, &packet.headers))
			continue;
		verdict.delay_ns += rule->delay_ns;
		for (enum effect effect = 0; effect < EFFECT_COUNT; effect++) {
			if (rule->chances[effect] > 0)
				verdict.effects[effect] |=
					erand48(impairer->random) < rule->chances[effect];
		}
	}
	return verdict;
}

static bool is_self_contained(const struct rte_mbuf *frame)
{
	return frame->nb_segs == 1 && RTE_MBUF_DIRECT(frame) && rte_mbuf_refcnt_read(frame) == 1;
}

static struct rte_mbuf *copy_frame(struct impairer *impairer, const struct rte_mbuf *frame)
{
	struct rte_mempool *pool = is_self_contained(frame) ? frame->pool : impairer->copies;
	struct rte_mbuf *copy = rte_pktmbuf_copy(frame, pool, 0, UINT32_MAX);

	if (copy && copy->nb_segs == 1)
		return copy;
	rte_pktmbuf_free(copy);
	impairer->counters[IMPAIR_OVERFLOWED]++;
	return NULL;
}

struct rte_mbuf *impairer_detach(struct impairer *impairer, struct rte_mbuf *frame)
{
	struct rte_mbuf *copy;

	if (is_self_contained(frame))
		return frame;
	copy = copy_frame(impairer, frame);
	rte_pktmbuf_free(frame);
	return copy;
}

static struct held_frame *held_at(struct impairer *impairer, uint32_t place)
{
	return &impairer->held[(impairer->head + place) % IMPAIRER_HELD_MAX];
}

/* Moves a frame to the heap. With no memory, it keeps its mbuf. */
static struct held_frame spill(struct rte_mbuf *frame, uint64_t due)
{
	struct spilled_frame *spilled =
		frame->nb_segs == 1 ? malloc(sizeof(*spilled) + frame->data_len) : NULL;

	if (!spilled)
		return (struct held_frame){.frame = frame, .due = due};
	*spilled = (struct spilled_frame){
		frame->ol_flags & ~(RTE_MBUF_F_EXTERNAL | RTE_MBUF_F_INDIRECT), frame->data_len};
	memcpy(spilled->bytes, rte_pktmbuf_mtod(frame, void *), frame->data_len);
	rte_pktmbuf_free(frame);
	return (struct held_frame){.spilled = spilled, .due = due};
}

/* Returns NULL if there is no mbuf for it. */
static struct rte_mbuf *restore(struct impairer *impairer, const struct spilled_frame *spilled)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(impairer->copies);
	char *bytes = frame ? rte_pktmbuf_append(frame, spilled->len) : NULL;

	if (!bytes) {
		rte_pktmbuf_free(frame);
		impairer->counters[IMPAIR_OVERFLOWED]++;
		return NULL;
	}
	memcpy(bytes, spilled->bytes, spilled->len);
	frame->ol_flags = spilled->ol_flags;
	return frame;
}

static void hold(struct impairer *impairer, struct rte_mbuf *frame, uint64_t due)
{
	uint32_t place = impairer->count;

	if (place == IMPAIRER_HELD_MAX) {
		rte_pktmbuf_free(frame);
		impairer->counters[IMPAIR_OVERFLOWED]++;
		return;
	}
	for (; place > 0 && held_at(impairer, place - 1)->due > due; place--)
		*held_at(impairer, place) = *held_at(impairer, place - 1);
	*held_at(impairer, place) = ++impairer->count > IMPAIRER_MBUFS_MAX
					    ? spill(frame, due)
					    : (struct held_frame){.frame = frame, .due = due};
}

static void release_overtaken(struct impairer *impairer, uint64_t not_before)
{
	struct held_frame *overtaken = &impairer->overtaken;

	if (overtaken->frame)
		hold(impairer, overtaken->frame, RTE_MAX(overtaken->due, not_before));
	overtaken->frame = NULL;
}

static void enqueue(struct impairer *impairer, struct rte_mbuf *frame, uint64_t due, bool reorder)
{
	if (reorder && !impairer->overtaken.frame) {
		impairer->overtaken = (struct held_frame){.frame = frame, .due = due};
		impairer->counters[IMPAIR_REORDERED]++;
	} else {
		hold(impairer, frame, due);
		release_overtaken(impairer, due);
	}
}

static void alter(struct impairer *impairer, struct rte_mbuf *frame, const struct verdict *verdict)
{
	uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);

	if (verdict->effects[EFFECT_MARK] && ecn_mark_congested(bytes + verdict->ip_at))
		impairer->counters[IMPAIR_MARKED]++;
	if (verdict->effects[EFFECT_CORRUPT]) {
		const uint32_t from = verdict->bth_at + BTH_CORRUPTIBLE_AT;
		const uint32_t bit =
			(uint32_t)nrand48(impairer->random) % ((verdict->end - from) * 8);

		bytes[from + bit / 8] ^= (uint8_t)(1U << bit % 8);
		frame->ol_flags = 0; /* what the port checked no longer holds */
		impairer->counters[IMPAIR_CORRUPTED]++;
	}
}

static bool is_untouched(const struct verdict *verdict)
{
	for (enum effect effect = 0; effect < EFFECT_COUNT; effect++) {
		if (verdict->effects[effect])
			return false;
	}
	return !verdict->delay_ns;
}

static void admit(struct impairer *impairer, struct rte_mbuf *frame, uint32_t room, uint64_t now)
{
	const struct verdict verdict = decide(impairer, frame);
	struct rte_mbuf *duplicate;

	if (verdict.effects[EFFECT_LOSS]) {
		rte_pktmbuf_free(frame);
		impairer->counters[IMPAIR_LOST]++;
		return;
	}
	/* A program's memory is not ours to change, and may change or go while a frame waits. */
	if (!is_untouched(&verdict) || impairer->count >= room)
		frame = impairer_detach(impairer, frame);
	if (!frame)
		return;
	alter(impairer, frame, &verdict);
	if (verdict.delay_ns)
		impairer->counters[IMPAIR_DELAYED]++;
	duplicate = verdict.effects[EFFECT_DUPLICATE] ? copy_frame(impairer, frame) : NULL;
	if (duplicate) {
		hold(impairer, duplicate, now + verdict.delay_ns);
		impairer->counters[IMPAIR_DUPLICATED]++;
	}
	enqueue(impairer, frame, now + verdict.delay_ns, verdict.effects[EFFECT_REORDER]);
}

static uint64_t overtaken_deadline(const struct impairer *impairer)
{
	return impairer->overtaken.frame ? impairer->overtaken.due + IMPAIRER_REORDER_NS
					 : UINT64_MAX;
}

static struct rte_mbuf *take_first(struct impairer *impairer)
{
	const struct held_frame *held = held_at(impairer, 0);
	struct rte_mbuf *frame = held->frame ? held->frame : restore(impairer, held->spilled);

	free(held->spilled);
	/* Starting again whenever it is empty keeps the ring in the cache. */
	impairer->head = --impairer->count ? impairer->head + 1 : 0;
	return frame;
}

uint32_t impairer_pass(struct impairer *impairer, struct rte_mbuf **frames, uint32_t count,
		       uint32_t room, uint64_t now)
{
	uint32_t passed = 0;

	for (uint32_t i = 0; i < count; i++)
		admit(impairer, frames[i], room, now);
	if (overtaken_deadline(impairer) <= now)
		release_overtaken(impairer, now);
	while (passed < room && impairer->count && held_at(impairer, 0)->due <= now) {
		frames[passed] = take_first(impairer);
		passed += frames[passed] != NULL;
	}
	return passed;
}

uint64_t impairer_deadline(const struct impairer *impairer)
{
	const uint64_t first = impairer->count
				       ? impairer->held[impairer->head % IMPAIRER_HELD_MAX].due
				       : UINT64_MAX;

	return RTE_MIN(first, overtaken_deadline(impairer));
}

void impairer_clear(struct impairer *impairer)
{
	rte_pktmbuf_free(impairer->overtaken.frame);
	impairer->overtaken.frame = NULL;
	while (impairer->count)
		rte_pktmbuf_free(take_first(impairer));
}
