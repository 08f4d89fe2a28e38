/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/core/frame.h"

#include "crc/crc32.h"
#include "wire/icrc.h"

/* Below this, two more mbufs cost more than the copy. */
#define REFERENCE_MIN 2048

static struct frame_queue *queue_of(struct transport *transport, const struct path *path)
{
	return path->local ? &transport->to_self : &transport->to_port;
}

static bool enqueue(struct transport *transport, const struct path *path, struct rte_mbuf *frame)
{
	struct frame_queue *queue = queue_of(transport, path);

	if (unlikely(!frame)) {
		transport_count(transport, COUNTER_tx_no_mbuf);
		return false;
	}
	queue->frames[queue->count++] = frame;
	transport_count(transport, COUNTER_tx_packets);
	transport->counters[COUNTER_tx_bytes] += frame->pkt_len;
	return true;
}

static void set_length(struct rte_mbuf *mbuf, size_t len)
{
	mbuf->data_len = (uint16_t)len;
	mbuf->pkt_len = (uint32_t)len;
}

static struct rte_mbuf *alloc_frame(const struct pools *pools, uint32_t payload_len)
{
	const size_t len = HEADERS_MAX + payload_len + payload_pad(payload_len) + ICRC_LEN;

	return rte_pktmbuf_alloc(len <= SMALL_FRAME_MAX ? pools->small_frames
							: pools->large_frames);
}

struct rte_mbuf *frame_build(const struct pools *pools, const struct path *path,
			     const struct headers *headers, const void *payload, uint32_t len)
{
	struct rte_mbuf *frame = alloc_frame(pools, len);

	if (likely(frame))
		set_length(frame, packet_build(rte_pktmbuf_mtod(frame, uint8_t *), &path->underlay,
					       headers, payload, len));
	return frame;
}

bool frame_send_copy(struct transport *transport, const struct path *path,
		     const struct headers *headers, const void *payload, uint32_t len)
{
	if (!enqueue(transport, path, frame_build(transport->pools, path, headers, payload, len)))
		return false;
	transport->counters[COUNTER_tx_copied_bytes] += len;
	return true;
}

bool frame_send_indirect(struct transport *transport, const struct path *path,
			 const struct headers *headers, const struct mr_range *range, uint32_t len)
{
	const struct underlay *underlay = &path->underlay;
	struct rte_mbuf *frame = alloc_frame(transport->pools, len);

	if (!batch_admits(&transport->reads, range, 1))
		transport_flush_reads(transport);
	if (likely(frame)) {
		uint8_t *front = rte_pktmbuf_mtod(frame, uint8_t *);
		const size_t at = packet_build_headers(front, underlay, headers, len);

		set_length(frame, at + len + payload_pad(len) + ICRC_LEN);
		transport->unread[batch_add(&transport->reads, range, front + at, len)] =
			(struct unread_frame){
				frame, queue_of(transport, path),
				icrc_begin(front + underlay->ip_offset, at - underlay->ip_offset)};
		transport->counters[COUNTER_tx_copied_bytes] += len;
	}
	return enqueue(transport, path, frame);
}

/* The frame counts as lost. Its retransmission reads the memory again, and fails the request. */
static void drop_unread(struct transport *transport, const struct unread_frame *unread)
{
	struct frame_queue *queue = unread->queue;
	uint32_t at = 0;

	while (queue->frames[at] != unread->frame)
		at++;
	memmove(&queue->frames[at], &queue->frames[at + 1],
		(--queue->count - at) * sizeof(struct rte_mbuf *));
	rte_pktmbuf_free(unread->frame);
	transport_count(transport, COUNTER_tx_deregistered);
}

void transport_flush_reads(struct transport *transport)
{
	struct batch *reads = &transport->reads;

	for (unsigned int i = 0; i < reads->count; i++) {
		const unsigned int failed = batch_run(reads, ADDRESS_SPACE_READ, i, reads->count);

		for (; i < failed; i++) {
			uint8_t *payload = reads->ours[i].iov_base;
			const uint32_t len = (uint32_t)reads->ours[i].iov_len;

			icrc_put_trailer(payload + len,
					 crc32_update(transport->unread[i].crc, payload, len), len);
		}
		if (unlikely(failed < reads->count))
			drop_unread(transport, &transport->unread[failed]);
	}
	reads->count = 0;
}

