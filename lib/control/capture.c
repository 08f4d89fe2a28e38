/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/capture.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "abi/shared_memory.h"
#include "control/client.h"
#include "control/device.h"
#include "datapath/worker.h"
#include "port/capture/tap.h"

struct capture {
	struct device *device;
	void *rings;
	size_t size;
	struct tap taps[LIMIT_WORKERS];
};

static void wrap(void *wrapper)
{
	port_wrap(wrapper);
}

static void unwrap(void *wrapper)
{
	port_unwrap(wrapper);
}

static void set_taps(struct capture *capture, bool on)
{
	struct device *device = capture->device;

	for (unsigned int i = 0; i < device->dp.queue_count; i++)
		worker_call(device->dp.queues[i]->worker, on ? wrap : unwrap,
			    &capture->taps[i].wrapper);
	device->is_captured = on;
}

static struct capture *create(struct call *call, struct device *device)
{
	const int fd = abi_memory_create("uroce-capture",
					 device->dp.queue_count * sizeof(struct abi_capture_ring));
	struct capture *capture;

	if (!call_attach(call, fd))
		return NULL;
	capture = aligned_alloc(alignof(struct capture), sizeof(*capture));
	if (!capture || abi_memory_map(fd, &capture->rings, &capture->size)) {
		call_refuse(call, ENOMEM, "the daemon is out of memory");
		free(capture);
		return NULL;
	}
	/* This spares the workers the page faults. Before Linux 5.14 it fails, harmlessly. */
	madvise(capture->rings, capture->size, MADV_POPULATE_WRITE);

	capture->device = device;
	for (unsigned int i = 0; i < device->dp.queue_count; i++)
		capture->taps[i] = (struct tap){
			.wrapper = {.ops = &tap_ops, .port = device->port, .queue = i},
			.ring = (struct abi_capture_ring *)capture->rings + i,
			.snap_len = RTE_MIN(call->request.capture.snap_len, ABI_CAPTURE_SNAP_MAX),
		};
	return capture;
}

void capture_serve_start(struct call *call)
{
	struct client *client = call->client;
	struct device *device = call_find_device(call, call->request.capture.device);

	if (!device)
		return;
	if (!client_is_owner(client))
		call_refuse(call, EPERM,
			    "a capture shows every client's data, so only the daemon's own user or "
			    "root may take one");
	else if (client->capture || device->is_captured)
		call_refuse(call, EBUSY, "another capture of that device is running");
	else
		client->capture = create(call, device);
	if (call->reply.error)
		return;

	set_taps(client->capture, true);
	call->reply.devices.count = 1;
	device_describe(device, &call->reply.devices.list[0]);
}

void capture_stop(struct capture *capture)
{
	set_taps(capture, false);
	munmap(capture->rings, capture->size);
	free(capture);
}
