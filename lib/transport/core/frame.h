/* SPDX-License-Identifier: BSD-3-Clause */
/* Turning headers and a payload into mbufs. A call that returns false found no mbuf, and did
 * nothing. */
#pragma once

#include "transport/core/context.h"

/* For a frame that the caller sends by other means. NULL if the pool is dry. */
struct rte_mbuf *frame_build(const struct pools *pools, const struct path *path,
			     const struct headers *headers, const void *payload, uint32_t len);

/* Copies and sums the payload in one pass, so the ICRC holds even if the program is writing. */
bool frame_send_copy(struct transport *transport, const struct path *path,
		     const struct headers *headers, const void *payload, uint32_t len);

/* Refers to part of a source mbuf where that pays and the port allows it, and copies otherwise. */
bool frame_send_source(struct transport *transport, const struct path *path,
		       const struct headers *headers, struct rte_mbuf *source, uint32_t offset,
		       uint32_t len, bool must_copy);
