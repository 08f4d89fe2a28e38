/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/capture.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "abi/shared_memory.h"
#include "control/client.h"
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

static struct capture *create(struct request *req, struct device *device)
{
	const int fd = abi_memory_create("uroce-capture",
					 device->dp.queue_count * sizeof(struct abi_capture_ring));
	struct capture *capture;

	if (!request_attach_fd(req, fd))
		return NULL;
	capture = aligned_alloc(alignof(struct capture), sizeof(*capture));
	if (!capture || abi_memory_map(fd, &capture->rings, &capture->size)) {
		request_fail(req, ENOMEM, "the daemon is out of memory");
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
			.snap_len = RTE_MIN(req->cmd.capture.snap_len, ABI_CAPTURE_SNAP_MAX),
		};
	return capture;
}

void capture_cmd_start(struct request *req)
{
	struct client *client = req->client;
	struct device *device = request_find_device(req, req->cmd.capture.device);

	if (!device)
		return;
	if (!client_is_owner(client))
		request_fail(
			req, EPERM,
			"a capture shows every client's data, so only the daemon's own user or "
			"root may take one");
	else if (client->capture || device->is_captured)
		request_fail(req, EBUSY, "another capture of that device is running");
	else
		client->capture = create(req, device);
	if (req->reply.error)
		return;

	set_taps(client->capture, true);
	req->reply.devices.count = 1;
	device_describe(device, &req->reply.devices.list[0]);
}

void capture_stop(struct capture *capture)
{
	set_taps(capture, false);
	munmap(capture->rings, capture->size);
	free(capture);
}
