/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The queues that a client shares with the engine.
 *
 * Indices run freely and are masked to find a slot. The client can rewrite any of this memory at
 * any moment, so the engine keeps its own indices, and copies an entry before checking it.
 * A queue's memory is all zeros when the client hands it over.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define CACHE_LINE 64

/* Sends and receives up to this size travel inside the queue entries, with no system call. */
#define ABI_SMALL_MESSAGE 64

#define ABI_STAGING_BUFFERS 256
#define ABI_STAGED_MAX 4096
/* With IBV_SEND_INLINE, in a send WQE's flags: the bytes are in a bounce buffer. */
#define ABI_SEND_STAGED 0x80

/*
 * Bounce buffers, which all of a context's QPs share. Up to this size, a copy by the client costs
 * less than the kernel's finding and pinning the page. The padding spreads them over cache sets.
 */
struct abi_staging {
	alignas(CACHE_LINE) uint8_t buffers[ABI_STAGING_BUFFERS][ABI_STAGED_MAX + CACHE_LINE];
};

/* RDMA FLUSH, with the values that rdma-core 45 gave it: older headers lack them. */
enum {
	ABI_WR_FLUSH = 14,	   /* enum ibv_wr_opcode */
	ABI_WC_FLUSH = 8,	   /* enum ibv_wc_opcode */
	ABI_FLUSH_GLOBAL = 1 << 0, /* enum ibv_placement_type */
	ABI_FLUSH_PERSISTENT = 1 << 1,
	ABI_FLUSH_RANGE = 0, /* enum ibv_selectivity_level */
	ABI_FLUSH_MR = 1,
	ABI_ACCESS_FLUSH_GLOBAL = 1 << 8, /* enum ibv_access_flags */
	ABI_ACCESS_FLUSH_PERSISTENT = 1 << 9,
};

/* A destination as the engine resolved it for an address handle. */
struct abi_address {
	uint8_t dgid[16];
	uint8_t dmac[6];
	uint8_t sgid_index;
	uint8_t hop_limit;
	uint8_t traffic_class;
	uint8_t sl;
	uint8_t reserved[2];
	uint32_t flow_label;
};

/*
 * A send WQE. It is followed by `num_sge` of struct ibv_sge or, with IBV_SEND_INLINE, by
 * `inline_len` bytes. The value of an atomic write is 8 inline bytes.
 */
struct abi_send_wqe {
	uint64_t wr_id;
	uint8_t opcode; /* enum ibv_wr_opcode */
	uint8_t flags;	/* enum ibv_send_flags */
	union {
		uint16_t num_sge;
		uint16_t buffer; /* with ABI_SEND_STAGED */
	};
	uint32_t inline_len;
	uint32_t immediate; /* in host order; or the key to invalidate */
	uint32_t srqn;	    /* XRC: the peer's SRQ */
	union {
		struct {
			uint64_t va;
			uint32_t rkey;
			uint64_t compare_add;
			uint64_t swap;
		} remote;
		struct {
			uint64_t va;
			uint32_t rkey;
			uint32_t length;
			uint8_t placement;
			uint8_t selectivity;
		} flush;
		struct {
			struct abi_address address;
			uint32_t qpn;
			uint32_t qkey;
		} datagram;
		struct {
			uint64_t va;
			uint64_t length;     /* 0 unbinds a window of type 1 */
			uint32_t window_key; /* any key of the window: its low byte is ignored */
			uint32_t new_key;    /* only its low byte counts */
			uint32_t region_key;
			uint32_t access; /* enum ibv_access_flags */
			uint8_t type;	 /* enum ibv_mw_type, as the verb that was used implies */
		} bind;
	};
};
_Static_assert(sizeof(struct abi_send_wqe) == CACHE_LINE, "a send request fills one cache line");

/* A receive WQE, followed by `num_sge` of struct ibv_sge. */
struct abi_recv_wqe {
	uint64_t wr_id;
	uint32_t num_sge;
	uint32_t tag; /* the client's own number for it, which the CQE returns */
};

/*
 * A send queue, a receive queue or a shared receive queue.
 *
 * A send slot is the engine's until the client polls its completion or a later one. A receive slot
 * is free once `consumed` has passed it. The engine sets `wants_doorbell` when it stops watching
 * the queue; whoever then posts clears it and rings. A shared receive queue never asks for that.
 */
