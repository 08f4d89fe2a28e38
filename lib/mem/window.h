/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory windows: remote rights to part of a region, granted and revoked by work requests. */
#pragma once

#include <rte_spinlock.h>

#include "abi/queue.h"
#include "mem/keys.h"

/* It names its region by key, so a region that is gone simply isn't found. */
struct window_binding {
	bool bound;
	uint32_t key;
	uint32_t region_key;
	uint32_t access;
	uint32_t qpn; /* the only QP that may use a window of type 2 */
	uint64_t va;
	uint64_t length;
};

struct window {
	struct key_entry entry;
	enum ibv_mw_type type;
	rte_spinlock_t lock; /* one worker may bind while another resolves */
	struct window_binding binding;
};

static inline struct window_binding window_read_binding(struct window *window)
{
	struct window_binding binding;

	rte_spinlock_lock(&window->lock);
	binding = window->binding;
	rte_spinlock_unlock(&window->lock);
	return binding;
}

/* The address by which a peer names its first byte. */
static inline uint64_t binding_start(const struct window_binding *binding)
{
	return binding->access & IBV_ACCESS_ZERO_BASED ? 0 : binding->va;
}

/* Executes an IBV_WR_BIND_MW WQE. */
bool window_bind(const struct key_scope *scope, const struct abi_send_wqe *wqe);

/* Unbinds a window of type 2, which only the QP that bound it may do. */
bool window_invalidate(const struct key_scope *scope, uint32_t key);

/* Lets go of the region before the window is freed. */
void window_fini(const struct key_table *keys, struct window *window);

/* The part of key_resolve() that handles a window's key. */
bool window_resolve(const struct key_scope *scope, const struct ibv_sge *sge, uint32_t rights,
		    struct mr_range *range);
