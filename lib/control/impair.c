/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/impair.h"

#include <errno.h>
#include <stdlib.h>

#include "control/client.h"
#include "port/impair/impair_queue.h"

_Static_assert(ABI_IMPAIRMENT_MAX == IMPAIRMENT_TEXT_MAX, "a request holds any impairment");

static int create_queues(struct device *device, struct error *error)
{
	for (unsigned int i = 0; i < device->dp.queue_count; i++) {
		if (!device->impair_queues[i])
			device->impair_queues[i] =
				impair_queue_create(device->port, i, device->pools->large_frames);
		if (!device->impair_queues[i])
			return error_set(error, ENOMEM, "the daemon is out of memory");
	}
	return 0;
}

static void apply_impairment(void *arg)
{
	const struct port_queue *pq = arg;
	const struct device *device = container_of(pq->device, struct device, dp);

	impair_queue_set(device->impair_queues[pq->index], device->impairment);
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
		result = create_queues(device, error);
	if (result) {
		free(impairment);
		return result;
	}
	device->impairment = impairment;
	for (unsigned int i = 0; i < device->dp.queue_count; i++)
		worker_call(device->dp.queues[i]->worker, apply_impairment, device->dp.queues[i]);
	free(old);
	log_info(&device->control->log, "%s: impairment: %s", device->config->name,
		 impairment->text);
	return 0;
}

void impair_close(struct device *device)
{
	for (unsigned int i = 0; i < device->dp.queue_count; i++)
		impair_queue_destroy(device->impair_queues[i]);
	free(device->impairment);
}

void impair_read_counters(struct device *device, uint64_t counters[IMPAIR_COUNTERS])
{
	memset(counters, 0, IMPAIR_COUNTERS * sizeof(counters[0]));
	for (unsigned int i = 0; device->impairment && i < device->dp.queue_count; i++)
		impair_queue_add_counters(device->impair_queues[i], counters);
}

void impair_cmd_set(struct request *req)
{
	const struct abi_impair *request = &req->cmd.impair;
	struct device *device = request_find_device(req, request->device);
	struct error error;

	if (!device)
		return;
	if (request->change && !client_is_owner(req->client)) {
		request_fail(req, EPERM, "only the daemon's own user or root may impair a device");
	} else if (request->change) {
		const int result = impair_device(device, request->text, &error);

		if (result)
			request_fail(req, -result, "%s", error.text);
	}
	snprintf(req->reply.impairment, sizeof(req->reply.impairment), "%s",
		 device->impairment ? device->impairment->text : "off");
}
