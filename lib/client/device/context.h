/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An open device, and what the objects in it have in common.
 *
 * Each object starts with its struct from <infiniband/verbs.h>. Calls return 0 or a negative errno
 * and are safe from any thread. Once the daemon has gone they fail with -CLIENT_GONE, except that
 * destroying succeeds, and posting and polling go on (client/flush.h). In a forked child all fail
 * but destroying, which does nothing.
 *
 * Locks are taken in this order: a QP's queues, the context, a CQ, the pool, the connection.
 */
#pragma once

#include <time.h>

#include "abi/run/embed.h"
#include "client/connection/connection.h"
#include "client/connection/refusal.h"
#include "client/device/event_pipe.h"
#include "client/memory/region_cache.h"
#include "client/memory/shm_pool.h"
#include "client/memory/staging.h"
#include "client/memory/watch.h"

/* A device has one port. */
#define CLIENT_PORT 1

/* The device memory of one context. */
#define CLIENT_DM_BYTES (1U << 22)

struct client_worker {
	struct abi_doorbell *doorbell;
	_Atomic uint32_t rung;	       /* the next slot */
	_Atomic uint32_t loan_backoff; /* The logarithm of the posts between two tries. */
	int wake_fd;
};

struct client_context {
	struct verbs_context extended; /* ends in the struct ibv_context */
	struct client_connection connection;
	atomic_bool told_gone; /* IBV_EVENT_DEVICE_FATAL has been given */

	abi_assist_fn *assist; /* runs a round, if the engine is in this process */
	struct abi_context *shared;
	size_t shared_size;
	uint32_t worker_count;
	uint64_t quota[ABI_RESOURCES];
	struct client_worker workers[LIMIT_WORKERS];
	struct client_worker *_Atomic last_rung; /* until a poll has found nothing */
	struct staging staging;
	struct shm_pool pool;
	struct watch_set watch;
	_Atomic size_t dm_bytes;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t acknowledged;
	struct event_pipe async_events;
	void *event_sources; /* a tsearch() tree by handle */
	void *regions;	     /* a tsearch() tree by key */
	LIST_HEAD(, client_cq) cqs;
	bool flushing;
	bool has_pager;
	struct region_cache region_cache;
};

static inline struct client_context *client_context_of(struct ibv_context *verbs)
{
	return (void *)((char *)verbs - offsetof(struct client_context, extended.context));
}

/* `socket` may be NULL, as for client_connect(). */
int client_list_devices(const char *socket, struct abi_device list[LIMIT_DEVICES], uint32_t *count);
int client_open(const char *socket, const char *device, struct client_context **context);

/* Ends every object in the engine. The structs of those not yet destroyed are lost. */
void client_close(struct client_context *context);

static inline bool client_is_inherited(const struct client_context *context)
{
	return __builtin_expect(context->connection.inherited, false);
}

/* True if the engine is known to be out of reach. Makes no system call. */
static inline bool client_is_gone(struct client_context *context)
{
	return client_is_inherited(context) ||
	       atomic_load_explicit(&context->connection.gone, memory_order_relaxed);
}

/* The same, after looking at the connection. */
bool client_check_gone(struct client_context *context);

/* Runs a round of the engine on this thread, if it is in this process. */
static inline enum abi_assistance client_assist(const struct client_context *context,
						enum abi_occasion occasion)
{
	return context->assist ? context->assist(occasion) : ABI_ASSIST_REFUSED;
}

/* Zeroed memory that the engine reaches without a copy once it is registered. */
static inline int client_shm_alloc(struct client_context *context, size_t size, void **address)
{
	return shm_pool_alloc(&context->pool, size, address);
}

/* Fails with -EINVAL for an address that client_shm_alloc() did not give. */
int client_shm_free(struct client_context *context, void *address);

static inline int client_device_call(struct ibv_context *verbs, struct abi_request *request,
				     struct abi_reply *reply)
{
	return client_call(&client_context_of(verbs)->connection, request, reply);
}

static inline int64_t client_now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}
