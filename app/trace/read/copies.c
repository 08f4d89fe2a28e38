/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A frame with the headers of an earlier one is a copy if any of these holds:
 *
 * 1. It is at another point: the interface, mirror session, tags, next hop or hop limit differ.
 * 2. Its sender numbers IP packets from a counter, so that a resend would have a new ID.
 * 3. The packets before it on its path all came twice too, and it keeps their order. This is all
 *    there is for IPv6, or a constant ID, where both points are on one Ethernet segment.
 */
#include "trace/read/copies.h"

#include <stdlib.h>
#include <sys/param.h>

#include "wire/ip_id.h"
#include "wire/sack.h"

/* How far apart two sightings may be, which is mostly the difference between two hosts' clocks. */
#define OTHER_POINT_NS 10000000000
#define SAME_POINT_NS 250000000
#define UNPROVEN_NS 10000000

/* By how much a path's delay may grow from one packet to the next. */
#define JITTER_NS 2000000

#define BUCKET_WALK_MAX 64
#define OVERTAKING_MAX 4096
#define MAD_ATTRIBUTE_AT 16

/* A tap gains 1 for each packet that it repeats, and loses 1 for each that it leaves out. */
#define CREDIT_NONE (-3)
#define CREDIT_PROVEN 8
#define CREDIT_MAX 1024

/* One frame, while it is being judged. */
struct search {
	struct trace_frame *frame;
	struct path *path;
	struct copy_stream *stream;
	uint64_t identity;

	struct original *original; /* the likeliest, or NULL */
	uint32_t index;
	uint8_t rank;
	struct tap *tap; /* with that rank, or NULL */
	bool is_in_order;
	int64_t lag_ns;
};

void copies_init(struct copies *copies)
{
	paths_init(&copies->paths);
}

void copies_free(struct copies *copies)
{
	paths_free(&copies->paths);
}

static struct copy_stream *find_stream(struct copies *copies, const struct packet *packet)
{
	uint64_t key = hash_add(0, (uint64_t)ip_hash(&packet->src) << 32 | ip_hash(&packet->dst));
	struct copy_stream *stream;

	key = hash_add(key, (uint64_t)(packet->traits & HAS_DETH ? packet->headers.src_qpn : 0)
					    << 32 |
				    packet->headers.dest_qpn << 2 |
				    (packet->headers.opcode == OPCODE_CNP) << 1 |
				    !!(packet->traits & IS_RESPONSE));
	stream = &copies->streams[key >> (64 - COPY_STREAM_BITS)];
	if (stream->key != key)
		*stream = (struct copy_stream){.key = key};
	return stream;
}

/* A hash of what stays the same on a packet's way, and is there even in a frame that was cut. */
static uint64_t identify(const struct search *search)
{
	const struct trace_frame *frame = search->frame;
	const struct headers *headers = &frame->packet.headers;
	const bool has_mad =
		headers->dest_qpn == GSI_QPN && frame->payload_kept >= MAD_ATTRIBUTE_AT + 2;
	const uint32_t detail = has_mad ? get_be16(frame->packet.payload + MAD_ATTRIBUTE_AT)
					: (uint32_t)headers->syndrome << 24 | headers->msn;
	const uint64_t hash = hash_add(search->stream->key, (uint64_t)headers->opcode << 56 |
								    (uint64_t)headers->psn << 32 |
								    (uint32_t)frame->ip_id << 16 |
								    frame->udp_port);
	/* A resend may differ from the first try in these bits alone. */
	const uint64_t flags = headers->ack_request << 1 | headers->becn;

	return hash_add(hash, flags << 62 | (uint64_t)frame->packet.ip_len << 32 | detail);
}

/* A stream's packets take neighbouring buckets, which spares a cache miss or two for each. */
static uint32_t *bucket_of(struct copies *copies, const struct search *search)
{
	const uint32_t start = (uint32_t)(search->stream->key >> (64 - COPY_BUCKET_BITS));

	return &copies->buckets[(start + search->frame->packet.headers.psn + search->frame->ip_id) %
				(1U << COPY_BUCKET_BITS)];
}

static uint8_t sightings_at(const struct original *original, uint16_t point)
{
	uint8_t count = 0;

	for (uint8_t i = 0; i < original->sightings; i++)
		count += original->points[i] == point;
	return count;
}

static bool keeps_order(const struct search *search, uint32_t index, const struct tap *tap)
{
	const uint32_t copied = tap ? search->stream->copied[tap - search->path->taps] : 0;

	return !copied || (int32_t)(index - copied) > 0;
}

static bool is_overdue(int64_t lag_ns, const struct tap *tap)
{
	return lag_ns > 2 * llabs(tap ? tap->lag_ns : 0) + JITTER_NS;
}

