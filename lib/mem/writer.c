/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/writer.h"

#include <errno.h>
#include <rte_branch_prediction.h>
#include <rte_common.h>
#include <rte_spinlock.h>

#define TAIL_LEN 8U
#define WORD_LOCKS 64
#define FAULT_AHEAD (256U << 10)

void writer_flush(struct writer *writer)
{
	struct iovec *last;

	if (!writer->count)
		return;

	/* The kernel copies piece after piece, but the bytes within one in any order. */
	last = &writer->pieces[writer->count - 1];
	if (last->iov_len > TAIL_LEN) {
		last->iov_len -= TAIL_LEN;
		last[1] = (struct iovec){(uint8_t *)last->iov_base + last->iov_len, TAIL_LEN};
		writer->count++;
	}
	if (!address_space_write(writer->space, writer->address, writer->len, writer->pieces,
				 writer->count))
		*writer->faulted = true;
	writer->count = 0;
}

static void add_indirect(struct writer *writer, const struct mr_range *range, const uint8_t *data,
			 uint32_t len, bool *faulted)
{
	if (writer->count == WRITER_PIECES || writer->faulted != faulted ||
	    writer->address + writer->len != mr_range_address(range))
		writer_flush(writer);
	if (!writer->count) {
		writer->space = mr_range_space(range);
		writer->address = mr_range_address(range);
		writer->len = 0;
		writer->faulted = faulted;
	}
	writer->pieces[writer->count++] = (struct iovec){(void *)data, len};
	writer->len += len;
}

/* Faults in more than this packet needs, so that the next packets need not ask the pager. */
static int fault_in_ahead(const struct sgl *sgl, uint32_t offset, uint32_t len)
{
	struct mr_range range;
	const uint32_t run = sgl_resolve(sgl, offset, len + FAULT_AHEAD, &range);

	return run >= len ? mr_range_fault_in(&range, len, run - len, true) : -EFAULT;
}

static void copy_tail_last(uint8_t *to, const uint8_t *from, uint32_t len)
{
	if (len < TAIL_LEN) {
		atomic_thread_fence(memory_order_release);
		memcpy(to, from, len);
		return;
	}
	memcpy(to, from, len - TAIL_LEN);
	atomic_thread_fence(memory_order_release);
	memcpy(to + len - TAIL_LEN, from + len - TAIL_LEN, TAIL_LEN);
}

int writer_add(struct writer *writer, const struct sgl *sgl, uint32_t offset, const uint8_t *data,
	       uint32_t len, bool *faulted)
{
	while (len) {
		struct mr_range range;
		const uint32_t run = sgl_resolve(sgl, offset, len, &range);
		int error = run ? 0 : -EFAULT;

		if (run && unlikely(range.region->pageable))
			error = fault_in_ahead(sgl, offset, run);
		if (error)
			return error;
		if (mr_range_mapped(&range))
			copy_tail_last(mr_range_mapped(&range), data, run);
		else
			add_indirect(writer, &range, data, run, faulted);
		offset += run;
		data += run;
		len -= run;
	}
	return 0;
}

static uint64_t word_result(enum word_operation operation, uint64_t original, uint64_t operand,
			    uint64_t compare)
{
	if (operation == WORD_FETCH_ADD)
		return original + operand;
	return operation == WORD_STORE || original == compare ? operand : original;
}

static int update_indirect(const struct mr_range *range, enum word_operation operation,
			   uint64_t operand, uint64_t compare, uint64_t *original)
{
	/* By place in the page, which is the same in every process that maps the word. */
	static rte_spinlock_t locks[WORD_LOCKS];
	const uint64_t address = mr_range_address(range);
	rte_spinlock_t *lock = &locks[address / sizeof(uint64_t) % WORD_LOCKS];
	uint64_t word = 0;
	const struct iovec piece = {&word, sizeof(word)};
	const int error = mr_range_fault_in(range, sizeof(word), 0, true);
	bool reached;

	if (error)
		return error;
	rte_spinlock_lock(lock);
	reached = address_space_read(mr_range_space(range), address, sizeof(word), &piece, 1);
	*original = word;
	word = word_result(operation, word, operand, compare);
	if (reached && word != *original)
		reached = address_space_write(mr_range_space(range), address, sizeof(word), &piece,
					      1);
	rte_spinlock_unlock(lock);
	return reached ? 0 : -EFAULT;
}

int word_update(const struct mr_range *range, enum word_operation operation, uint64_t operand,
		uint64_t compare, uint64_t *original)
{
	_Atomic uint64_t *word = (void *)mr_range_mapped(range);

	if (!word || (uintptr_t)word % sizeof(*word) != 0)
		return update_indirect(range, operation, operand, compare, original);

	*original = atomic_load(word);
	while (!atomic_compare_exchange_weak(word, original,
					     word_result(operation, *original, operand, compare)))
		continue;
	return 0;
}
