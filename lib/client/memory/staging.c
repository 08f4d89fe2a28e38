/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/memory/staging.h"

#include "abi/limits.h"

static bool is_outstanding(const struct staged_request *request)
{
	return request->retired &&
	       request->index - atomic_load_explicit(request->retired, memory_order_acquire) <
		       abi_slot_count(LIMIT_WR);
}

/* The last buffer is still in the cache. One that a slow QP holds costs one request its turn. */
int staging_take(struct staging *staging, struct staged_request request)
{
	int taken = -1;

	pthread_mutex_lock(&staging->lock);
	if (is_outstanding(&staging->owners[staging->last]))
		staging->last = (staging->last + 1) % ABI_STAGING_BUFFERS;
	if (!is_outstanding(&staging->owners[staging->last])) {
		staging->owners[staging->last] = request;
		taken = (int)staging->last;
	}
	pthread_mutex_unlock(&staging->lock);
	return taken;
}

void staging_forget(struct staging *staging, const _Atomic uint32_t *retired)
{
	pthread_mutex_lock(&staging->lock);
	for (unsigned int i = 0; i < ABI_STAGING_BUFFERS; i++) {
		if (staging->owners[i].retired == retired)
			staging->owners[i].retired = NULL;
	}
	pthread_mutex_unlock(&staging->lock);
}
