/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/payload.h"

#include <sys/uio.h>

/* A fence holds back the requests behind it too, and a READ may yet fill their buffers. */
static bool is_fenced(struct client_qp *qp, const struct abi_send_wqe *wqe, uint32_t index)
{
	if (wqe->flags & IBV_SEND_FENCE) {
		qp->fenced = true;
		qp->fence_end = index + 1;
	} else if (qp->fenced) {
		qp->fenced = (int32_t)(qp->fence_end - qp->send_retired) > 0;
	}
	return qp->fenced;
}

/* Returns NULL if the payload gets no bounce buffer. */
static uint8_t *stage(struct client_qp *qp, struct abi_send_wqe *wqe, uint32_t index, uint32_t key)
{
	struct client_context *context = client_context_of(qp->verbs.context);
	int buffer;

	if (!context->staging.shared || !region_cache_is_indirect(&context->region_cache, key))
		return NULL;
	buffer = staging_take(&context->staging, (struct staged_request){&qp->send_retired, index});
	if (buffer < 0)
		return NULL;
	wqe->flags |= ABI_SEND_STAGED;
	wqe->buffer = (uint16_t)buffer;
	return context->staging.shared->buffers[buffer];
}

/* Does nothing unless every SGE is known to be valid. */
static void copy_payload(struct client_qp *qp, struct abi_send_wqe *wqe, uint32_t index)
{
	struct region_cache *cache = &client_context_of(qp->verbs.context)->region_cache;
	const struct ibv_sge *sges = (const struct ibv_sge *)(wqe + 1);
	const unsigned int count = wqe->num_sge;
	struct iovec pieces[LIMIT_SGE];
	uint32_t len = 0;
	uint8_t *to;

	for (unsigned int i = 0; i < count; len += sges[i++].length) {
		if (sges[i].length > ABI_STAGED_MAX - len)
			return;
		pieces[i].iov_base = (void *)region_cache_find(cache, qp->pd_handle, &sges[i]);
		pieces[i].iov_len = sges[i].length;
		if (!pieces[i].iov_base)
			return;
	}
	to = len <= qp->max_inline ? (uint8_t *)(wqe + 1) : stage(qp, wqe, index, sges[0].lkey);
	if (!to)
		return;
	for (unsigned int i = 0; i < count; to += pieces[i++].iov_len)
		memcpy(to, pieces[i].iov_base, pieces[i].iov_len);
	wqe->flags |= IBV_SEND_INLINE;
	wqe->inline_len = len;
}

/* Another thread's munmap() either takes a region out of the cache first, or waits for the copy. */
void client_copy_payloads(struct client_qp *qp)
{
	struct watch_set *watch = &client_context_of(qp->verbs.context)->watch;
	struct watch_copier *copier = NULL;

	for (uint32_t index = qp->send.published; index != qp->send.produced; index++) {
		struct abi_send_wqe *wqe = client_work_queue_slot(&qp->send, index);

		if (is_fenced(qp, wqe, index) || !has_payload(wqe) ||
		    (wqe->flags & IBV_SEND_INLINE))
			continue;
		if (!copier)
			copier = watch_begin_copy(watch, qp->verbs.handle);
		copy_payload(qp, wqe, index);
	}
	if (copier)
		watch_end_copy(copier);
}
