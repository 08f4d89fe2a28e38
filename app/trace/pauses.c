/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A frame gives its time in quanta of 512 bits, and a capture seldom says how fast the link is. But
 * nearly every pause is lifted by a frame with a time of 0, and is then measured.
 */
#include "trace/pauses.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

#include "wire/bytes.h"

#define OPCODE_PAUSE 0x0001
#define OPCODE_PFC 0x0101
#define QUANTUM_BITS 512ULL

#define PAUSERS_MAX 1024
#define CANDIDATES_MAX 32
#define ASSUMED_BPS 10000000000
#define SLOWEST_BPS 1000000000
/* Packets that were already on their way may arrive for this long. */
#define IN_FLIGHT_NS 100000
/* Switches' watchdogs step in at about this length, or twice it. */
#define STORM_NS 100000000
/* The same, for a pause that is still being renewed when the capture ends. */
#define OPEN_STORM_NS 10000000

static int compare_macs(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uint64_t));
}

void pauses_init(struct pauses *pauses)
{
	*pauses = (struct pauses){0};
	STAILQ_INIT(&pauses->all);
	TAILQ_INIT(&pauses->by_recency);
}

static void free_station(void *node)
{
	struct station *station = node;

	for (unsigned int priority = 0; priority <= PRIORITY_ALL; priority++)
		free(station->pausers[priority]);
	free(station);
}

void pauses_free(struct pauses *pauses)
{
	tdestroy(pauses->stations, free_station);
}

static struct station *find_station(const struct pauses *pauses, uint64_t mac)
{
	struct station **node = tfind(&mac, &pauses->stations, compare_macs);

	return node ? *node : NULL;
}

static struct station *add_station(struct pauses *pauses, uint64_t mac)
{
	struct station *station = calloc(1, sizeof(*station));

	if (!station)
		return NULL;
	station->mac = mac;
	if (tsearch(station, &pauses->stations, compare_macs))
		return station;
	free(station);
	return NULL;
}

static struct pauser *get_pauser(struct pauses *pauses, uint64_t mac, uint8_t priority)
{
	struct station *station = find_station(pauses, mac);
	struct pauser *pauser = station ? station->pausers[priority] : NULL;

	if (pauser || pauses->pauser_count == PAUSERS_MAX)
		return pauser;
	station = station ? station : add_station(pauses, mac);
	pauser = station ? calloc(1, sizeof(*pauser)) : NULL;
	if (!pauser)
		return NULL;
	pauser->station = station;
	pauser->priority = priority;
	station->pausers[priority] = pauser;
	pauses->pauser_count++;
	STAILQ_INSERT_TAIL(&pauses->all, pauser, link);
	TAILQ_INSERT_TAIL(&pauses->by_recency, pauser, recency);
	return pauser;
}

static struct pause *latest(struct pauser *pauser)
{
	return &pauser->latest[(pauser->count - 1) % PAUSES_REMEMBERED];
}

static uint64_t length_ns(const struct pause *pause)
{
	return elapsed_ns(pause->start_ns, pause->end_ns);
}

static void end_pause(struct pauser *pauser, uint64_t end_ns)
{
	struct pause *pause = latest(pauser);

	pause->end_ns = MAX(pause->start_ns, end_ns);
	pauser->is_open = false;
	pauser->total_ns += length_ns(pause);
	if (length_ns(pause) >= length_ns(&pauser->longest))
		pauser->longest = *pause;
	timeline_add(&pauser->timeline, pause->start_ns, pause->end_ns, pause->frame);
}

static void expire(struct pauser *pauser, uint64_t now)
{
	pauser->expired++;
	end_pause(pauser,
		  MIN(latest(pauser)->end_ns, pauser->resumed_ns ? pauser->resumed_ns : now));
}

static uint64_t quanta_ns(uint16_t quanta, uint64_t bps)
{
	return quanta * QUANTUM_BITS * 1000000000 / bps;
}

