/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/writer.h"

#include <errno.h>
#include <rte_branch_prediction.h>
#include <rte_common.h>
#include <rte_spinlock.h>

#define WORD_LOCKS 64
#define FAULT_AHEAD (256U << 10)

void writer_flush(struct writer *writer)
{
	struct batch *batch = &writer->batch;

	atomic_thread_fence(memory_order_release);
	for (unsigned int first = 0, end; first < batch->count; first++) {
		for (end = first; end < batch->count && !writer->owners[end].fault->happened;)
			end++;
		first = batch_run(batch, ADDRESS_SPACE_WRITE, first, end);
		if (unlikely(first < end))
			*writer->owners[first].fault =
				(struct write_fault){true, writer->owners[first].tag};
	}
	batch->count = 0;
}

static void split_tail(struct iovec *copy)
{
	copy->iov_len -= TAIL_LEN;
	copy[1] = (struct iovec){(uint8_t *)copy->iov_base + copy->iov_len, TAIL_LEN};
}

/* The kernel copies piece after piece, but the bytes within one in any order. */
void writer_end_message(struct writer *writer)
{
	struct batch *batch = &writer->batch;
	const unsigned int last = batch->count - 1;

	if (!batch->count || batch->ours[last].iov_len <= TAIL_LEN)
		return;
	split_tail(&batch->ours[last]);
	split_tail(&batch->theirs[last]);
	writer->owners[batch->count++] = writer->owners[last];
}

/* Leaves room for a tail. */
static void add_indirect(struct writer *writer, const struct mr_range *range, const uint8_t *data,
			 uint32_t len, struct write_owner owner)
{
	if (!batch_admits(&writer->batch, range, 2))
		writer_flush(writer);
	writer->owners[batch_add(&writer->batch, range, data, len)] = owner;
}

/* Faults in more than this packet needs, so that the next packets need not ask the pager. */
static int fault_in_ahead(const struct sgl *sgl, uint32_t offset, const struct mr_range *range,
			  uint32_t len)
{
	struct mr_range further;
	const uint32_t run = sgl_resolve(sgl, offset, len + FAULT_AHEAD, &further);

	return mr_range_fault_in(range, len, run > len ? run - len : 0, true);
}

/* The first barrier keeps a flag behind the earlier messages that it announces. */
static void copy_tail_last(uint8_t *to, const uint8_t *from, uint32_t len)
{
	atomic_thread_fence(memory_order_release);
	if (len < TAIL_LEN) {
		memcpy(to, from, len);
		return;
	}
	memcpy(to, from, len - TAIL_LEN);
	atomic_thread_fence(memory_order_release);
	memcpy(to + len - TAIL_LEN, from + len - TAIL_LEN, TAIL_LEN);
}

/* A flag in mapped memory must not overtake the data in indirect memory that it announces. */
static void write_mapped(struct writer *writer, const struct mr_range *range, const uint8_t *data,
			 uint32_t len, struct write_owner owner)
{
	if (unlikely(!writer_is_empty(writer)) && writer->batch.space == mr_range_space(range))
		writer_flush(writer);
	if (likely(!owner.fault->happened))
		copy_tail_last(mr_range_mapped(range), data, len);
}

int writer_add(struct writer *writer, const struct sgl *sgl, uint32_t offset, const uint8_t *data,
	       uint32_t len, struct write_owner owner)
{
	while (len) {
		struct mr_range range;
		const uint32_t run = sgl_resolve(sgl, offset, len, &range);
		int error = run ? 0 : -EFAULT;

		if (run && unlikely(range.region->pageable))
			error = fault_in_ahead(sgl, offset, &range, run);
		if (error)
			return error;
		if (mr_range_mapped(&range))
			write_mapped(writer, &range, data, run, owner);
		else
			add_indirect(writer, &range, data, run, owner);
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
