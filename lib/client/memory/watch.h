/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An ordinary user can't pin pages, so the range of every region in the process is watched. Before
 * the program unmaps or protects a part, that becomes a hole in the region (abi/holes.h).
 */
#pragma once

#include "abi/holes.h"
#include "client/memory/interval_tree.h"
#include "client/memory/region_cache.h"
#include "client/memory/shm_pool.h"

#define WATCH_COPIERS 32

/* A thread that is copying a small payload for the engine. Each has its own cache line. */
struct watch_copier {
	_Atomic pthread_t thread;
	char padding[CACHE_LINE - sizeof(pthread_t)];
};

struct watch {
	struct interval range;
	struct watch_set *set;
	struct shm_block *holes;
	_Atomic uint32_t key;
	bool shared; /* all of it is in shared mappings */
	bool pageable;
	bool on_demand; /* it follows the mappings, and gets no holes */
	LIST_ENTRY(watch) link;
};

/* The watches of one context. */
struct watch_set {
	struct shm_pool *pool;
	struct region_cache *cache;
	const struct abi_rounds *rounds[LIMIT_WORKERS];
	bool is_host; /* the engine runs in this process */
	LIST_HEAD(, watch) watches;
	_Atomic uint32_t with_holes;
	uint32_t generation; /* the last that a region was given */
	bool changed;
	SLIST_ENTRY(watch_set) changed_link;
	struct watch_copier copiers[WATCH_COPIERS];
};

struct watch_change {
	struct abi_hole hole;
	bool spares_shared; /* a shared mapping gets the same pages back */
};

/* Maps the workers' round counters, before the first region. Returns 0 or a negative errno. */
int watch_open(struct watch_set *set, uint32_t worker_count);

/* Watches a region that is about to be registered, and fills in its `holes`. Returns the same. */
int watch_create(struct watch_set *set, struct abi_region *region, bool shared,
		 struct watch **watch);

/* The engine must be done with the region. `watch` may be NULL. */
void watch_destroy(struct watch *watch);

/* Destroys every watch. The engine must have closed the context. */
void watch_close(struct watch_set *set);

bool watch_has_holes(const struct watch *watch);

/* True while no region is watched. */
bool watch_is_idle(void);

/*
 * Before a system call makes the change, and after it has succeeded. Once the first returns, no
 * access that the hole forbids is under way. Both can be called inside malloc(), and keep errno.
 */
void watch_before(const struct watch_change *change);
void watch_after(const struct watch_change *change);

/* Holds back watch_before() until watch_end_copy(). `hint` spreads threads over the slots. */
static inline struct watch_copier *watch_begin_copy(struct watch_set *set, uint32_t hint)
{
	for (const pthread_t self = pthread_self();; hint++) {
		struct watch_copier *copier = &set->copiers[hint % WATCH_COPIERS];
		pthread_t nobody = 0;

		if (atomic_compare_exchange_strong(&copier->thread, &nobody, self))
			return copier;
	}
}

static inline void watch_end_copy(struct watch_copier *copier)
{
	atomic_store_explicit(&copier->thread, 0, memory_order_release);
}

/* True if a hole forbids copying this CQE's small receive. Call it after watch_begin_copy(). */
bool watch_forbids_copy(struct watch_set *set, const struct abi_cqe *cqe);