static void fill_icrc(struct rte_mbuf *chain)
{
	const struct rte_mbuf *payload = chain->next;
	uint32_t crc = icrc_begin(rte_pktmbuf_mtod_offset(chain, uint8_t *, chain->l2_len),
				  chain->data_len - chain->l2_len);

	crc = crc32_update(crc, rte_pktmbuf_mtod(payload, void *), payload->data_len);
	icrc_put_trailer(rte_pktmbuf_mtod(payload->next, uint8_t *), crc, payload->data_len);
}

void transport_offload_icrc(struct transport *transport, uint64_t flag)
{
	if (likely(flag == transport->icrc_wanted_flag))
		return;
	for (uint32_t i = 0; i < transport->to_port.count; i++) {
		struct rte_mbuf *frame = transport->to_port.frames[i];

		if ((frame->ol_flags & transport->icrc_wanted_flag) &&
		    !source_is_revoked(frame->next))
			fill_icrc(frame);
		frame->ol_flags &= ~transport->icrc_wanted_flag;
	}
	transport->icrc_wanted_flag = flag;
}

static bool is_live_response(const struct transport *transport, const struct rte_mbuf *frame)
{
	const uint8_t *ip = rte_pktmbuf_mtod_offset(frame, uint8_t *, frame->l2_len);

	return (frame->ol_flags & transport->icrc_wanted_flag) && source_is_live(frame->next) &&
	       (opcode_traits(ip[(ip[0] >> 4 == 4 ? IPV4_LEN : IPV6_LEN) + UDP_LEN]) & IS_RESPONSE);
}

bool frame_outlive_round(const struct transport *transport, struct rte_mbuf *frame)
{
	struct rte_mbuf *live = frame->next, *copy;

	if (!live || !is_live_response(transport, frame))
		return true;
	copy = rte_pktmbuf_alloc(transport->pools->sources.filled);
	if (!copy)
		return false;
	memcpy(rte_pktmbuf_append(copy, live->data_len), rte_pktmbuf_mtod(live, void *),
	       live->data_len);
	copy->next = live->next;
	frame->next = copy;
	rte_pktmbuf_free_seg(live);
	return true;
}

/* A header, a clone of the source, and a trailer with the pad and the ICRC. */
static struct rte_mbuf *build_chain(const struct transport *transport,
				    const struct underlay *underlay, const struct headers *headers,
				    struct rte_mbuf *source, uint32_t offset, uint32_t len)
{
	const struct pools *pools = transport->pools;
	struct rte_mbuf *clone = rte_pktmbuf_alloc(pools->sources.attached);
	struct rte_mbuf *ends[2];

	if (unlikely(!clone || rte_pktmbuf_alloc_bulk(pools->small_frames, ends, 2) != 0)) {
		rte_pktmbuf_free(clone);
		return NULL;
	}
	source_clone(clone, source, offset, len);
	set_length(clone, len);

	set_length(ends[0], packet_build_headers(rte_pktmbuf_mtod(ends[0], uint8_t *), underlay,
						 headers, len));
	set_length(ends[1], payload_pad(len) + ICRC_LEN);

	ends[0]->next = clone;
	clone->next = ends[1];
	ends[0]->nb_segs = 3;
	ends[0]->pkt_len += len + ends[1]->data_len;
	ends[0]->l2_len = underlay->ip_offset;
	ends[0]->ol_flags |= transport->icrc_wanted_flag;
	if (!transport->icrc_wanted_flag)
		fill_icrc(ends[0]);
	return ends[0];
}

bool frame_send_source(struct transport *transport, const struct path *path,
		       const struct headers *headers, struct rte_mbuf *source, uint32_t offset,
		       uint32_t len, bool must_copy)
{
	if (must_copy || len < REFERENCE_MIN || path->local || !transport->link.chains ||
	    (source_is_live(source) && !transport->link.reaches_mapped &&
	     !source_dma(source, offset, len)))
		return frame_send_copy(transport, path, headers,
				       rte_pktmbuf_mtod_offset(source, void *, offset), len);

	if (!enqueue(transport, path,
		     build_chain(transport, &path->underlay, headers, source, offset, len)))
		return false;
	transport->counters[COUNTER_tx_referenced_bytes] += len;
	return true;
}
