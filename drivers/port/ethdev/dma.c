/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets the device read memory that is not DPDK's, at an IOVA that is its address. */
#define ALLOW_EXPERIMENTAL_API /* rte_dev_dma_map() */

#include <errno.h>
#include <stdlib.h>

#include <rte_memory.h>

#include "port/ethdev/ethdev.h"

struct dma_entry {
	LIST_ENTRY(dma_entry) next;
	void *base;
	size_t len;
};

static int overlaps(const struct rte_memseg_list *list, void *arg)
{
	const struct dma_entry *entry = arg;
	const uintptr_t ours = (uintptr_t)entry->base, theirs = (uintptr_t)list->base_va;

	return ours < theirs + list->len && theirs < ours + entry->len;
}

/* DPDK takes a range that is mapped already for a success, and unmapping either would undo both. */
static int map(struct rte_device *device, struct dma_entry *entry)
{
	/* EAL keeps a record of each page, so it is told the largest size that fits. */
	const size_t page = (size_t)1 << __builtin_ctzl((uintptr_t)entry->base | entry->len);

	if (rte_memseg_list_walk(overlaps, entry))
		return -EEXIST;
	if (rte_extmem_register(entry->base, entry->len, NULL, 0, page) < 0)
		return -ENOSPC;
	if (rte_dev_dma_map(device, entry->base, (uintptr_t)entry->base, entry->len) == 0)
		return 0;
	(void)rte_extmem_unregister(entry->base, entry->len);
	return -ENOMEM;
}

int ethdev_dma_map(struct port *port, void *base, size_t len)
{
	struct ethdev *self = port->priv;
	struct dma_entry *entry;
	int result;

	if (!self->device)
		return -ENODEV;
	entry = malloc(sizeof(*entry));
	if (!entry)
		return -ENOMEM;
	*entry = (struct dma_entry){.base = base, .len = len};
	result = map(self->device, entry);
	if (result)
		free(entry);
	else
		LIST_INSERT_HEAD(&self->dma_entries, entry, next);
	return result;
}

/* A range that stays mapped stays registered too, so that its addresses are never mapped anew. */
static void unmap(const struct ethdev *self, struct dma_entry *entry)
{
	if (rte_dev_dma_unmap(self->device, entry->base, (uintptr_t)entry->base, entry->len) == 0)
		(void)rte_extmem_unregister(entry->base, entry->len);
	LIST_REMOVE(entry, next);
	free(entry);
}

void ethdev_dma_unmap(struct port *port, void *base)
{
	const struct ethdev *self = port->priv;
	struct dma_entry *entry = LIST_FIRST(&self->dma_entries);

	while (entry && entry->base != base)
		entry = LIST_NEXT(entry, next);
	if (entry)
		unmap(self, entry);
}

void ethdev_dma_unmap_all(struct port *port)
{
	const struct ethdev *self = port->priv;

	for (struct dma_entry *each = LIST_FIRST(&self->dma_entries), *next; each; each = next) {
		next = LIST_NEXT(each, next);
		unmap(self, each);
	}
}
