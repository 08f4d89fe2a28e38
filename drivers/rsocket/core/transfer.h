/* SPDX-License-Identifier: BSD-3-Clause */
/* One call's way through the program's buffers. */
#pragma once

#include <sys/uio.h>

#include "rsocket/core/address.h"

struct transfer {
	const struct iovec *iov; /* the buffer that is next */
	size_t iov_offset;
	size_t left;	       /* bytes, in all the buffers */
	int flags;	       /* as for send() and recv() */
	bool truncated;	       /* a datagram did not fit */
	union address address; /* where it goes or came from, if the family is not 0 */
	uint64_t io_offset;    /* for riowrite() */
};

/* Returns 0 or -EINVAL. */
int transfer_init(struct transfer *transfer, const struct iovec *iov, size_t count, int flags);

/* These copy `len` bytes, which is at most `left`, and move on. */
void transfer_gather(struct transfer *transfer, void *to, size_t len);
void transfer_scatter(struct transfer *transfer, const void *from, size_t len);