static void request(struct pauser *pauser, uint16_t quanta, const struct trace_frame *frame)
{
	const uint64_t now = frame->time_ns;

	if (pauser->is_open && (now > pauser->limit_ns || (quanta && pauser->resumed_ns)))
		expire(pauser, now);
	if (!quanta) {
		if (pauser->is_open)
			end_pause(pauser, now);
		return;
	}
	if (!pauser->is_open) {
		pauser->count++;
		*latest(pauser) = (struct pause){.start_ns = now, .frame = frame->number};
	}
	pauser->is_open = true;
	pauser->link_bps = frame->link_bps ? frame->link_bps : ASSUMED_BPS;
	pauser->renewed_ns = now;
	pauser->resumed_ns = 0;
	pauser->limit_ns = now + quanta_ns(quanta, MIN(pauser->link_bps, SLOWEST_BPS));
	latest(pauser)->end_ns = now + quanta_ns(quanta, pauser->link_bps);
}

static void add_request(struct pauses *pauses, uint8_t priority, uint16_t quanta,
			const struct trace_frame *frame)
{
	struct pauser *pauser = get_pauser(pauses, mac_number(frame->envelope.src_mac), priority);

	if (!pauser) {
		tally_add(&pauses->untracked, 1, frame->number);
		return;
	}
	pauser->frames++;
	TAILQ_REMOVE(&pauses->by_recency, pauser, recency);
	TAILQ_INSERT_HEAD(&pauses->by_recency, pauser, recency);
	request(pauser, quanta, frame);
}

void pauses_add(struct pauses *pauses, const struct trace_frame *frame)
{
	struct span rest = frame->envelope.rest;
	const uint8_t *header = span_take(&rest, 4), *times = span_take(&rest, 2 * PRIORITIES);

	if (header && get_be16(header) == OPCODE_PAUSE)
		add_request(pauses, PRIORITY_ALL, get_be16(header + 2), frame);
	if (!header || !times || get_be16(header) != OPCODE_PFC)
		return;
	for (uint8_t priority = 0; priority < PRIORITIES; priority++) {
		if (header[3] & 1 << priority)
			add_request(pauses, priority, get_be16(times + 2 * priority), frame);
	}
}

/* A switch trusts either the VLAN tag or the DSCP, whose usual map keeps its top three bits. */
static bool applies(const struct pauser *pauser, const struct packet *packet)
{
	return pauser->priority == PRIORITY_ALL || pauser->priority == packet->traffic_class >> 5 ||
	       (packet->vlan_tci && pauser->priority == packet->vlan_tci >> VLAN_PRIORITY_SHIFT);
}

void pauses_add_packet(struct pauses *pauses, const struct trace_frame *frame)
{
	const struct envelope *envelope = &frame->envelope;
	struct station *station;

	if (!pauses->stations)
		return;
	station = envelope->src_mac ? find_station(pauses, mac_number(envelope->src_mac)) : NULL;
	if (station)
		station->sends_roce = true;
	station = envelope->dst_mac ? find_station(pauses, mac_number(envelope->dst_mac)) : NULL;
	for (unsigned int priority = 0; station && priority <= PRIORITY_ALL; priority++) {
		struct pauser *pauser = station->pausers[priority];

		if (pauser && !pauser->resumed_ns && applies(pauser, &frame->packet) &&
		    elapsed_ns(pauser->renewed_ns, frame->time_ns) > IN_FLIGHT_NS)
			pauser->resumed_ns = frame->time_ns;
	}
}

/* A station that sends no RoCE is taken for a switch's port, which may be on any packet's way. */
static bool is_on_the_way(const struct station *station, const struct envelope *envelope)
{
	if (envelope->src_mac && mac_number(envelope->src_mac) == station->mac)
		return false;
	return !station->sends_roce || !envelope->dst_mac ||
	       mac_number(envelope->dst_mac) == station->mac;
}