/* Of several sendings, the one that this point has shown least, and then the next in its order. */
static void find_original(struct copies *copies, struct search *search)
{
	uint32_t index = *bucket_of(copies, search);

	for (unsigned int steps = 0; index && (uint32_t)copies->count - index < COPIES_REMEMBERED &&
				     steps < BUCKET_WALK_MAX;
	     steps++, index = copies->originals[index % COPIES_REMEMBERED].next_in_bucket) {
		struct original *original = &copies->originals[index % COPIES_REMEMBERED];
		const uint64_t lag_ns = search->frame->time_ns - original->time_ns;
		const struct tap *tap;
		uint8_t rank;
		bool is_in_order;

		if (original->identity != search->identity ||
		    MIN(lag_ns, -lag_ns) >= OTHER_POINT_NS)
			continue;
		rank = sightings_at(original, point_of(search->frame));
		tap = path_get_tap(search->path, search->frame, rank);
		is_in_order = keeps_order(search, index, tap);
		if (search->original &&
		    (rank > search->rank ||
		     (rank == search->rank && (!is_in_order || is_overdue((int64_t)lag_ns, tap)))))
			continue;
		search->original = original;
		search->index = index;
		search->rank = rank;
		search->is_in_order = is_in_order;
		search->lag_ns = (int64_t)lag_ns;
	}
}

/*
 * The third rule. A tap starts with enough credit for a path's first packet, unless a NAK has asked
 * for that and it has no ID. One that starts later must take turns with new packets, as no go-back
 * does.
 */
static bool earns_credit(const struct search *search)
{
	const struct path *path = search->path;
	const uint64_t serial = search->original->serial;
	struct tap *tap = search->tap;
	const int64_t skipped = (int64_t)(serial - tap->serial) - 1;
	const bool takes_turns = skipped == 0 && path->serial > tap->path_serial &&
				 path->newest_stream == search->stream->key;
	const bool may_be_asked_for =
		path->nak_serial >= serial && search->frame->ip_id < IP_ID_TRAIN_MAX;

	if (!serial)
		return tap->credit > 0;
	tap->serial = MAX(tap->serial, serial);
	tap->path_serial = path->serial;
	if (tap->credit < 0)
		tap->credit = takes_turns ? tap->credit + 1 : CREDIT_NONE;
	else if (skipped > tap->credit || (!tap->credit && may_be_asked_for))
		tap->credit = CREDIT_NONE;
	else
		tap->credit = (int)MIN(tap->credit + 1 - MAX(skipped, -1), CREDIT_MAX);
	if (tap->credit == 0)
		tap->credit = 1;
	return tap->credit > 0;
}

/* Linux numbers the packets of each train from 0. */
static bool has_own_id(const struct search *search)
{
	return search->path->counts_ids && search->frame->ip_id >= IP_ID_TRAIN_MAX;
}

static bool is_copy(const struct search *search)
{
	const struct path *reverse = search->path->reverse;
	const int64_t lag_ns = llabs(search->lag_ns);
	const bool is_near = lag_ns < UNPROVEN_NS + 2 * (reverse ? reverse->skew_ns : 0);

	if (!search->rank)
		return true;
	if (lag_ns >= SAME_POINT_NS)
		return false;
	if (search->tap && search->is_in_order &&
	    (is_near || has_own_id(search) || search->tap->credit >= CREDIT_PROVEN) &&
	    earns_credit(search))
		return true;
	return has_own_id(search);
}

static void add_copy(const struct search *search)
{
	struct trace_frame *frame = search->frame;
	struct original *original = search->original;
	struct path *path = search->path;
	struct tap *tap = search->tap;

	frame->sighting =
		has_ce_mark(frame) && !original->has_ce_mark ? SIGHTING_MARKED_COPY : SIGHTING_COPY;
	original->has_ce_mark |= has_ce_mark(frame);
	if (original->sightings < SIGHTINGS_MAX)
		original->points[original->sightings++] = point_of(frame);
	path->most_sightings = MAX(path->most_sightings, original->sightings);
	if (!tap)
		return;

	if (search->rank && has_own_id(search))
		path->skew_ns = llabs(search->lag_ns);
	if (search->is_in_order)
		search->stream->copied[tap - path->taps] = search->index;
	search->stream->copied_id = frame->ip_id;
	tap->follows = true;
	tap->frame = original->frame;
	tap->serial = MAX(tap->serial, original->serial);
	tap->lag_ns = search->lag_ns;
	/* Which of several sendings without IDs this one is, is only a guess. */
	if (original->tap < TAPS_MAX && original->serial && search->is_in_order)
		path_add_delay(path, original->tap, tap, search->lag_ns);
}

static bool lags(const struct search *search, const struct tap *tap)
{
	const struct path *path = search->path;

	return tap->follows && tap->lag_ns >= 0 && tap->serial < path->serial &&
	       elapsed_ns(path->newest_ns, search->frame->time_ns) <
		       2 * (uint64_t)tap->lag_ns + UNPROVEN_NS;
}

