/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The program's side of struct abi_staging: which request has each bounce buffer. A buffer is free
 * again once its request is retired, so polling has nothing to give back.
 */
#pragma once

#include <pthread.h>

#include "abi/queue.h"

struct staged_request {
	const _Atomic uint32_t *retired; /* how far its send queue has been retired; or NULL */
	uint32_t index;			 /* in that queue */
};

struct staging {
	struct abi_staging *shared; /* NULL if nothing is to be staged */
	pthread_mutex_t lock;
	uint32_t last; /* the buffer that was tried last */
	struct staged_request owners[ABI_STAGING_BUFFERS];
};

/* Returns the number of a buffer that is now the request's; or -1, without waiting for one. */
int staging_take(struct staging *staging, struct staged_request request);

/* Frees the buffers of a send queue that the engine has destroyed. */
void staging_forget(struct staging *staging, const _Atomic uint32_t *retired);
