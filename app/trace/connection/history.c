/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/connection/history.h"

#include <stdlib.h>
#include <sys/param.h>

static struct psn_record *slot_of(const struct history *history, int64_t position)
{
	return &history->slots[position & (history->size - 1)];
}

struct psn_record *history_find(const struct history *history, int64_t position)
{
	struct psn_record *slot = history->size ? slot_of(history, position) : NULL;

	return slot && slot->position == position ? slot : NULL;
}

void history_forget(struct history *history)
{
	*history->slots_in_all -= history->size;
	free(history->slots);
	history->slots = NULL;
	history->size = 0;
}

static bool grow(struct history *history)
{
	struct history larger = *history;

	larger.size = history->size ? history->size * 2 : 4;
	larger.slots = calloc(larger.size, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (uint32_t i = 0; i < history->size; i++) {
		if (history->slots[i].position)
			*slot_of(&larger, history->slots[i].position) = history->slots[i];
	}
	history_forget(history);
	*larger.slots_in_all += larger.size;
	*history = larger;
	return true;
}

struct psn_record *history_claim(struct history *history, int64_t position)
{
	struct psn_record *slot = history_find(history, position);

	if (slot)
		return slot;
	while (!history->size || (history->size < MAX(HISTORY_MIN, history->window) &&
				  slot_of(history, position)->position)) {
		if (!grow(history))
			return NULL;
	}
	slot = slot_of(history, position);
	*slot = (struct psn_record){.position = position};
	return slot;
}

void history_widen(struct history *history, int64_t window)
{
	if (window > history->window)
		history->window = (uint32_t)MIN(window, HISTORY_MAX);
}
