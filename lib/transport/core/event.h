/* SPDX-License-Identifier: BSD-3-Clause */
/* Where asynchronous and completion events go: a pipe in the engine, an array in a test. */
#pragma once

#include <stdint.h>

struct event_sink {
	/* Any worker may call this. `type` is an enum ibv_event_type. */
	void (*post)(struct event_sink *sink, uint32_t handle, uint32_t type);
};

struct event_target {
	struct event_sink *sink;
	uint32_t handle;
};

static inline void event_post(const struct event_target *target, uint32_t type)
{
	target->sink->post(target->sink, target->handle, type);
}