static struct hold measure_hold(const struct pauser *pauser, uint64_t from_ns, uint64_t to_ns)
{
	struct hold hold = {.pauser = pauser};

	for (uint64_t back = 1; back <= MIN(pauser->count, PAUSES_REMEMBERED); back++) {
		const struct pause *pause =
			&pauser->latest[(pauser->count - back) % PAUSES_REMEMBERED];

		if (pause->end_ns <= from_ns)
			break;
		hold.ns += elapsed_ns(MAX(pause->start_ns, from_ns), MIN(pause->end_ns, to_ns));
		hold.end_ns = MAX(hold.end_ns, pause->end_ns);
		hold.frame = pause->frame;
	}
	return hold;
}

struct hold pauses_find_hold(const struct pauses *pauses, const struct trace_frame *frame,
			     uint64_t from_ns)
{
	const struct pauser *pauser = TAILQ_FIRST(&pauses->by_recency);
	struct hold longest = {0};

	for (unsigned int i = 0; pauser && i < CANDIDATES_MAX;
	     i++, pauser = TAILQ_NEXT(pauser, recency)) {
		if (applies(pauser, &frame->packet) &&
		    is_on_the_way(pauser->station, &frame->envelope)) {
			const struct hold hold = measure_hold(pauser, from_ns, frame->time_ns);

			if (hold.ns > longest.ns)
				longest = hold;
		}
	}
	return longest;
}

struct phrase phrase_mac(uint64_t mac)
{
	uint8_t bytes[8];

	put_be64(bytes, mac);
	return phrase("%02x:%02x:%02x:%02x:%02x:%02x", bytes[2], bytes[3], bytes[4], bytes[5],
		      bytes[6], bytes[7]);
}

struct phrase phrase_pauser(const struct pauser *pauser)
{
	const struct station *station = pauser->station;
	const struct phrase mac = phrase_mac(station->mac);
	const struct phrase who =
		station->has_address
			? phrase("%s (%s)", phrase_host(&station->address).text, mac.text)
			: mac;

	if (pauser->priority == PRIORITY_ALL)
		return phrase("%s paused its whole link", who.text);
	return phrase("%s paused priority %u", who.text, pauser->priority);
}

static void finish_pauser(struct pauser *pauser, uint64_t last_ns, struct findings *findings)
{
	const struct pause *storm = &pauser->longest;

	pauser->never_ends =
		pauser->is_open && !pauser->resumed_ns && last_ns <= pauser->limit_ns &&
		elapsed_ns(latest(pauser)->start_ns, pauser->renewed_ns) >= OPEN_STORM_NS;
	if (pauser->never_ends) {
		end_pause(pauser, last_ns);
		storm = latest(pauser);
	} else if (pauser->is_open) {
		expire(pauser, last_ns);
	}
	if (pauser->never_ends || length_ns(storm) >= STORM_NS)
		findings_add(findings, FINDING_pause_storm, NULL, storm->frame,
			     "%s in frame %" PRIu64 " and kept it paused for %s%s. It has stopped "
			     "taking packets in, or pauses have formed a deadlock",
			     phrase_pauser(pauser).text, storm->frame,
			     phrase_duration(length_ns(storm)).text,
			     pauser->never_ends ? ": the pause does not end within the capture"
						: "");
}

void pauses_finish(struct pauses *pauses, const struct flows *flows, uint64_t last_ns,
		   struct findings *findings)
{
	const struct flow *flow;
	struct pauser *pauser;

	STAILQ_FOREACH(flow, &flows->all, link) {
		struct station *station = flow->mac ? find_station(pauses, flow->mac) : NULL;

		if (station && !station->has_address) {
			station->has_address = true;
			station->address = flow->key.src;
		}
	}
	STAILQ_FOREACH(pauser, &pauses->all, link)
		finish_pauser(pauser, last_ns, findings);
}
