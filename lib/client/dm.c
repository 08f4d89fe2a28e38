/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/dm.h"

#include <stdlib.h>
#include <sys/param.h>

#define COPY_UNIT 4

static struct client_dm *allocate(size_t length, size_t alignment)
{
	struct client_dm *dm = calloc(1, sizeof(*dm));
	uint8_t *bytes = dm ? aligned_alloc(alignment, roundup(length, alignment)) : NULL;

	if (!bytes) {
		free(dm);
		return NULL;
	}
	dm->bytes = memset(bytes, 0, length);
	dm->length = length;
	return dm;
}

int client_dm_create(struct client_context *context, size_t length, uint32_t log_alignment,
		     struct client_dm **dm)
{
	if (!length || length > CLIENT_DM_BYTES ||
	    log_alignment > (uint32_t)__builtin_ctz(CLIENT_DM_BYTES))
		return client_refuse("ibv_alloc_dm", EINVAL,
				     "the length must be from 1 to %u, and the alignment no more",
				     CLIENT_DM_BYTES);
	if (atomic_fetch_add(&context->dm_bytes, length) + length > CLIENT_DM_BYTES) {
		context->dm_bytes -= length;
		return client_refuse_probe("ibv_alloc_dm", ENOMEM,
					   "an open device has %u bytes of memory",
					   CLIENT_DM_BYTES);
	}
	*dm = allocate(length, MAX((size_t)1 << log_alignment, (size_t)CACHE_LINE));
	if (!*dm) {
		context->dm_bytes -= length;
		return -ENOMEM;
	}
	(*dm)->verbs.context = &context->extended.context;
	return 0;
}

int client_dm_destroy(struct client_dm *dm)
{
	if (dm->users)
		return client_refuse("ibv_free_dm", EBUSY, "the memory still has a region");
	client_context_of(dm->verbs.context)->dm_bytes -= dm->length;
	free(dm->bytes);
	free(dm);
	return 0;
}

static bool contains(const struct client_dm *dm, uint64_t offset, size_t length)
{
	return offset <= dm->length && length <= dm->length - offset;
}

int client_dm_locate(const struct client_dm *dm, uint64_t offset, size_t length, void **bytes)
{
	if (!contains(dm, offset, length))
		return client_refuse("copying device memory", EFAULT,
				     "the range is outside its %zu bytes", dm->length);
	if ((offset | length) % COPY_UNIT)
		return client_refuse("copying device memory", EINVAL,
				     "the offset and the length must be multiples of %d",
				     COPY_UNIT);
	*bytes = dm->bytes + offset;
	return 0;
}

int client_dm_register(struct client_dm *dm, struct client_pd *pd, uint64_t offset, size_t length,
		       unsigned int access, struct client_mr **mr)
{
	int error;

	if (pd->verbs.context != dm->verbs.context || !contains(dm, offset, length))
		return client_refuse(
			"ibv_reg_dm_mr", EINVAL,
			"the range is outside the memory, or the PD is another context's");
	if (!(access & IBV_ACCESS_ZERO_BASED) || (access & IBV_ACCESS_ON_DEMAND))
		return client_refuse(
			"ibv_reg_dm_mr", EINVAL,
			"it needs IBV_ACCESS_ZERO_BASED, and can't be paged on demand");
	error = client_mr_create(
		&(struct client_mr_attr){pd, dm->bytes + offset, length, 0, access}, mr);
	if (error)
		return error;
	(*mr)->verbs.addr = NULL;
	(*mr)->dm_users = &dm->users;
	dm->users++;
	return 0;
}
