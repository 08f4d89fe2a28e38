/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/reorder.h"

#include "transport/context.h"

bool kept_add(struct kept *kept, struct lane *lane, const struct packet *packet, uint32_t first_psn)
{
	const uint32_t psn = packet->headers.psn;
	struct kept_packet *copy;

	if (!packet->traits || packet->payload_len > ROCE_MTU_MAX ||
	    psn_distance(first_psn, psn) >= KEPT_MAX || kept_find(kept, psn))
		return false;
	copy = stock_borrow(&lane->kept_stock);
	if (!copy)
		return false;
	if (!kept->count) {
		kept->index = stock_borrow(&lane->kept_index_stock);
		if (!kept->index) {
			stock_return(&lane->kept_stock, copy);
			return false;
		}
		sack_queue_clear(&kept->index->sacks);
		kept->first_psn = first_psn;
	}

	copy->packet = *packet;
	copy->packet.payload = memcpy(copy->payload, packet->payload, packet->payload_len);
	kept->index->slots[psn % KEPT_MAX] = copy;
	kept->count++;
	return true;
}

void kept_trim(struct kept *kept, struct lane *lane, uint32_t psn)
{
	for (; kept->count && psn_before(kept->first_psn, psn);
	     kept->first_psn = psn_add(kept->first_psn, 1)) {
		struct kept_packet **slot = &kept->index->slots[kept->first_psn % KEPT_MAX];

		if (!*slot)
			continue;
		/* A write from it may still be waiting. */
		lane_settle(lane);
		stock_return(&lane->kept_stock, *slot);
		*slot = NULL;
		if (--kept->count == 0) {
			stock_return(&lane->kept_index_stock, kept->index);
			kept->index = NULL;
		}
	}
}
