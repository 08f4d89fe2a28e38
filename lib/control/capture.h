/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies a device's frames to one client. A worker never waits for it: what won't fit is counted.
 */
#pragma once

#include <rte_mbuf.h>

struct call;
struct capture;
struct tap;

/* In the `port` of an mbuf that is handed to a worker, though no worker has received it. */
#define CAPTURE_UNSEEN (RTE_MBUF_PORT_INVALID - 1)

/* ABI_CAPTURE */
void capture_serve_start(struct call *call);
void capture_stop(struct capture *capture);

/* The rest is for a port queue's worker, while the port queue has a tap. */

void capture_received(struct tap *tap, struct rte_mbuf **frames, uint32_t count, bool handed);

/* Around port_transmit(). Frames that the port leaves come first next time, and are skipped. */
void capture_offered(struct tap *tap, struct rte_mbuf **frames, uint32_t count);
void capture_taken(struct tap *tap, uint32_t count);

/* A frame has left the queue to the port by another way. */
void capture_dropped(struct tap *tap, uint32_t position);
