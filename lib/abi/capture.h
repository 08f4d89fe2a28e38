/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a worker passes copies of frames to `uroce capture`: records of any length in a ring of
 * bytes. A record that starts near the end runs on into spare room, so that none is ever split.
 */
#pragma once

#include "abi/queue.h"

#define ABI_CAPTURE_RING_LEN (16U << 20)
#define ABI_CAPTURE_SNAP_MAX 16384U

struct abi_capture_record {
	uint64_t time_ns; /* since the epoch */
	uint32_t captured_len;
	uint32_t wire_len;
	uint8_t bytes[];
};

/* `written` and `read` count bytes, and never wrap. */
struct abi_capture_ring {
	alignas(CACHE_LINE) _Atomic uint64_t written;
	_Atomic uint64_t missed; /* frames for which there was no room */
	alignas(CACHE_LINE) _Atomic uint64_t read;
	alignas(CACHE_LINE) uint8_t bytes[ABI_CAPTURE_RING_LEN + ABI_CAPTURE_SNAP_MAX];
};

/* Whole cache lines, so that the reader of one record does not slow the writer of the next. */
static inline uint32_t abi_capture_record_len(uint32_t captured_len)
{
	return (sizeof(struct abi_capture_record) + captured_len + CACHE_LINE - 1) & -CACHE_LINE;
}

static inline struct abi_capture_record *abi_capture_record_at(struct abi_capture_ring *ring,
							       uint64_t position)
{
	return (struct abi_capture_record *)&ring->bytes[position % ABI_CAPTURE_RING_LEN];
}
