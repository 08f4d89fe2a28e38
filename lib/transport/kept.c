/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/kept.h"

#include "transport/lane.h"

#define LIFETIME_NS 100000000

/* The link that should lead to this PSN. Most packets come in order, so the end is tried first. */
static struct kept_packet **find_place(struct kept *kept, uint32_t psn)
{
	struct kept_packet **link = &kept->first;

	if (kept->first && psn_before(kept->last->packet.headers.psn, psn))
		return &kept->last->next;
	while (*link && psn_before((*link)->packet.headers.psn, psn))
		link = &(*link)->next;
	return link;
}

bool kept_add(struct kept *kept, struct lane *lane, const struct packet *packet,
	      uint32_t expected_psn)
{
	const uint32_t psn = packet->headers.psn;
	struct kept_packet **link;
	struct kept_packet *copy;
	void *object;

	if (!(packet->traits & (IS_SEND | IS_WRITE)) || packet->payload_len > ROCE_MTU_MAX ||
	    psn_distance(expected_psn, psn) > KEPT_MAX)
		return false;
	link = find_place(kept, psn);
	if ((*link && (*link)->packet.headers.psn == psn) ||
	    rte_mempool_get(lane->pools->kept, &object) != 0)
		return false;

	copy = object;
	copy->packet = *packet;
	copy->packet.payload = memcpy(copy->payload, packet->payload, packet->payload_len);
	copy->next = *link;
	*link = copy;
	if (!copy->next)
		kept->last = copy;
	kept->expires_at = lane->now + LIFETIME_NS;
	return true;
}

static void free_first(struct kept *kept, struct lane *lane)
{
	struct kept_packet *first = kept->first;

	kept->first = first->next;
	if (!kept->first)
		*kept = (struct kept){0};
	rte_mempool_put(lane->pools->kept, first);
}

void kept_trim(struct kept *kept, struct lane *lane, uint32_t psn)
{
	while (kept->first && psn_before(kept->first->packet.headers.psn, psn))
		free_first(kept, lane);
}

void kept_discard(struct kept *kept, struct lane *lane)
{
	if (kept->first)
		lane_settle(lane);
	while (kept->first)
		free_first(kept, lane);
}
