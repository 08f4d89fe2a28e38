/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/impair.h"

#include <errno.h>
#include <stdlib.h>

#include "control/client.h"
#include "control/device.h"
#include "control/capture.h"
#include "datapath/port_queue.h"

_Static_assert(ABI_IMPAIRMENT_MAX == IMPAIRMENT_TEXT_MAX, "a request holds any impairment");

enum stream {
	STREAM_OUTGOING,
	STREAM_TURNING,
	STREAM_INCOMING,
	STREAMS,
};

/* A port queue's, from the first impairment on, so that counters and held frames outlast a change.
 */
struct impairers {
	uint32_t passed; /* frames at the front of the queue to the port that have been through */
	struct impairer streams[STREAMS];
};

static uint32_t pass(struct port_queue *pq, enum stream stream, struct rte_mbuf **frames,
		     uint32_t count, uint32_t room)
{
	return impairer_pass(&pq->impairers->streams[stream], frames, count, room,
			     pq->transport.now);
}

bool impair_outgoing(struct port_queue *pq)
{
	struct frame_queue *queue = &pq->transport.to_port;
	const uint32_t passed = pq->impairers->passed;
	const uint32_t fresh = queue->count - passed;

	queue->count = passed +
		       pass(pq, STREAM_OUTGOING, queue->frames + passed, fresh, TX_BATCH - passed);
	return fresh > 0;
}

void impair_dropped(struct port_queue *pq, uint32_t position)
{
	if (position < pq->impairers->passed)
		pq->impairers->passed--;
}

void impair_outgoing_settle(struct port_queue *pq)
{
	struct impairers *impairers = pq->impairers;

	impairers->passed = pq->transport.to_port.count;
	if (!impairers->streams[0].impairment->rule_count && !impairers->passed &&
	    impair_deadline(pq) == UINT64_MAX)
		pq->impaired = false;
}

void impair_turning(struct port_queue *pq)
{
	struct frame_queue *queue = &pq->transport.to_self;

	queue->count = pass(pq, STREAM_TURNING, queue->frames, queue->count, TX_BATCH);
}

uint32_t impair_injected(struct port_queue *pq, struct rte_mbuf **frames, uint32_t count)
{
	uint32_t left = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (frames[i]->port == CAPTURE_UNSEEN) {
			frames[i]->port = RTE_MBUF_PORT_INVALID;
			pass(pq, STREAM_TURNING, &frames[i], 1, 0);
		} else {
			frames[left++] = frames[i];
		}
	}
	return left;
}

uint32_t impair_incoming(struct port_queue *pq, struct rte_mbuf **frames, uint32_t count,
			 uint32_t room)
{
	return pass(pq, STREAM_INCOMING, frames, count, room);
}

uint64_t impair_deadline(const struct port_queue *pq)
{
	uint64_t deadline = UINT64_MAX;

	for (enum stream i = 0; i < STREAMS; i++) {
		/* Behind a full port nothing can leave, and the worker naps until there is room. */
		if (i != STREAM_OUTGOING || !pq->transport.to_port.count)
			deadline = RTE_MIN(deadline, impairer_deadline(&pq->impairers->streams[i]));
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

static int equip_port_queues(struct device *device, struct error *error)
{
	for (unsigned int i = 0; i < device->dp.queue_count; i++) {
		struct port_queue *pq = device->dp.queues[i];

		if (!pq->impairers)
			pq->impairers = create_impairers(&device->engine->pools);
		if (!pq->impairers)
			return error_set(error, ENOMEM, "the daemon is out of memory");
	}
	return 0;
}

static void follow_device(void *arg)
{
	struct port_queue *pq = arg;

	for (enum stream i = 0; i < STREAMS; i++)
		impairer_follow(&pq->impairers->streams[i],
				container_of(pq->device, struct device, dp)->impairment,
				pq->worker->index * STREAMS + i);
	pq->impairers->passed = pq->transport.to_port.count;
	pq->impaired = true;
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
		result = equip_port_queues(device, error);
	if (result) {
		free(impairment);
		return result;
	}
	device->impairment = impairment;
	for (unsigned int i = 0; i < device->dp.queue_count; i++)
		worker_call(device->dp.queues[i]->worker, follow_device, device->dp.queues[i]);
	free(old);
	engine_log(device->engine, "%s: impairment: %s", device->config->name, impairment->text);
	return 0;
}

void impair_close(struct device *device)
{
	for (unsigned int i = 0; i < device->dp.queue_count; i++) {
		struct impairers *impairers = device->dp.queues[i]->impairers;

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
	for (unsigned int i = 0; device->impairment && i < device->dp.queue_count; i++)
		worker_inspect(device->dp.queues[i]->worker, add_counters,
			       &(struct impair_tally){device->dp.queues[i]->impairers, counters});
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
