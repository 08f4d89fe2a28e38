/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/impair.h"

#include <errno.h>
#include <stdlib.h>

#include "control/client.h"
#include "control/device.h"
#include "datapath/capture.h"
#include "datapath/port_queue.h"

_Static_assert(ABI_IMPAIRMENT_MAX == IMPAIRMENT_TEXT_MAX, "a request holds any impairment");

enum stream {
	STREAM_OUTGOING,
	STREAM_TURNING,
	STREAM_INCOMING,
	STREAMS,
};

/* A station's, from the first impairment on, so that counters and held frames outlast a change. */
struct impairers {
	uint32_t passed; /* frames at the front of the queue to the port that have been through */
	struct impairer streams[STREAMS];
};

static uint32_t pass(struct station *station, enum stream stream, struct rte_mbuf **frames,
		     uint32_t count, uint32_t room)
{
	return impairer_pass(&station->impairers->streams[stream], frames, count, room,
			     station->lane.now);
}

bool impair_outgoing(struct station *station)
{
	struct frame_queue *queue = &station->lane.to_port;
	const uint32_t passed = station->impairers->passed;
	const uint32_t fresh = queue->count - passed;

	queue->count = passed + pass(station, STREAM_OUTGOING, queue->frames + passed, fresh,
				     LANE_FRAMES - passed);
	return fresh > 0;
}

void impair_dropped(struct station *station, uint32_t position)
{
	if (position < station->impairers->passed)
		station->impairers->passed--;
}

void impair_outgoing_settle(struct station *station)
{
	struct impairers *impairers = station->impairers;

	impairers->passed = station->lane.to_port.count;
	if (!impairers->streams[0].impairment->rule_count && !impairers->passed &&
	    impair_deadline(station) == UINT64_MAX)
		station->impaired = false;
}

void impair_turning(struct station *station)
{
	struct frame_queue *queue = &station->lane.to_self;

	queue->count = pass(station, STREAM_TURNING, queue->frames, queue->count, LANE_FRAMES);
}

uint32_t impair_injected(struct station *station, struct rte_mbuf **frames, uint32_t count)
{
	uint32_t left = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (frames[i]->port == CAPTURE_UNSEEN) {
			frames[i]->port = RTE_MBUF_PORT_INVALID;
			pass(station, STREAM_TURNING, &frames[i], 1, 0);
		} else {
			frames[left++] = frames[i];
		}
	}
	return left;
}

uint32_t impair_incoming(struct station *station, struct rte_mbuf **frames, uint32_t count,
			 uint32_t room)
{
	return pass(station, STREAM_INCOMING, frames, count, room);
}

uint64_t impair_deadline(const struct station *station)
{
	uint64_t deadline = UINT64_MAX;

	for (enum stream i = 0; i < STREAMS; i++) {
		/* Behind a full port nothing can leave, and the worker naps until there is room. */
		if (i != STREAM_OUTGOING || !station->lane.to_port.count)
			deadline = RTE_MIN(deadline,
					   impairer_deadline(&station->impairers->streams[i]));
	}
	return deadline;
}

static struct impairers *create_impairers(const struct pools *pools)
{
	static const enum direction directions[STREAMS] = {
		[STREAM_OUTGOING] = DIRECTION_TX,
		[STREAM_TURNING] = DIRECTION_BOTH,
		[STREAM_INCOMING] = DIRECTION_RX,
	};
	struct impairers *impairers = calloc(1, sizeof(*impairers));

	for (enum stream i = 0; impairers && i < STREAMS; i++) {
		impairers->streams[i].direction = directions[i];
		impairers->streams[i].copies = pools->large_frames;
	}
	return impairers;
}

static int equip_stations(struct device *device, struct error *error)
{
	for (unsigned int i = 0; i < device->station_count; i++) {
		struct station *station = device->stations[i];

		if (!station->impairers)
			station->impairers = create_impairers(&device->engine->pools);
		if (!station->impairers)
			return error_set(error, ENOMEM, "the daemon is out of memory");
	}
	return 0;
}

static void follow_device(void *arg)
{
	struct station *station = arg;

	for (enum stream i = 0; i < STREAMS; i++)
		impairer_follow(&station->impairers->streams[i], station->device->impairment,
				station->worker->index * STREAMS + i);
	station->impairers->passed = station->lane.to_port.count;
	station->impaired = true;
}

int impair_device(struct device *device, const char *text, struct error *error)
{
	struct impairment *old = device->impairment;
	struct impairment *impairment = malloc(sizeof(*impairment));
	int result;

	if (!impairment)
		return error_set(error, ENOMEM, "the daemon is out of memory");
	result = impairment_parse(impairment, text, error);
	if (!result)
		result = equip_stations(device, error);
	if (result) {
		free(impairment);
		return result;
	}
	device->impairment = impairment;
	for (unsigned int i = 0; i < device->station_count; i++)
		worker_call(device->stations[i]->worker, follow_device, device->stations[i]);
	free(old);
	engine_log(device->engine, "%s: impairment: %s", device->config->name, impairment->text);
	return 0;
}

void impair_close(struct device *device)
{
	for (unsigned int i = 0; i < device->station_count; i++) {
		struct impairers *impairers = device->stations[i]->impairers;

		for (enum stream stream = 0; impairers && stream < STREAMS; stream++)
			impairer_clear(&impairers->streams[stream]);
		free(impairers);
	}
	free(device->impairment);
}

struct impair_tally {
	const struct impairers *impairers;
	uint64_t *sums;
};

static void add_counters(void *arg)
{
	const struct impair_tally *tally = arg;

	for (enum stream stream = 0; stream < STREAMS; stream++) {
		for (enum impair_counter i = 0; i < IMPAIR_COUNTERS; i++)
			tally->sums[i] += tally->impairers->streams[stream].counters[i];
	}
}

void impair_read_counters(struct device *device, uint64_t counters[IMPAIR_COUNTERS])
{
	memset(counters, 0, IMPAIR_COUNTERS * sizeof(counters[0]));
	for (unsigned int i = 0; device->impairment && i < device->station_count; i++)
		worker_inspect(device->stations[i]->worker, add_counters,
			       &(struct impair_tally){device->stations[i]->impairers, counters});
}

void impair_serve(struct call *call)
{
	const struct abi_impair *request = &call->request.impair;
	struct device *device = call_find_device(call, request->device);
	struct error error;

	if (!device)
		return;
	if (request->change && !client_is_owner(call->client)) {
		call_refuse(call, EPERM, "only the daemon's own user or root may impair a device");
	} else if (request->change) {
		const int result = impair_device(device, request->text, &error);

		if (result)
			call_refuse(call, -result, "%s", error.text);
	}
	snprintf(call->reply.impairment, sizeof(call->reply.impairment), "%s",
		 device->impairment ? device->impairment->text : "off");
}
