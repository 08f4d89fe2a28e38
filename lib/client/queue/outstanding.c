/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/queue/outstanding.h"

/* One lap of the table, up to the newest ticket, passes every one that is open. */
static struct ticket *next_open(struct tickets *tickets)
{
	const uint32_t end = tickets->issued;

	if (end - tickets->flushed > tickets->count)
		tickets->flushed = end - tickets->count;
	for (; tickets->flushed != end; tickets->flushed++) {
		if (ticket_at(tickets, tickets->flushed)->open)
			return ticket_at(tickets, tickets->flushed);
	}
	return NULL;
}

bool tickets_any_open(struct tickets *tickets)
{
	return next_open(tickets);
}

bool tickets_flush_one(struct tickets *tickets, uint64_t *wr_id)
{
	struct ticket *ticket = next_open(tickets);

	if (!ticket)
		return false;
	*wr_id = ticket->wr_id;
	ticket->open = 0;
	return true;
}

void tickets_close_all(struct tickets *tickets)
{
	for (uint32_t i = 0; i < tickets->count; i++)
		atomic_store_explicit(&tickets->table[i].open, 0, memory_order_relaxed);
}