/* The tap that shows a new packet after the others have gone on to later ones, if it is so. */
static const struct tap *find_lagging_tap(const struct search *search, const struct tap *own)
{
	const struct copy_stream *stream = search->stream;
	const struct path *path = search->path;
	const uint16_t behind = stream->newest_id - search->frame->ip_id;

	if (lags(search, own))
		return own;
	if (!has_own_id(search) || !stream->copied_id || !behind ||
	    behind >= (uint16_t)(stream->newest_id - stream->copied_id) || behind > INT16_MAX)
		return NULL;
	for (const struct tap *tap = path->taps; tap < path->taps + path->tap_count; tap++) {
		if (tap->point == own->point && lags(search, tap))
			return tap;
	}
	return NULL;
}

/*
 * Before any copy has come: when a second capture starts, the first still has older packets to
 * show. Where the two look alike, only those from before the stream's start can be told from
 * reordering.
 */
static bool was_overtaken(const struct search *search)
{
	const struct trace_frame *frame = search->frame;
	const struct copy_stream *stream = search->stream;
	const bool is_elsewhere = point_of(frame) != stream->newest_point;
	const uint32_t behind = psn_distance(frame->packet.headers.psn,
					     is_elsewhere ? stream->newest_psn : stream->first_psn);

	if (!stream->has_begun || search->original || !behind || behind > OVERTAKING_MAX ||
	    nak_in(&frame->packet))
		return false;
	return has_own_id(search) ? (uint16_t)(stream->newest_id - frame->ip_id) <= INT16_MAX
				  : is_elsewhere;
}

/* That these come twice says nothing about the capture. */
static bool is_often_repeated(const struct headers *headers)
{
	return headers->opcode == OPCODE_CNP || is_sack(headers);
}

/* Returns the packet's serial number. */
static uint64_t advance(const struct search *search)
{
	const struct trace_frame *frame = search->frame;
	struct copy_stream *stream = search->stream;
	struct path *path = search->path;

	path->counts_ids |= MIN(frame->ip_id, stream->newest_id) >= IP_ID_TRAIN_MAX &&
			    frame->ip_id != stream->newest_id;
	if (!stream->has_begun)
		stream->first_psn = frame->packet.headers.psn;
	stream->has_begun = true;
	stream->newest_id = frame->ip_id;
	stream->newest_psn = frame->packet.headers.psn;
	stream->newest_point = point_of(frame);
	path->newest_ns = frame->time_ns;
	if (nak_in(&frame->packet) && path->reverse)
		path->reverse->nak_serial = path->reverse->serial;
	if (search->original || is_often_repeated(&frame->packet.headers))
		return 0;
	path->newest_stream = stream->key;
	return ++path->serial;
}

static void add_original(struct copies *copies, const struct search *search)
{
	struct trace_frame *frame = search->frame;
	struct tap *own = path_get_tap(search->path, frame, 0);
	const struct tap *lagging = own ? find_lagging_tap(search, own) : NULL;
	const bool is_late = lagging || (own && was_overtaken(search));
	uint32_t *bucket = bucket_of(copies, search);

	copies->originals[++copies->count % COPIES_REMEMBERED] = (struct original){
		.identity = search->identity,
		.frame = frame->number,
		.time_ns = frame->time_ns,
		.serial = is_late ? 0 : advance(search),
		.next_in_bucket = *bucket,
		.psn = frame->packet.headers.psn,
		.points = {point_of(frame)},
		.sightings = 1,
		.tap = own ? (uint8_t)(own - search->path->taps) : TAPS_MAX,
		.has_ce_mark = has_ce_mark(frame),
	};
	*bucket = (uint32_t)copies->count;
	if (is_late) {
		frame->sighting = SIGHTING_LATE;
		frame->follows = (lagging ? lagging : own)->frame;
		frame->time_ns -= lagging ? (uint64_t)lagging->lag_ns : 0;
	} else if (own) {
		own->follows = false;
		own->frame = frame->number;
	}
}

void copies_add(struct copies *copies, struct trace_frame *frame)
{
	struct search search = {frame, paths_get(&copies->paths, &frame->packet),
				.stream = find_stream(copies, &frame->packet)};

	if (!search.path)
		return;
	search.identity = identify(&search);
	find_original(copies, &search);
	if (search.original)
		search.tap = path_get_tap(search.path, frame, search.rank);
	if (search.original && is_copy(&search))
		add_copy(&search);
	else
		add_original(copies, &search);
}

uint8_t copies_sightings(const struct copies *copies, uint64_t frame, uint32_t psn)
{
	uint64_t low = copies->count + 1 - MIN(copies->count, COPIES_REMEMBERED);
	uint8_t sightings = 0;

	for (uint64_t high = copies->count + 1; low < high;) {
		const uint64_t middle = (low + high) / 2;

		if (copies->originals[middle % COPIES_REMEMBERED].frame < frame)
			low = middle + 1;
		else
			high = middle;
	}
	/* A train has several packets. */
	for (; low <= copies->count && copies->originals[low % COPIES_REMEMBERED].frame == frame;
	     low++) {
		if (!sightings || copies->originals[low % COPIES_REMEMBERED].psn == psn)
			sightings = copies->originals[low % COPIES_REMEMBERED].sightings;
	}
	return sightings;
}
