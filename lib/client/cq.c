/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/cq.h"

#include <stdlib.h>

static struct shm_pool *pool_of(struct client_cq *cq)
{
	return &client_context_of(cq->verbs.context)->pool;
}

static int ring_create(struct client_cq *cq, uint32_t depth, struct client_cq_ring **result)
{
	struct client_cq_ring *ring;
	int error;

	if (depth < 1 || depth > LIMIT_CQE)
		return client_refuse(cq->oldest ? "ibv_resize_cq" : "ibv_create_cq", EINVAL,
				     "cqe must be from 1 to %d, not %d", LIMIT_CQE, (int)depth);
	ring = calloc(1, sizeof(*ring));
	if (!ring)
		return -ENOMEM;
	error = shm_pool_get(pool_of(cq), abi_cq_ring_size(depth), &ring->block);
	if (error) {
		free(ring);
		return error;
	}
	ring->shared = ring->block->address;
	ring->mask = abi_slot_count(depth) - 1;
	*result = ring;
	return 0;
}

static void ring_free(struct client_cq *cq, struct client_cq_ring *ring)
{
	shm_pool_put(pool_of(cq), ring->block);
	free(ring);
}

static struct abi_cq ring_describe(const struct client_cq_ring *ring)
{
	return (struct abi_cq){.depth = ring->mask + 1, .memory = ring->block->place};
}

void cq_ring_retire(struct client_cq *cq)
{
	struct client_cq_ring *ring = cq->oldest;

	cq->oldest = ring->newer;
	ring_free(cq, ring);
}

/*
 * The index after the last completion that is ready. Each worker can be between taking a slot and
 * stamping it, so a run of that many unready slots is not yet the end.
 */
static uint32_t ring_end(const struct client_cq *cq, const struct client_cq_ring *ring)
{
	const uint32_t workers = client_context_of(cq->verbs.context)->worker_count;
	uint32_t end = ring->consumed;

	for (uint32_t index = end; index - end < workers; index++)
		if (cq_ring_ready(ring, index))
			end = index + 1;
	return end;
}

static void cq_free(struct client_cq *cq)
{
	while (cq->oldest)
		cq_ring_retire(cq);
	free(cq);
}

static int create_in_engine(struct client_context *context, struct client_cq *cq,
			    struct client_channel *channel)
{
	struct abi_request request = {.op = ABI_CREATE_CQ, .cq = ring_describe(cq->oldest)};
	struct abi_reply reply;

	request.cq.channel = channel ? channel->handle : 0;
	return client_source_create(context, &cq->source, cq, &request, &reply);
}

int client_cq_create(struct client_context *context, uint32_t depth, struct client_channel *channel,
		     size_t size, struct client_cq **result)
{
	struct client_cq *cq;
	int error;

	if (channel && channel->verbs.context != &context->extended.context)
		return client_refuse("ibv_create_cq", EINVAL, "the channel is of another context");
	cq = calloc(1, size);
	if (!cq)
		return -ENOMEM;
	cq->verbs.context = &context->extended.context;
	error = ring_create(cq, depth, &cq->oldest);
	if (!error)
		error = create_in_engine(context, cq, channel);
	if (error) {
		cq_free(cq);
		return error;
	}
	cq->newest = cq->oldest;
	cq->verbs.handle = cq->source.handle;
	cq->verbs.cqe = (int)cq->newest->mask + 1;

	pthread_mutex_lock(&context->lock);
	LIST_INSERT_HEAD(&context->cqs, cq, link);
	if (channel) {
		cq->verbs.channel = &channel->verbs;
		cq->source.pipes[ABI_COMPLETION_EVENTS].pipe = &channel->pipe;
		channel->verbs.refcnt++;
	}
	pthread_mutex_unlock(&context->lock);
	*result = cq;
	return 0;
}

int client_cq_destroy(struct client_cq *cq)
{
	struct client_context *context = client_context_of(cq->verbs.context);
	int error;

	if (client_is_inherited(context))
		return 0;
	if (cq->users)
		return client_refuse("ibv_destroy_cq", EBUSY,
				     "a QP or an XRC SRQ still uses the CQ");
	error = client_source_destroy(context, &cq->source, cq->verbs.handle);
	if (error)
		return error;
	pthread_mutex_lock(&context->lock);
	LIST_REMOVE(cq, link);
	if (cq->verbs.channel)
		cq->verbs.channel->refcnt--;
	pthread_mutex_unlock(&context->lock);
	cq_free(cq);
	return 0;
}

static uint32_t count_waiting(const struct client_cq *cq)
{
	uint32_t count = 0;

	for (const struct client_cq_ring *ring = cq->oldest; ring; ring = ring->newer)
		count += ring_end(cq, ring) - ring->consumed;
	return count;
}

/* The signalled sends whose completions have yet to be polled. */
static uint32_t count_signalled(const struct client_qp *qp)
{
	const uint32_t first = qp->send_retired;
	const uint32_t end = qp->send.shared->produced;
	uint32_t count = 0;

	for (uint32_t index = first; index != end; index++) {
		const struct abi_send_wqe *wqe = client_work_queue_slot(&qp->send, index);

		count += qp->signal_all || (wqe->flags & IBV_SEND_SIGNALED);
	}
	return count;
}

