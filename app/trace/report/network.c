/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/report/network.h"

#include <stdlib.h>

#define PATHS_LISTED_MAX 1000
#define PAUSERS_ON_TIMELINE_MAX 32

static json_t *describe_wrappers(const struct analysis *analysis)
{
	json_t *wrappers = json_object();

	for (enum wrapper wrapper = 0; wrapper < WRAPPER_COUNT; wrapper++) {
		if (analysis->wrapped[wrapper])
			put(&wrappers, wrapper_name(wrapper), count(analysis->wrapped[wrapper]));
	}
	return wrappers;
}

static json_t *describe_contents(const struct contents *contents)
{
	json_t *traffic = json_object();

	for (unsigned int i = 0; i < contents->count; i++)
		put(&traffic, phrase_content(&contents->kinds[i]).text,
		    count(contents->kinds[i].frames));
	if (contents->unlisted)
		put(&traffic, "of other kinds", count(contents->unlisted));
	return traffic;
}

static json_t *describe_paths(const struct paths *paths)
{
	json_t *list = json_array();
	const struct path *path;

	STAILQ_FOREACH(path, &paths->all, link) {
		const struct delays there = path_delays(path), back = path_delays(path->reverse);

		if (there.count && json_array_size(list) < PATHS_LISTED_MAX)
			append(&list,
			       json_pack("{so so so so so}", "from", host(&path->src), "to",
					 host(&path->dst), "capture_points",
					 count(path->most_sightings), "delay_us",
					 describe_delays(&there), "round_trip_us",
					 back.count ? json_real(mean_us(&there) + mean_us(&back))
						    : json_null()));
	}
	return list;
}

static void put_pauser(json_t **object, const struct pauser *pauser)
{
	const struct station *station = pauser->station;

	put(object, "mac", json_string(phrase_mac(station->mac).text));
	put(object, "address", station->has_address ? host(&station->address) : json_null());
	put(object, "priority", known(pauser->priority != PRIORITY_ALL, pauser->priority));
}

static json_t *describe_pauser(const struct pauser *pauser)
{
	json_t *object = json_object();

	put_pauser(&object, pauser);
	put(&object, "frames", count(pauser->frames));
	put(&object, "pauses", count(pauser->count));
	put(&object, "paused_us", json_real((double)pauser->total_ns / 1e3));
	put(&object, "longest_us",
	    json_real((double)(pauser->longest.end_ns - pauser->longest.start_ns) / 1e3));
	put(&object, "expired", count(pauser->expired));
	put(&object, "link_bps", known(pauser->expired, pauser->link_bps));
	put(&object, "never_ends", json_boolean(pauser->never_ends));
	return object;
}

static json_t *describe_pauses(const struct pauses *pauses)
{
	const struct pauser *pauser;
	json_t *list = json_array();

	STAILQ_FOREACH(pauser, &pauses->all, link)
		append(&list, describe_pauser(pauser));
	return list;
}

struct entry {
	const struct timeline_event *event;
	const char *kind;
	const struct pauser *pauser; /* or NULL */
};

static struct entry *add_entries(struct entry *end, const struct timeline *timeline,
				 const char *kind, const struct pauser *pauser)
{
	for (unsigned int i = 0; i < timeline->count; i++)
		*end++ = (struct entry){&timeline->events[i], kind, pauser};
	return end;
}

static int by_time(const void *left, const void *right)
{
	const struct timeline_event *a = ((const struct entry *)left)->event;
	const struct timeline_event *b = ((const struct entry *)right)->event;

	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	return (a->frame > b->frame) - (a->frame < b->frame);
}

static json_t *describe_entry(const struct analysis *analysis, const struct entry *entry)
{
	const struct timeline_event *event = entry->event;
	json_t *object = json_pack(
		"{ss so sf sf so}", "kind", entry->kind, "frame", count(event->frame), "start",
		seconds_at(analysis, event->start_ns), "seconds",
		(double)(event->end_ns - event->start_ns) / 1e9, "count", count(event->count));

	if (entry->pauser)
		put_pauser(&object, entry->pauser);
	return object;
}

static json_t *describe_timeline(const struct analysis *analysis)
{
	static const char *const kinds[HAPPENING_COUNT] = {"cnp", "ce_mark", "stall"};
	const struct pauser *pauser = STAILQ_FIRST(&analysis->pauses.all);
	struct entry *entries =
		calloc((HAPPENING_COUNT + PAUSERS_ON_TIMELINE_MAX) * TIMELINE_EVENTS_MAX,
		       sizeof(*entries));
	struct entry *end = entries;
	json_t *list;

	if (!entries)
		return NULL;
	for (enum happening happening = 0; happening < HAPPENING_COUNT; happening++)
		end = add_entries(end, &analysis->timelines[happening], kinds[happening], NULL);
	for (unsigned int i = 0; pauser && i < PAUSERS_ON_TIMELINE_MAX;
	     pauser = STAILQ_NEXT(pauser, link)) {
		end = add_entries(end, &pauser->timeline, "pause", pauser);
		i += pauser->count > 0;
	}
	qsort(entries, (size_t)(end - entries), sizeof(*entries), by_time);

	list = json_array();
	for (const struct entry *entry = entries; entry < end; entry++)
		append(&list, describe_entry(analysis, entry));
	free(entries);
	return list;
}

void put_network(json_t **report, const struct analysis *analysis)
{
	put(report, "encapsulations", describe_wrappers(analysis));
	put(report, "other_traffic", describe_contents(&analysis->contents));
	put(report, "paths", describe_paths(&analysis->copies.paths));
	put(report, "pauses", describe_pauses(&analysis->pauses));
	put(report, "timeline", describe_timeline(analysis));
}
