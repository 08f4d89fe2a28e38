/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds frames in mbufs, and queues them. A call that returns false found no mbuf. */
#pragma once

#include "transport/core/context.h"

/* Builds a frame without queueing it. Returns NULL if the pool is empty. */
struct rte_mbuf *frame_build(const struct pools *pools, const struct path *path,
			     const struct headers *headers, const void *payload, uint32_t len);

/* Sums the payload as it was copied, so the ICRC holds even if the program is writing. */
bool frame_send_copy(struct transport *transport, const struct path *path,
		     const struct headers *headers, const void *payload, uint32_t len);

/* Sends without a copy if the payload is large and the port can chain mbufs, else copies. */
bool frame_send_source(struct transport *transport, const struct path *path,
		       const struct headers *headers, struct rte_mbuf *source, uint32_t offset,
		       uint32_t len, bool must_copy);

/*
 * For an RC packet from indirect memory. The payload is read straight into the frame, but not
 * until transport_flush_reads(), so that one system call serves all of a client's messages.
 */
bool frame_send_indirect(struct transport *transport, const struct path *path,
			 const struct headers *headers, const struct mr_range *range, uint32_t len);

void transport_flush_reads(struct transport *transport);

/* Sets `icrc_wanted_flag`, and fills in the ICRCs of waiting frames that carry the old one. */
void transport_offload_icrc(struct transport *transport, uint64_t flag);

/*
 * For a frame that the port has not taken. A READ response's key may be gone by the next round, so
 * its payload is copied now. Returns false if the frame must be dropped for want of an mbuf.
 */
bool frame_outlive_round(const struct transport *transport, struct rte_mbuf *frame);