struct abi_work_queue {
	alignas(CACHE_LINE) _Atomic uint32_t produced;
	alignas(CACHE_LINE) _Atomic uint32_t consumed;
	alignas(CACHE_LINE) _Atomic uint32_t wants_doorbell;
	_Atomic uint32_t worker; /* of a send queue: whose doorbell to ring for its QP */
	alignas(CACHE_LINE) uint8_t slots[];
};

/* How many slots hold `depth` entries. */
static inline uint32_t abi_slot_count(uint32_t depth)
{
	return depth <= 1 ? 1 : 1U << (32 - __builtin_clz(depth - 1));
}

static inline uint32_t abi_send_stride(uint32_t max_sge, uint32_t max_inline)
{
	uint32_t tail = max_sge * (uint32_t)sizeof(struct ibv_sge);

	if (tail < max_inline)
		tail = max_inline;
	if (tail < ABI_SMALL_MESSAGE)
		tail = ABI_SMALL_MESSAGE;
	return (uint32_t)sizeof(struct abi_send_wqe) + ((tail + CACHE_LINE - 1) & -CACHE_LINE);
}

static inline uint32_t abi_recv_stride(uint32_t max_sge)
{
	return (uint32_t)(sizeof(struct abi_recv_wqe) + max_sge * sizeof(struct ibv_sge));
}

static inline uint64_t abi_work_queue_size(uint32_t depth, uint32_t stride)
{
	return sizeof(struct abi_work_queue) + (uint64_t)abi_slot_count(depth) * stride;
}

/*
 * The client's half of the doorbell handshake: publishes entries, and returns true if the caller
 * must ring. Each side stores, then loads what the other stores, so one of them sees the other.
 */
static inline bool abi_work_queue_publish(struct abi_work_queue *queue, uint32_t produced)
{
	atomic_store(&queue->produced, produced);
	return atomic_load(&queue->wants_doorbell) && atomic_exchange(&queue->wants_doorbell, 0);
}

/* The engine's half: asks for a doorbell, and returns the index as it stands after that. */
static inline uint32_t abi_work_queue_park(struct abi_work_queue *queue)
{
	atomic_store(&queue->wants_doorbell, 1);
	return atomic_load(&queue->produced);
}

/* A CQE. The one at index i is ready when its `stamp` is i + 1. */
struct abi_cqe {
	uint64_t wr_id;
	uint64_t cookie;     /* what the client gave for the QP */
	uint64_t timestamp;  /* CLOCK_MONOTONIC in nanoseconds */
	uint64_t deliver_to; /* if not 0, the client must copy `byte_len` bytes of `data` there */
	uint32_t byte_len;
	uint32_t immediate; /* in host order; or the invalidated key */
	uint32_t qpn : 24;
	uint32_t flags : 8; /* enum ibv_wc_flags */
	uint32_t src_qpn : 24;
	uint32_t sl : 8;
	union {
		uint32_t send_index; /* of a send request: the index after its slot */
		uint32_t tag;	     /* of a receive request */
	};
	uint16_t vlan_tci;
	uint8_t status;	      /* enum ibv_wc_status */
	uint8_t opcode;	      /* enum ibv_wc_opcode, valid whatever the status */
	uint32_t deliver_key; /* of the region that `deliver_to` is in */
	_Atomic uint32_t stamp;
	uint8_t data[ABI_SMALL_MESSAGE];
};
_Static_assert(offsetof(struct abi_cqe, data) == CACHE_LINE, "data has its own cache line");

enum abi_arm {
	ABI_ARM_SOLICITED = 1 << 0,
	ABI_ARM_ANY = 1 << 1,
};

/*
 * Several workers may fill one queue, so a later completion can be ready before an earlier one.
 * The client sets bits of `armed` with a full barrier; the engine clears it and sends one event.
 */
struct abi_cq_ring {
	alignas(CACHE_LINE) _Atomic uint32_t consumed;
	alignas(CACHE_LINE) _Atomic uint32_t armed; /* enum abi_arm */
	alignas(CACHE_LINE) struct abi_cqe slots[];
};

static inline uint64_t abi_cq_ring_size(uint32_t depth)
{
	return sizeof(struct abi_cq_ring) +
	       (uint64_t)abi_slot_count(depth) * sizeof(struct abi_cqe);
}
