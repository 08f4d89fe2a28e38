/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/dma.h"

#include <stdlib.h>
#include <unistd.h>

#include "datapath/worker.h"
#include "net/port.h"

/* DPDK has room for about a hundred ranges, which small regions would use up. */
#define LENGTH_MIN (64U << 10)
/* A NIC that sends nothing for so long is hung, or has lost its link. */
#define HUNG_NS (2 * NS_PER_SECOND)

struct dma_range {
	LIST_ENTRY(dma_range) link; /* once it is retired */
	struct mapping *pages;
	struct mapping *segment;
};

bool dma_is_wanted(const struct dp_device *device, uint64_t length)
{
	return port_abilities(device->port)->maps_dma && length >= LENGTH_MIN;
}

static bool is_in_use(const struct dma_range *range)
{
	return rte_mbuf_ext_refcnt_read(&range->pages->references) > MAPPING_OWNER;
}

static void release(struct dma_range *range)
{
	if (range->pages)
		mapping_release(range->pages);
	if (range->segment)
		mapping_release(range->segment);
	free(range);
}

/* A driver may hold frames even through a restart. Their ranges stay mapped, and pinned. */
static void reap(struct dp_device *device)
{
	for (struct dma_range *each = LIST_FIRST(&device->retired), *next; each; each = next) {
		next = LIST_NEXT(each, link);
		if (is_in_use(each))
			continue;
		atomic_thread_fence(memory_order_acquire);
		port_dma_unmap(device->port, each->pages->base);
		LIST_REMOVE(each, link);
		release(each);
	}
}

/* A page that the region only shares may belong to the next one too, so it is left out. */
struct dma_range *dma_map(struct dp_device *device, struct mapping *mapping,
			  struct mapping *segment)
{
	const size_t page = (size_t)getpagesize();
	uint8_t *start = RTE_PTR_ALIGN_CEIL(mapping->base, page);
	const uint8_t *end = RTE_PTR_ALIGN_FLOOR(mapping->base + mapping->size, page);
	struct dma_range *range = calloc(1, sizeof(*range));

	reap(device);
	if (range && start < end)
		range->pages = mapping_borrow(start, (size_t)(end - start));
	if (!range || !range->pages || port_dma_map(device->port, start, range->pages->size)) {
		if (range)
			release(range);
		device->dma_refused++;
		return NULL;
	}
	range->segment = segment;
	if (segment)
		mapping_hold(segment);
	range->pages->holes = mapping->holes;
	atomic_store_explicit(&mapping->dma, range->pages, memory_order_release);
	device->dma_mapped++;
	return range;
}

static void drain_queue(void *arg)
{
	const struct port_queue *pq = arg;

	if (port_queue_is_direct(pq))
		port_drain(pq->device->port, pq->index);
}

/* Each call also has the worker run a round, which drops the revoked frames that it holds. */
static bool await_release(const struct dp_device *device, const struct dma_range *range)
{
	const struct worker *first = device->queues[0]->worker;
	const uint64_t began = monotonic_ns();

	while (is_in_use(range) && monotonic_ns() - began < HUNG_NS) {
		for (unsigned int i = 0; i < device->queue_count; i++)
			worker_call(device->queues[i]->worker, drain_queue, device->queues[i]);
		if (is_in_use(range) && monotonic_ns() - began > WORKER_LATE_NS)
			first->while_late(first->while_late_arg);
	}
	return !is_in_use(range);
}

void dma_unmap(struct dp_device *device, struct dma_range *range)
{
	if (!await_release(device, range))
		port_restart(device->port);
	LIST_INSERT_HEAD(&device->retired, range, link);
	reap(device);
}

void dma_close(struct dp_device *device)
{
	for (struct dma_range *each = LIST_FIRST(&device->retired), *next; each; each = next) {
		next = LIST_NEXT(each, link);
		release(each);
	}
}
