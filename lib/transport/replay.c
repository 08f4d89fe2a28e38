/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/replay.h"

#include <errno.h>
#include <sys/mman.h>

#include "abi/limits.h"

#define STOCK_BYTES ((size_t)LIMIT_QP * REPLAY_ENTRIES * sizeof(struct replay_entry))

int replay_stock_init(struct replay_stock *stock)
{
	void *base = mmap(NULL, STOCK_BYTES, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (base == MAP_FAILED)
		return -ENOMEM;
	*stock = (struct replay_stock){.base = base};
	return 0;
}

void replay_stock_fini(struct replay_stock *stock)
{
	if (stock->base)
		munmap(stock->base, STOCK_BYTES);
}

static struct replay_entry *borrow_ring(struct replay_stock *stock)
{
	void *ring = stock->free_list;

	if (!ring)
		return stock->base + (size_t)stock->used++ * REPLAY_ENTRIES;
	memcpy(&stock->free_list, ring, sizeof(stock->free_list));
	return ring;
}

static void return_ring(struct replay_stock *stock, void *ring)
{
	memcpy(ring, &stock->free_list, sizeof(stock->free_list));
	stock->free_list = ring;
}

struct replay_entry *replay_push(struct replay *replay, struct replay_stock *stock)
{
	if (!replay->entries)
		replay->entries = borrow_ring(stock);
	return replay_at(replay, replay->tail++);
}

void replay_pop(struct replay *replay, struct replay_stock *stock)
{
	struct rte_mbuf *source = replay_oldest(replay)->source;

	if (source)
		rte_pktmbuf_free_seg(source);
	if (replay->cursor == replay->head)
		replay->cursor++;
	if (++replay->head == replay->tail) {
		return_ring(stock, replay->entries);
		*replay = (struct replay){0};
	}
}

void replay_shed(struct replay *replay)
{
	for (uint32_t i = replay->head; i != replay->tail; i++) {
		struct replay_entry *entry = replay_at(replay, i);

		rte_pktmbuf_free(entry->source);
		entry->source = NULL;
	}
}
