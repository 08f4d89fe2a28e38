/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/queue/outstanding.h"

/* One lap of the table, up to the newest tag, passes every outstanding receive. */
static struct outstanding_recv *next_open(struct outstanding *outstanding)
{
	const uint32_t end = outstanding->issued;

	if (end - outstanding->flushed > outstanding->count)
		outstanding->flushed = end - outstanding->count;
	for (; outstanding->flushed != end; outstanding->flushed++) {
		if (outstanding_at(outstanding, outstanding->flushed)->open)
			return outstanding_at(outstanding, outstanding->flushed);
	}
	return NULL;
}

/* Tags that had entries of their own in the smaller table have them in the larger. */
struct outstanding_recv *outstanding_move(struct outstanding *outstanding,
					  struct outstanding_recv *table, uint32_t count)
{
	struct outstanding_recv *old = outstanding->table;

	for (uint32_t i = 0; i < outstanding->count; i++) {
		if (old[i].open)
			table[old[i].open & (count - 1)] = old[i];
	}
	outstanding->table = table;
	outstanding->count = count;
	return old;
}

bool outstanding_any(struct outstanding *outstanding)
{
	return next_open(outstanding);
}

bool outstanding_flush_one(struct outstanding *outstanding, uint64_t *wr_id)
{
	struct outstanding_recv *recv = next_open(outstanding);

	if (!recv)
		return false;
	*wr_id = recv->wr_id;
	recv->open = 0;
	return true;
}

void outstanding_clear(struct outstanding *outstanding)
{
	for (uint32_t i = 0; i < outstanding->count; i++)
		atomic_store_explicit(&outstanding->table[i].open, 0, memory_order_relaxed);
}
