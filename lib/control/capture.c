/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/capture.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "abi/capture.h"
#include "abi/shared_memory.h"
#include "control/client.h"
#include "control/device.h"
#include "datapath/port_queue.h"

/* The client can write anywhere in the ring, so the counts that matter are kept here. */
struct tap {
	alignas(CACHE_LINE) struct abi_capture_ring *ring;
	struct port_queue *pq;
	uint64_t written;
	uint64_t missed;
	uint32_t snap_len;
	uint32_t waiting; /* recorded, but not yet taken by the port */
};

struct capture {
	struct device *device;
	void *rings;
	size_t size;
	struct tap taps[LIMIT_WORKERS];
};

static void copy_frame(struct abi_capture_record *record, const struct rte_mbuf *frame,
		       uint32_t len)
{
	const void *bytes = rte_pktmbuf_read(frame, 0, len, record->bytes);

	/* Only a chain is gathered for us. */
	if (bytes && bytes != record->bytes)
		memcpy(record->bytes, bytes, len);
	record->captured_len = len;
	record->wire_len = frame->pkt_len;
}

static void record_frames(struct tap *tap, struct rte_mbuf **frames, uint32_t count)
{
	const uint64_t read = atomic_load_explicit(&tap->ring->read, memory_order_acquire);
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	for (uint32_t i = 0; i < count; i++) {
		struct abi_capture_record *record = abi_capture_record_at(tap->ring, tap->written);
		const uint32_t len = RTE_MIN(frames[i]->pkt_len, tap->snap_len);

		if (tap->written + abi_capture_record_len(len) - read > ABI_CAPTURE_RING_LEN) {
			tap->missed++;
			continue;
		}
		record->time_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
		copy_frame(record, frames[i], len);
		tap->written += abi_capture_record_len(len);
	}
	atomic_store_explicit(&tap->ring->missed, tap->missed, memory_order_relaxed);
	atomic_store_explicit(&tap->ring->written, tap->written, memory_order_release);
}

void capture_received(struct tap *tap, struct rte_mbuf **frames, uint32_t count, bool handed)
{
	if (!handed) {
		record_frames(tap, frames, count);
		return;
	}
	for (uint32_t i = 0; i < count; i++) {
		if (frames[i]->port == CAPTURE_UNSEEN) {
			frames[i]->port = RTE_MBUF_PORT_INVALID;
			record_frames(tap, &frames[i], 1);
		}
	}
}

void capture_offered(struct tap *tap, struct rte_mbuf **frames, uint32_t count)
{
	if (count > tap->waiting)
		record_frames(tap, frames + tap->waiting, count - tap->waiting);
	tap->waiting = count;
}

void capture_taken(struct tap *tap, uint32_t count)
{
	tap->waiting -= count;
}

void capture_dropped(struct tap *tap, uint32_t position)
{
	if (position < tap->waiting)
		tap->waiting--;
}

static void toggle_tap(void *arg)
{
	struct tap *tap = arg;

	tap->pq->tap = tap->pq->tap ? NULL : tap;
}

static void toggle_taps(struct capture *capture)
{
	for (unsigned int i = 0; i < capture->device->dp.queue_count; i++)
		worker_call(capture->taps[i].pq->worker, toggle_tap, &capture->taps[i]);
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
	/* This spares the workers the page faults. A kernel before 5.14 can't, and that is all. */
	madvise(capture->rings, capture->size, MADV_POPULATE_WRITE);

	capture->device = device;
	for (unsigned int i = 0; i < device->dp.queue_count; i++)
		capture->taps[i] = (struct tap){
			.ring = (struct abi_capture_ring *)capture->rings + i,
			.pq = device->dp.queues[i],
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
	else if (client->capture || device->dp.queues[0]->tap)
		call_refuse(call, EBUSY, "another capture of that device is running");
	else
		client->capture = create(call, device);
	if (call->reply.error)
		return;

	toggle_taps(client->capture);
	call->reply.devices.count = 1;
	device_describe(device, &call->reply.devices.list[0]);
}

void capture_stop(struct capture *capture)
{
	toggle_taps(capture);
	munmap(capture->rings, capture->size);
	free(capture);
}
