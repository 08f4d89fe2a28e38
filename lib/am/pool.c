/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory: the library's own buffers, and the program's. */
#include <stdlib.h>

#include "am/state.h"

#define SLAB_BUFFERS 32
/*
 * What follows a frame's head starts on a cache line, at a different place in the page for each
 * buffer. On AMD processors, a copy to an address a few bytes further into its page than the
 * source is many times slower, and programs' buffers tend to start at a page.
 */
#define LINE 64
#define BUFFER_SKEW (LINE - sizeof(struct am_head))
#define BUFFER_STRIDE (AM_FRAME_MAX + LINE)
#define SLAB_SIZE ((size_t)SLAB_BUFFERS * BUFFER_STRIDE)

struct am_slab {
	SLIST_ENTRY(am_slab) link;
	struct am_buffer buffers[SLAB_BUFFERS];
};

static int grow(struct am_pool *pool, struct uroce *device)
{
	struct am_slab *slab = malloc(sizeof(*slab));
	uint8_t *bytes = uroce_alloc(device, SLAB_SIZE);
	struct uroce_region *region;
	const int error =
		slab && bytes ? uroce_register(device, bytes, SLAB_SIZE, UROCE_LOCAL_WRITE, &region)
			      : -ENOMEM;

	if (error) {
		uroce_free(device, bytes);
		free(slab);
		return error;
	}
	for (size_t i = 0; i < SLAB_BUFFERS; i++) {
		slab->buffers[i] =
			(struct am_buffer){.send_context.buffer = &slab->buffers[i],
					   .bytes = bytes + i * BUFFER_STRIDE + BUFFER_SKEW,
					   .region = region};
		am_pool_give(pool, &slab->buffers[i]);
	}
	SLIST_INSERT_HEAD(&pool->slabs, slab, link);
	return 0;
}

int am_pool_take(struct am_pool *pool, struct uroce *device, struct am_buffer **buffer)
{
	const int error = SLIST_EMPTY(&pool->free) ? grow(pool, device) : 0;

	if (error)
		return error;
	*buffer = SLIST_FIRST(&pool->free);
	SLIST_REMOVE_HEAD(&pool->free, link);
	return 0;
}

void am_pool_fini(struct am_pool *pool)
{
	while (!SLIST_EMPTY(&pool->slabs)) {
		struct am_slab *slab = SLIST_FIRST(&pool->slabs);

		SLIST_REMOVE_HEAD(&pool->slabs, link);
		free(slab);
	}
}

int am_post_receive(struct uroce_am *am, struct am_buffer *buffer)
{
	const struct uroce_request receive = {
		.context = buffer,
		.buffer = buffer->bytes,
		.region = buffer->region,
		.length = AM_FRAME_MAX,
	};

	return native_post_shared(am->device, &receive);
}

int am_ensure_registered(struct uroce *device, const struct uroce_region **region,
			 struct uroce_region **own, const void *buffer, size_t length,
			 unsigned int access)
{
	int error;

	if (!length)
		return 0;
	if (*region)
		return native_region_covers(device, *region, buffer, length, access) ? 0 : -EACCES;
	error = uroce_register(device, (void *)buffer, length, access, own);
	*region = *own;
	return error;
}
