/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Forced into every file of a ThreadSanitizer build. DPDK passes a buffer from the thread that
 * frees it to the next that takes it in code that is not instrumented, so this states that order,
 * for each buffer apart. Its rings are inline, and need only their variant with C11 atomics.
 */
#pragma once

#if __has_include(<rte_mempool.h>) && __has_include(<rte_config.h>)
#define RTE_USE_C11_MEM_MODEL 1
#define ALLOW_EXPERIMENTAL_API /* rte_eth_dev_conf_get() */
#include <rte_config.h>

/*
 * A ring's producer waits for the one before it with a relaxed load, and then publishes the slots
 * of both. Processors order that, but C11's model does not.
 */
#include <rte_pause.h>
#define rte_wait_until_equal_32(address, expected, order) \
	rte_wait_until_equal_32(address, expected, __ATOMIC_ACQUIRE)

#include <rte_mempool.h>
#include <sanitizer/tsan_interface.h>

static inline void ordered_taken(void *const *objects, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		__tsan_acquire(objects[i]);
}

static inline int ordered_get(struct rte_mempool *pool, void **objects, unsigned int count)
{
	const int result = rte_mempool_get_bulk(pool, objects, count);

	ordered_taken(objects, result == 0 ? count : 0);
	return result;
}

static inline void ordered_put(struct rte_mempool *pool, void *object)
{
	__tsan_release(object);
	rte_mempool_put(pool, object);
}

#define rte_mempool_get_bulk ordered_get
#define rte_mempool_get(pool, object) ordered_get(pool, object, 1)
#define rte_mempool_put ordered_put

#include <rte_mbuf.h>

/* The last holder of a reference comes after all the others. */
static inline void ordered_let_go(struct rte_mbuf *const *frames, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		for (struct rte_mbuf *part = frames[i], *next; part; part = next) {
			next = part->next;
			if (RTE_MBUF_CLONED(part))
				__tsan_release(rte_mbuf_from_indirect(part));
			__tsan_acquire(part);
			__tsan_release(part);
		}
	}
}

static inline void ordered_free_bulk(struct rte_mbuf **frames, unsigned int count)
{
	ordered_let_go(frames, count);
	rte_pktmbuf_free_bulk(frames, count);
}

static inline void ordered_free(struct rte_mbuf *frame)
{
	ordered_free_bulk(&frame, 1);
}

#define rte_pktmbuf_free_bulk ordered_free_bulk
#define rte_pktmbuf_free ordered_free

#include <semaphore.h>

/* The sanitizer of GCC 12 knows the other ways to wait on a semaphore, but not this one. */
static inline int ordered_wait(sem_t *semaphore, clockid_t clock, const struct timespec *until)
{
	const int result = sem_clockwait(semaphore, clock, until);

	if (result == 0)
		__tsan_acquire(semaphore);
	return result;
}

#define sem_clockwait ordered_wait
#endif
