/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/read/paths.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

void delays_add(struct delays *delays, int64_t ns)
{
	delays->min_ns = delays->count ? MIN(delays->min_ns, ns) : ns;
	delays->max_ns = delays->count ? MAX(delays->max_ns, ns) : ns;
	delays->sum_ns += (double)ns;
	delays->count++;
}

void paths_init(struct paths *paths)
{
	STAILQ_INIT(&paths->all);
}

void paths_free(struct paths *paths)
{
	struct path *path;

	while ((path = STAILQ_FIRST(&paths->all))) {
		STAILQ_REMOVE_HEAD(&paths->all, link);
		free(path->taps);
		free(path);
	}
}

static struct path **find(struct paths *paths, const struct ip_addr *src, const struct ip_addr *dst)
{
	const uint64_t hash = hash_add(0, (uint64_t)ip_hash(src) << 32 | ip_hash(dst));
	struct path **at = &paths->buckets[hash >> (64 - PATH_BUCKET_BITS)];

	while (*at && !(ip_equal(&(*at)->src, src) && ip_equal(&(*at)->dst, dst)))
		at = &(*at)->next_in_bucket;
	return at;
}

struct path *paths_get(struct paths *paths, const struct packet *packet)
{
	struct path **at = find(paths, &packet->src, &packet->dst), *path;

	if (*at || paths->count == PATHS_MAX)
		return *at;
	path = malloc(sizeof(*path));
	if (!path)
		return NULL;
	*path = (struct path){.src = packet->src, .dst = packet->dst};
	*at = path;
	path->reverse = *find(paths, &packet->dst, &packet->src);
	if (path->reverse)
		path->reverse->reverse = path;
	paths->count++;
	STAILQ_INSERT_TAIL(&paths->all, path, link);
	return path;
}

struct tap *path_get_tap(struct path *path, const struct trace_frame *frame, uint8_t rank)
{
	struct tap *taps = path->taps;

	for (uint8_t i = 0; i < path->tap_count; i++) {
		if (taps[i].point == point_of(frame) && taps[i].rank == rank)
			return &taps[i];
	}
	if (path->tap_count == TAPS_MAX ||
	    !(taps = reallocarray(taps, path->tap_count + 1, sizeof(*taps))))
		return NULL;
	path->taps = taps;
	taps[path->tap_count] = (struct tap){.point = point_of(frame),
					     .rank = rank,
					     .hop_limit = frame->hop_limit,
					     .place = frame->envelope.place};
	return &taps[path->tap_count++];
}

/* With two clocks, now one tap and now the other may seem to be first. */
void path_add_delay(struct path *path, uint8_t first, struct tap *later, int64_t ns)
{
	struct tap *earlier = &path->taps[first];

	if (earlier->delays.count && &path->taps[earlier->leader] == later) {
		delays_add(&earlier->delays, -ns);
	} else if (!later->delays.count || later->leader == first) {
		later->leader = first;
		delays_add(&later->delays, ns);
	}
}

static double mean_ns(const struct tap *tap)
{
	return tap->delays.sum_ns / (double)tap->delays.count;
}

static const struct tap *farthest(const struct path *path)
{
	const struct tap *best = NULL;

	for (uint8_t i = 0; path && i < path->tap_count; i++) {
		const struct tap *tap = &path->taps[i];

		if (tap->delays.count && (!best || fabs(mean_ns(tap)) > fabs(mean_ns(best))))
			best = tap;
	}
	return best;
}

/* Routers say so. Without one, it is the order that makes a round trip take time. */
static bool is_nearer_than_its_leader(const struct path *path, const struct tap *tap)
{
	const struct tap *leader = &path->taps[tap->leader], *back = farthest(path->reverse);

	if (tap->hop_limit != leader->hop_limit)
		return tap->hop_limit > leader->hop_limit;
	if (back && tap->place != leader->place) {
		const uint64_t back_start = path->reverse->taps[back->leader].place;

		if (back_start == tap->place && back->place == leader->place)
			return mean_ns(tap) + mean_ns(back) < 0;
		if (back_start == leader->place && back->place == tap->place)
			return mean_ns(tap) - mean_ns(back) < 0;
	}
	return mean_ns(tap) < 0;
}

struct delays path_delays(const struct path *path)
{
	const struct tap *tap = farthest(path);

	if (!tap)
		return (struct delays){0};
	if (!is_nearer_than_its_leader(path, tap))
		return tap->delays;
	return (struct delays){tap->delays.count, -tap->delays.max_ns, -tap->delays.min_ns,
			       -tap->delays.sum_ns};
}
