/* SPDX-License-Identifier: BSD-3-Clause */
/* Newer ways to register memory. A buffer is memory that the engine reaches without a copy. */
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "client/pd.h"
#include "driver.h"
#include "newer.h"

struct buffer {
	struct ibv_pd *pd;
	struct client_context *context;
	void *address;
	size_t size;
};

void *verb_alloc_buf(struct ibv_pd *pd, size_t size, struct buffer **buf)
{
	const size_t page = (size_t)getpagesize();
	struct buffer *buffer = size <= SIZE_MAX - page ? malloc(sizeof(*buffer)) : NULL;
	int error;

	if (!buffer)
		return fail(-ENOMEM);
	*buffer =
		(struct buffer){.pd = pd, .context = client_context_of(pd->context), .size = size};
	/* A block of whole pages starts on a page, as this verb promises. */
	error = client_shm_alloc(buffer->context, roundup(MAX(size, 1), page), &buffer->address);
	if (error) {
		free(buffer);
		return fail(error);
	}
	*buf = buffer;
	return buffer->address;
}

void verb_free_buf(struct buffer *buf)
{
	client_shm_free(buf->context, buf->address);
	free(buf);
}

int verb_export_buf_dmabuf_fd(struct buffer *buf)
{
	return minus_one_or_zero(
		client_refuse_probe("ibv_export_buf_dmabuf_fd", ENODATA, "a buffer is no dmabuf"));
}

static bool holds(const struct buffer *buffer, const struct ibv_pd *pd, const void *address,
		  size_t length)
{
	const uintptr_t offset = (uintptr_t)address - (uintptr_t)buffer->address;

	return pd == buffer->pd && offset <= buffer->size && length <= buffer->size - offset;
}

struct ibv_mr *verb_reg_mr_ex(struct ibv_pd *pd, const struct mr_init_attr *attr)
{
	const uint64_t mask = attr->comp_mask;
	const uint64_t plain = MR_MASK_IOVA | MR_MASK_ADDR | MR_MASK_BUF;

	if (mask & ~(plain | MR_MASK_FD | MR_MASK_FD_OFFSET))
		return fail(refuse_mask("ibv_reg_mr_ex", EOPNOTSUPP, mask));
	if ((mask & (MR_MASK_FD | MR_MASK_ADDR | MR_MASK_BUF)) == MR_MASK_FD)
		return fail(client_refuse("ibv_reg_mr_ex", EOPNOTSUPP,
					  "uroce can't register a dmabuf"));
	if ((mask & ~plain) || !(mask & MR_MASK_ADDR) ||
	    ((mask & MR_MASK_BUF) && !holds(attr->buf, pd, attr->addr, attr->length)))
		return fail(client_refuse(
			"ibv_reg_mr_ex", EINVAL,
			"it needs addr and no fd, and a range inside any buf, which must be of this pd"));
	return ibv_reg_mr_iova2(pd, attr->addr, attr->length,
				mask & MR_MASK_IOVA ? attr->iova : (uintptr_t)attr->addr,
				(unsigned int)attr->access);
}

struct ibv_mr *verb_reg_buf_mr(struct ibv_pd *pd, struct buffer *buf, void *addr, size_t length,
			       int access)
{
	const struct mr_init_attr attr = {
		.length = length,
		.access = access,
		.comp_mask = MR_MASK_ADDR | MR_MASK_BUF,
		.addr = addr,
		.buf = buf,
	};

	return verb_reg_mr_ex(pd, &attr);
}
