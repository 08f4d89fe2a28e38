/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/queue/reorder.h"

#include "transport/core/context.h"

bool kept_add(struct kept *kept, struct transport *transport, const struct packet *packet,
	      uint32_t first_psn)
{
	const uint32_t psn = packet->headers.psn;
	struct kept_packet *copy;

	if (!packet->traits || packet->payload_len > ROCE_MTU_MAX ||
	    psn_distance(first_psn, psn) >= KEPT_MAX || kept_find(kept, psn))
		return false;
	copy = slab_alloc(&transport->kept_slab);
	if (!copy)
		return false;
	if (!kept->count) {
		kept->index = slab_alloc(&transport->kept_index_slab);
		if (!kept->index) {
			slab_free(&transport->kept_slab, copy);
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

void kept_trim(struct kept *kept, struct transport *transport, uint32_t psn)
{
	for (; kept->count && psn_before(kept->first_psn, psn);
	     kept->first_psn = psn_add(kept->first_psn, 1)) {
		struct kept_packet **slot = &kept->index->slots[kept->first_psn % KEPT_MAX];

		if (!*slot)
			continue;
		/* A write from it may still be waiting. */
		transport_flush_writes(transport);
		slab_free(&transport->kept_slab, *slot);
		*slot = NULL;
		if (--kept->count == 0) {
			slab_free(&transport->kept_index_slab, kept->index);
			kept->index = NULL;
		}
	}
}
