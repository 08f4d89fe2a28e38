/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/replay.h"

void replay_pop(struct replay *replay, struct stock *stock)
{
	struct rte_mbuf *source = replay_oldest(replay)->source;

	if (source)
		rte_pktmbuf_free_seg(source);
	if (replay->cursor == replay->head)
		replay->cursor++;
	if (++replay->head == replay->tail) {
		stock_return(stock, replay->entries);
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
