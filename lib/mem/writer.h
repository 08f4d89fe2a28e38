/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writing into registered memory.
 *
 * Writes to indirect memory wait here and become one system call, however many messages they belong
 * to. So flush before the written bytes are freed, and before anything tells a program or a peer
 * that a message is whole. The last bytes of a message are stored last, because programs poll them.
 */
#pragma once

#include "mem/batch.h"
#include "mem/sgl.h"

/* Set by the first write of a series that finds its memory gone. The rest are then left out. */
struct write_fault {
	uint64_t happened : 1;
	uint64_t tag : 63; /* of that write */
};

struct write_owner {
	struct write_fault *fault;
	uint64_t tag;
};

struct writer {
	struct batch batch;
	struct write_owner owners[BATCH_COPIES];
};

/*
 * Returns 0; -EFAULT if the list is too short or the access is refused; or -EAGAIN during a page
 * fault. If the memory turns out to be gone, now or at a later flush, the owner's fault is set.
 */
int writer_add(struct writer *writer, const struct sgl *sgl, uint32_t offset, const uint8_t *data,
	       uint32_t len, struct write_owner owner);

/* What was added last ends a message. */
void writer_end_message(struct writer *writer);

static inline bool writer_is_empty(const struct writer *writer)
{
	return !writer->batch.count;
}

void writer_flush(struct writer *writer);

enum word_operation {
	WORD_FETCH_ADD,
	WORD_COMPARE_SWAP,
	WORD_STORE,
};

/*
 * Changes an aligned 64-bit word, atomically with respect to every other call of this function.
 * Returns 0, -EFAULT if the memory is gone, or -EAGAIN during a page fault.
 */
int word_update(const struct mr_range *range, enum word_operation operation, uint64_t operand,
		uint64_t compare, uint64_t *original);
