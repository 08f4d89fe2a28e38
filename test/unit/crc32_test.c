/* SPDX-License-Identifier: BSD-3-Clause */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "crc/crc32.h"
#include "support/unit.h"

#define LONGEST 4400
#define ALIGNMENTS 64
#define UNTOUCHED 0xa5

static _Alignas(ALIGNMENTS) uint8_t noise[1 << 20];

static const struct crc32_method *method_of(void **state)
{
	if (!*state)
		skip();
	return *state;
}

static void expect_crc(uint32_t got, uint32_t seed, const uint8_t *data, size_t len)
{
	const uint32_t wanted = (uint32_t)crc32(seed, data, (uInt)len);

	if (got != wanted)
		fail_msg("%zu bytes at %p from %#x: %#x, not %#x", len, data, seed, got, wanted);
}

static void sums_as_zlib_at_every_length_and_alignment(void **state)
{
	const struct crc32_method *method = method_of(state);

	for (size_t len = 0; len <= LONGEST; len++) {
		for (size_t offset = 0; offset < ALIGNMENTS; offset++) {
			const uint8_t *data = noise + len * ALIGNMENTS + offset;
			const uint32_t seed = offset ? (uint32_t)mrand48() : 0;

			expect_crc(method->update(seed, data, len), seed, data, len);
		}
	}
	expect_crc(method->update(~0U, noise, sizeof(noise)), ~0U, noise, sizeof(noise));
}

static void copies_at_every_length_and_alignment(void **state)
{
	static _Alignas(ALIGNMENTS) uint8_t target[LONGEST + 3 * ALIGNMENTS];
	const struct crc32_method *method = method_of(state);

	for (size_t len = 0; len <= LONGEST; len++) {
		for (size_t offset = 0; offset < ALIGNMENTS; offset++) {
			const uint8_t *from = noise + len * ALIGNMENTS + offset;
			uint8_t *to = target + ALIGNMENTS + (offset + len / 3) % ALIGNMENTS;
			const uint32_t seed = (uint32_t)mrand48();

			memset(to - 1, UNTOUCHED, len + 2);
			expect_crc(method->copy(seed, to, from, len), seed, from, len);
			assert_true(memcmp(to, from, len) == 0);
			assert_true(to[-1] == UNTOUCHED && to[len] == UNTOUCHED);
		}
	}
}

static void masks_at_every_length_and_alignment(void **state)
{
	const struct crc32_method *method = method_of(state);
	struct crc32_mask mask = {0};
	uint8_t masked[LONGEST];

	for (size_t len = CRC32_MASKED_MIN; len <= LONGEST; len++) {
		memcpy(mask.bytes, noise + len, CRC32_MASKED_MAX);
		for (size_t offset = 0; offset < ALIGNMENTS; offset++) {
			const uint8_t *data = noise + len * ALIGNMENTS + offset;

			memcpy(masked, data, len);
			for (size_t i = 0; i < len && i < CRC32_MASKED_MAX; i++)
				masked[i] |= mask.bytes[i];
			expect_crc(method->masked(len, data, len, &mask), len, masked, len);
		}
	}
}

static void reads_nothing_outside_its_input(void **state)
{
	const struct crc32_method *method = method_of(state);
	const size_t page = (size_t)getpagesize();
	uint8_t *fence = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint8_t *start = fence + page;
	uint8_t target[1024];

	assert_int_equal(mprotect(start, page, PROT_READ | PROT_WRITE), 0);
	memcpy(start, noise, page);
	for (size_t len = 0; len <= sizeof(target); len++) {
		const uint8_t *last = start + page - len;

		expect_crc(method->update(1, start, len), 1, start, len);
		expect_crc(method->update(1, last, len), 1, last, len);
		expect_crc(method->copy(1, target, start, len), 1, start, len);
		expect_crc(method->copy(1, target, last, len), 1, last, len);
	}
	assert_int_equal(method->update(7, NULL, 0), 7);
	assert_int_equal(method->copy(7, NULL, NULL, 0), 7);
	munmap(fence, 3 * page);
}

static uint8_t changing[300];
static atomic_bool scribbling;

static void *scribble(void *arg)
{
	for (uint8_t value = 0; scribbling; value++)
		memset(changing, value, sizeof(changing));
	return arg;
}

static void the_sum_describes_the_copy_of_a_changing_source(void **state)
{
	const struct crc32_method *method = method_of(state);
	uint8_t target[sizeof(changing)];
	unsigned int wrong = 0;
	pthread_t scribbler;

	scribbling = true;
	assert_int_equal(pthread_create(&scribbler, NULL, scribble, NULL), 0);
	for (size_t round = 0; round < 300000; round++) {
		const size_t len = round % sizeof(changing);
		const uint32_t crc = method->copy(0, target, changing, len);

		wrong += crc != crc32(0, target, (uInt)len);
	}
	scribbling = false;
	pthread_join(scribbler, NULL);
	assert_int_equal(wrong, 0);
}

static void the_best_method_is_chosen(void **state)
{
	const uint32_t check_value = 0xcbf43926;
	char copy[10] = "";

	(void)state;
	assert_ptr_equal(crc32_chosen, crc32_wide() ?: crc32_vector() ?: &crc32_isal);
	assert_int_equal(crc32_update(crc32_update(0, "1234", 4), "56789", 5), check_value);
	assert_int_equal(crc32_copy(0, copy, "123456789", 9), check_value);
	assert_string_equal(copy, "123456789");
}

#define WITH(label, method, test)                                    \
	{                                                            \
		label ": " #test, test, NULL, NULL, (void *)(method) \
	}
#define WITH_EACH_METHOD(test)                                                 \
	WITH("isal", &crc32_isal, test), WITH("vector", crc32_vector(), test), \
		WITH("wide", crc32_wide(), test)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_EACH_METHOD(sums_as_zlib_at_every_length_and_alignment),
		WITH_EACH_METHOD(copies_at_every_length_and_alignment),
		WITH_EACH_METHOD(masks_at_every_length_and_alignment),
		WITH_EACH_METHOD(reads_nothing_outside_its_input),
		WITH_EACH_METHOD(the_sum_describes_the_copy_of_a_changing_source),
		cmocka_unit_test(the_best_method_is_chosen),
	};

	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (uint8_t)(lrand48() >> 16);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
