/* SPDX-License-Identifier: BSD-3-Clause */
/* A wrapper that copies a queue's frames into a ring. It never waits: what won't fit is counted. */
#pragma once

#include "abi/capture.h"
#include "net/wrapper.h"

/* The reader can write anywhere in the ring, so the counts that matter are kept here. */
struct tap {
	alignas(CACHE_LINE) struct port_wrapper wrapper;
	struct abi_capture_ring *ring;
	uint32_t snap_len;
	uint64_t written;
	uint64_t missed;
};

extern const struct port_wrapper_ops tap_ops;