/* A send that a NIC would have completed by now may still be in flight here, so it counts too. */
static bool sends_would_overrun(struct client_cq *cq, uint32_t depth)
{
	struct client_context *context = client_context_of(cq->verbs.context);
	const struct client_qp *qp;
	uint64_t count = 0;

	pthread_mutex_lock(&context->lock);
	client_lock(&cq->lock);
	if (depth <= cq->newest->mask) {
		LIST_FOREACH(qp, &cq->senders, link)
			count += count_signalled(qp);
	}
	client_unlock(&cq->lock);
	pthread_mutex_unlock(&context->lock);
	return count > depth;
}

static int switch_ring(struct client_cq *cq, struct client_cq_ring *ring)
{
	struct abi_request request = {
		.op = ABI_RESIZE_CQ,
		.handle = cq->verbs.handle,
		.cq = ring_describe(ring),
	};
	struct abi_reply reply;
	const int error = client_device_call(cq->verbs.context, &request, &reply);

	if (error)
		return error;
	cq->newest->newer = ring;
	cq->newest = ring;
	cq->verbs.cqe = (int)ring->mask + 1;
	while (cq->oldest->newer && !cq_ring_ready(cq->oldest, cq->oldest->consumed))
		cq_ring_retire(cq);
	return 0;
}

int client_cq_resize(struct client_cq *cq, uint32_t depth)
{
	struct client_cq_ring *ring;
	int error = ring_create(cq, depth, &ring);

	if (error)
		return error;
	if (sends_would_overrun(cq, depth)) {
		error = client_refuse("ibv_resize_cq", EINVAL,
				      "more than %u signalled sends are outstanding", depth);
	} else {
		client_lock(&cq->lock);
		error = count_waiting(cq) > depth
				? client_refuse("ibv_resize_cq", EINVAL,
						"more than %u completions wait to be polled", depth)
				: switch_ring(cq, ring);
		client_unlock(&cq->lock);
	}
	if (error)
		ring_free(cq, ring);
	return error;
}

/* Moves the remaining CQEs towards the newest, so that purged ones take up no room. */
static void close_gaps(struct client_cq_ring *ring)
{
	uint32_t from = ring->consumed;
	uint32_t to;

	while (cq_ring_ready(ring, from))
		from++;
	for (to = from; from != ring->consumed;) {
		const struct abi_cqe *cqe = cq_ring_slot(ring, --from);

		if (cqe->cookie == COOKIE_PURGED || --to == from)
			continue;
		memcpy(cq_ring_slot(ring, to), cqe, sizeof(*cqe));
		atomic_store_explicit(&cq_ring_slot(ring, to)->stamp, to + 1, memory_order_relaxed);
	}
	cq_ring_release(ring, to);
}

typedef void visit_fn(struct abi_cqe *cqe, uint64_t argument);

static void visit_waiting(struct client_cq *cq, visit_fn *visit, uint64_t argument)
{
	for (struct client_cq_ring *ring = cq->oldest; ring; ring = ring->newer) {
		const uint32_t end = ring_end(cq, ring);

		for (uint32_t index = ring->consumed; index != end; index++)
			if (cq_ring_ready(ring, index))
				visit(cq_ring_slot(ring, index), argument);
	}
}

static void purge_one(struct abi_cqe *cqe, uint64_t cookie)
{
	if (cqe->cookie != cookie)
		return;
	cq_ring_complete_recv(cqe);
	cqe->cookie = COOKIE_PURGED;
	cqe->deliver_to = 0;
}

void client_cq_purge(struct client_cq *cq, uint64_t cookie)
{
	client_lock(&cq->lock);
	visit_waiting(cq, purge_one, cookie);
	for (struct client_cq_ring *ring = cq->oldest; ring; ring = ring->newer)
		close_gaps(ring);
	client_unlock(&cq->lock);
}

/* A worker may have died between taking a slot and stamping it, ahead of another's completions. */
static void recover_ring(const struct client_cq *cq, struct client_cq_ring *ring)
{
	const uint32_t end = ring_end(cq, ring);

	for (uint32_t index = ring->consumed; index != end; index++) {
		struct abi_cqe *slot = cq_ring_slot(ring, index);

		if (cq_ring_ready(ring, index))
			cq_ring_complete_recv(slot);
		else
			*slot = (struct abi_cqe){.cookie = COOKIE_PURGED, .stamp = index + 1};
	}
}

void client_cq_recover(struct client_cq *cq)
{
	client_lock(&cq->lock);
	for (struct client_cq_ring *ring = cq->oldest; ring; ring = ring->newer)
		recover_ring(cq, ring);
	/* It may also have died between disarming the CQ and sending the event. */
	cq->newest->shared->armed = ABI_ARM_ANY;
	client_unlock(&cq->lock);
}

static void deliver_one(struct abi_cqe *cqe, uint64_t argument)
{
	struct client_context *context = (struct client_context *)(uintptr_t)argument;
	struct watch_copier *copier;

	if (!cqe->deliver_to)
		return;
	copier = watch_begin_copy(&context->watch, 0);
	cq_ring_deliver(context, cqe);
	watch_end_copy(copier);
	cqe->deliver_to = 0;
}

void client_deliver_pending(struct client_context *context)
{
	struct client_cq *cq;

	pthread_mutex_lock(&context->lock);
	LIST_FOREACH(cq, &context->cqs, link) {
		client_lock(&cq->lock);
		visit_waiting(cq, deliver_one, (uintptr_t)context);
		client_unlock(&cq->lock);
	}
	pthread_mutex_unlock(&context->lock);
}
