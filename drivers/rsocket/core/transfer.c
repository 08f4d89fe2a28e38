/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/core/transfer.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

int transfer_init(struct transfer *transfer, const struct iovec *iov, size_t count, int flags)
{
	*transfer = (struct transfer){.iov = iov, .flags = flags};
	if (count > IOV_MAX)
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		if (iov[i].iov_len > SSIZE_MAX - transfer->left)
			return -EINVAL;
		transfer->left += iov[i].iov_len;
	}
	return 0;
}

/* Takes the next contiguous piece, of at most `wanted` bytes. */
static struct iovec take(struct transfer *transfer, size_t wanted)
{
	while (transfer->iov_offset == transfer->iov->iov_len) {
		transfer->iov++;
		transfer->iov_offset = 0;
	}

	const struct iovec piece = {transfer->iov->iov_base + transfer->iov_offset,
				    MIN(wanted, transfer->iov->iov_len - transfer->iov_offset)};

	transfer->iov_offset += piece.iov_len;
	transfer->left -= piece.iov_len;
	return piece;
}

void transfer_gather(struct transfer *transfer, void *to, size_t len)
{
	for (struct iovec piece; len; to += piece.iov_len, len -= piece.iov_len) {
		piece = take(transfer, len);
		memcpy(to, piece.iov_base, piece.iov_len);
	}
}

void transfer_scatter(struct transfer *transfer, const void *from, size_t len)
{
	for (struct iovec piece; len; from += piece.iov_len, len -= piece.iov_len) {
		piece = take(transfer, len);
		memcpy(piece.iov_base, from, piece.iov_len);
	}
}
