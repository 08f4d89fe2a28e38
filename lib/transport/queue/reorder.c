/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/queue/reorder.h"

bool reorder_insert(struct reorder_buffer *reorder, struct transport *transport,
		    const struct packet *packet, uint32_t first_psn)
{
	const uint32_t psn = packet->headers.psn;
	struct reorder_packet *copy;

	if (!packet->traits || packet->payload_len > ROCE_MTU_MAX ||
	    psn_distance(first_psn, psn) >= REORDER_MAX || reorder_find(reorder, psn))
		return false;
	copy = slab_alloc(&transport->reorder_slab);
	if (!copy)
		return false;
	if (!reorder->count) {
		reorder->index = slab_alloc(&transport->reorder_index_slab);
		if (!reorder->index) {
			slab_free(&transport->reorder_slab, copy);
			return false;
		}
		sack_queue_clear(&reorder->index->sacks);
		reorder->first_psn = first_psn;
	}

	copy->packet = *packet;
	copy->packet.payload = memcpy(copy->payload, packet->payload, packet->payload_len);
	reorder->index->slots[psn % REORDER_MAX] = copy;
	reorder->count++;
	return true;
}

void reorder_trim(struct reorder_buffer *reorder, struct transport *transport, uint32_t psn)
{
	for (; reorder->count && psn_before(reorder->first_psn, psn);
	     reorder->first_psn = psn_add(reorder->first_psn, 1)) {
		struct reorder_packet **slot =
			&reorder->index->slots[reorder->first_psn % REORDER_MAX];

		if (!*slot)
			continue;
		/* A deferred write may still refer to its payload. */
		writer_flush(&transport->writer);
		slab_free(&transport->reorder_slab, *slot);
		*slot = NULL;
		if (--reorder->count == 0) {
			slab_free(&transport->reorder_index_slab, reorder->index);
			reorder->index = NULL;
		}
	}
}
