/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writing into registered memory.
 *
 * Consecutive writes to indirect memory wait here and become one system call. So flush before the
 * written bytes are freed, and before anything tells a program or a peer that a message is whole.
 * The last bytes of a write are stored last, because programs poll them.
 */
#pragma once

#include "mem/sgl.h"

#define WRITER_PIECES 64

struct writer {
	const struct address_space *space;
	uint64_t address;
	size_t len;
	bool *faulted; /* of the message that is waiting */
	unsigned int count;
	struct iovec pieces[WRITER_PIECES + 1];
};

/*
 * Returns 0; -EFAULT if the list is too short or the access is refused; or -EAGAIN during a page
 * fault. If the memory turns out to be gone, now or at a later flush, `*faulted` is set.
 */
int writer_add(struct writer *writer, const struct sgl *sgl, uint32_t offset, const uint8_t *data,
	       uint32_t len, bool *faulted);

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
