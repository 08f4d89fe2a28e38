/* SPDX-License-Identifier: BSD-3-Clause */
/* The memif driver. memif.c moves frames, and link.c keeps the link. */
#pragma once

#include "abi/message.h"
#include "abi/queue.h"
#include "net/driver.h"
#include "port/memif/rendezvous.h"

/* Changes with the layout of the shared memory. */
#define MEMIF_HELLO 0x75720301U
#define MEMIF_RING_BYTES (2U << 20)
#define MEMIF_FRAME_MAX 4350U
/* In a `len`: the next record was published together with this one. */
#define MEMIF_MORE 0x8000U

/*
 * Records follow one another in the ring, each on a new cache line, and the last is followed by a
 * `len` of 0. A receiver polls that, so a frame costs it no cache line but the frame's own. An ACK
 * takes just one.
 */
struct memif_record {
	alignas(CACHE_LINE) _Atomic uint16_t len;
	uint8_t frame[MEMIF_FRAME_MAX];
};

/* Each end makes one for each of its queues, in memory that the other end maps. */
struct memif_ring {
	/* A sender that finds this set clears it, and signals the queue's eventfd. */
	alignas(CACHE_LINE) _Atomic uint32_t asleep;
	/* The bytes that the peer has taken. */
	alignas(CACHE_LINE) _Atomic uint32_t tail;
	/* A record near the end runs on past it, so none has to wrap. */
	alignas(CACHE_LINE) uint8_t bytes[MEMIF_RING_BYTES + sizeof(struct memif_record)];
};

static inline struct memif_record *memif_record_at(struct memif_ring *ring, uint32_t position)
{
	return (void *)&ring->bytes[position & (MEMIF_RING_BYTES - CACHE_LINE)];
}

struct memif_queue {
	alignas(RTE_CACHE_LINE_SIZE) uint32_t head; /* the bytes sent */
	uint32_t known_tail;
	uint32_t claimed;	 /* the last cache line that has been prefetched for writing */
	bool was_empty;		 /* the last receive found nothing */
	unsigned int first_ring; /* of the peer's, in the last receive */
};

struct memif {
	/* Workers touch the peer's memory only while this is not 0. */
	_Atomic unsigned int peer_queues;
	struct memif_ring *rings, *peer_rings;
	size_t size, peer_size;
	struct abi_fds fds, peer_fds; /* an end's memory, then an eventfd for each of its queues */
	struct memif_queue queues[PORT_QUEUES_MAX];

	struct rendezvous rendezvous;
	int socket;		  /* to the peer, or -1 */
	unsigned int draining_ms; /* since the peer hung up, while frames of its are unread */
	struct event *waiting;	  /* for the listener, the socket, or the next try */
};

/* Listens or connects and, if the peer is there, waits briefly for the link. */
int memif_link_start(struct port *port, struct error *error);
void memif_link_stop(struct port *port);
