/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/queue/replay.h"

#include <errno.h>

#include "abi/limits.h"

static const struct {
	uint32_t entries;
	uint32_t tables;
} sizes[REPLAY_SIZES] = {{REPLAY_ENTRIES_MIN, LIMIT_QP}, {2048, 256}, {REPLAY_ENTRIES_MAX, 32}};

int replay_slabs_init(struct slab slabs[REPLAY_SIZES])
{
	for (unsigned int i = 0; i < REPLAY_SIZES; i++) {
		if (slab_init(&slabs[i], sizes[i].entries * sizeof(struct replay_entry),
			      sizes[i].tables))
			return -ENOMEM;
	}
	return 0;
}

void replay_grow(struct replay *replay, struct slab slabs[REPLAY_SIZES], uint32_t wanted)
{
	while (replay_room(replay) < wanted && replay->size + 1 < REPLAY_SIZES) {
		const uint8_t size = replay->size + 1;
		struct replay_entry *entries = slab_alloc(&slabs[size]);

		if (!entries)
			return;
		for (uint32_t i = 0; i < replay_count(replay); i++)
			entries[i] = *replay_at(replay, replay->head + i);
		if (replay->entries)
			slab_free(&slabs[replay->size], replay->entries);
		replay->entries = entries;
		replay->base = replay->head;
		replay->mask = (uint16_t)(sizes[size].entries - 1);
		replay->size = size;
	}
}

void replay_release(struct replay *replay, struct slab slabs[REPLAY_SIZES])
{
	if (replay->entries && !replay_count(replay)) {
		slab_free(&slabs[replay->size], replay->entries);
		replay->entries = NULL;
		replay->size = 0;
	}
}

void replay_pop(struct replay *replay, struct slab slabs[REPLAY_SIZES])
{
	struct rte_mbuf *source = replay_oldest(replay)->source;

	if (source)
		rte_pktmbuf_free_seg(source);
	if (++replay->head == replay->tail)
		replay_release(replay, slabs);
}

void replay_shed(struct replay *replay)
{
	for (uint32_t i = replay->head; i != replay->tail; i++) {
		struct replay_entry *entry = replay_at(replay, i);

		rte_pktmbuf_free(entry->source);
		entry->source = NULL;
	}
}
