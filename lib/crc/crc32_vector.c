/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CRC-32 by carry-less multiplication, 256 bits at a time.
 *
 * A message is a polynomial M over GF(2) whose first bit is its highest term, and the CRC is
 * M x^32 mod P. That is linear: a 64-bit word W with d bytes after it adds W x^(8d + 32), whatever
 * the other words hold. Numbers here are reflected (bit 0 is the highest term), and the product of
 * two reflected numbers comes out one place short, which amounts to a further factor x. So each
 * word is multiplied by
 *
 *	weight(d) = x^(8d + 31) mod P,
 *
 * the 96-bit products are added up, and one Barrett reduction leaves the CRC. No product waits for
 * another, which is what makes headers quick.
 *
 * A longer message is first folded onto its end. Read as 128 bits, such a product is W x^(8d + 64):
 * the value of a 16-byte block that starts d bytes after W does. So multiplying the two words of a
 * block by weight(128) and weight(120) moves it 128 bytes on, where it is added to what is there.
 *
 * derive_constants() computes every constant from P.
 */
#include "crc/crc32_method.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <stdbool.h>
#include <string.h>

#define VECTOR __attribute__((target("avx2,pclmul,vpclmulqdq")))
#define INLINE static inline __attribute__((always_inline)) VECTOR

#define POLYNOMIAL 0xedb88320U /* P, reflected and without its x^32 */
#define WORD 8
#define BLOCK 32
#define STRIDE (4 * BLOCK)
#define REACH (2 * STRIDE) /* the most bytes that are weighed without folding */

static struct {
	/* A row for each length modulo 8, so that successive words have successive weights. */
	_Alignas(BLOCK) uint64_t weights[WORD][REACH / WORD];
	uint64_t barrett[2];	      /* floor(x^95 / P), and P */
	uint8_t tail_mask[2 * BLOCK]; /* zeros, then ones */
} constants;

/* The weights of the words of the last `len` bytes of a message, for WORD <= len <= REACH. */
static inline uint64_t *weights_of_last(size_t len)
{
	const size_t before = REACH - len;

	return &constants.weights[before % WORD][before / WORD];
}

/* Long division of x^n by P, a term at a time: what drops out of the remainder is the quotient. */
static void derive_constants(void)
{
	uint32_t remainder = 1; /* of x^31 */
	uint64_t quotient = 0;

	for (unsigned int step = 0; step <= 8 * (REACH - WORD); step++) {
		const bool carry = remainder & 1;

		if (step % 8 == 0)
			*weights_of_last(step / 8 + WORD) = remainder;
		if (step < 64)
			quotient |= (uint64_t)carry << step;
		remainder = remainder >> 1 ^ (carry ? POLYNOMIAL : 0);
	}
	constants.barrett[0] = quotient;
	constants.barrett[1] = (uint64_t)POLYNOMIAL << 1 | 1;
	memset(constants.tail_mask + BLOCK, 0xff, BLOCK);
}

/* What is being summed. `copies` and `masks` are known when compiling. */
struct input {
	const uint8_t *from;
	uint8_t *to;
	const struct crc32_mask *mask;
	size_t len;
	bool copies;
	bool masks;
};

/* The empty asm rules out a second load, which might see other bytes than were stored. */
INLINE __m256i take_block(struct input in, size_t at)
{
	__m256i block = _mm256_loadu_si256((const __m256i_u *)(in.from + at));

	if (in.copies) {
		__asm__("" : "+x"(block));
		_mm256_storeu_si256((__m256i_u *)(in.to + at), block);
	}
	if (in.masks && at < CRC32_MASKED_MAX)
		block |= _mm256_loadu_si256((const __m256i_u *)(in.mask->bytes + at));
	return block;
}

INLINE uint64_t take_bytes(struct input in, size_t at, size_t count)
{
	uint64_t bytes = 0;

	memcpy(&bytes, in.from + at, count);
	if (in.copies) {
		__asm__("" : "+r"(bytes));
		memcpy(in.to + at, &bytes, count);
	}
	return bytes;
}

INLINE __m256i multiply(__m256i block, __m256i weights)
{
	return _mm256_clmulepi64_epi128(block, weights, 0x00) ^
	       _mm256_clmulepi64_epi128(block, weights, 0x11);
}

/* `left` counts from the start of the block or word to the end of the message. */
INLINE __m256i weigh_block(__m256i block, size_t left)
{
	return multiply(block, _mm256_loadu_si256((const __m256i_u *)weights_of_last(left)));
}

INLINE __m128i weigh_word(uint64_t word, size_t left)
{
	return _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)word),
				    _mm_cvtsi64_si128((int64_t)*weights_of_last(left)), 0x00);
}

INLINE uint32_t reduce(__m128i sum)
{
	const __m128i barrett = _mm_loadu_si128((const __m128i_u *)constants.barrett);
	const __m128i quotient = _mm_clmulepi64_si128(sum, barrett, 0x00);

	return (uint32_t)_mm_extract_epi32(sum ^ _mm_clmulepi64_si128(quotient, barrett, 0x10), 2);
}

/* The state is added to the first four bytes. What a shorter message leaves of it only shifts. */
INLINE uint32_t sum_bytes(uint32_t state, struct input in)
{
	uint64_t word = state;

	if (!in.len)
		return state;
	for (size_t at = 0; at < in.len; at++)
		word ^= take_bytes(in, at, 1) << 8 * at;
	return reduce(weigh_word(word << 8 * (WORD - in.len), WORD)) ^
	       (uint32_t)(word >> 8 * in.len);
}

/*
 * Here and below, the ragged end is the last whole word or block less what overlaps the ones
 * before. It is copied first, so that in the overlap the bytes that were summed are those that
 * stay.
 */
INLINE uint32_t sum_words(uint32_t state, struct input in)
{
	const size_t ragged = in.len % WORD;
	__m128i sum = _mm_setzero_si128();

	if (ragged)
		sum = weigh_word(take_bytes(in, in.len - WORD, WORD) & ~(~0ULL >> 8 * ragged),
				 WORD);
	sum ^= weigh_word(take_bytes(in, 0, WORD) ^ state, in.len);
	for (size_t at = WORD; at + WORD <= in.len; at += WORD)
		sum ^= weigh_word(take_bytes(in, at, WORD), in.len - at);
	return reduce(sum);
}

INLINE __m256i weigh_ragged_end(struct input in)
{
	const size_t ragged = in.len % BLOCK;
	const __m256i mask = _mm256_loadu_si256((const __m256i_u *)(constants.tail_mask + ragged));

	if (!ragged)
		return _mm256_setzero_si256();
	return weigh_block(take_block(in, in.len - BLOCK) & mask, BLOCK);
}

/* Folds all whole strides into the last of them, and weighs that. `first` is the first block. */
INLINE __m256i weigh_strides(__m256i first, struct input in)
{
	const __m256i forward = _mm256_broadcastsi128_si256(
		_mm_loadu_si128((const __m128i_u *)weights_of_last(STRIDE + WORD)));
	const size_t left = STRIDE + in.len % STRIDE;
	__m256i a = first;
	__m256i b = take_block(in, BLOCK);
	__m256i c = take_block(in, 2 * BLOCK);
	__m256i d = take_block(in, 3 * BLOCK);

	for (size_t at = STRIDE; at + STRIDE <= in.len; at += STRIDE) {
		a = multiply(a, forward) ^ take_block(in, at);
		b = multiply(b, forward) ^ take_block(in, at + BLOCK);
		c = multiply(c, forward) ^ take_block(in, at + 2 * BLOCK);
		d = multiply(d, forward) ^ take_block(in, at + 3 * BLOCK);
	}
	return weigh_block(a, left) ^ weigh_block(b, left - BLOCK) ^
	       weigh_block(c, left - 2 * BLOCK) ^ weigh_block(d, left - 3 * BLOCK);
}

INLINE uint32_t sum_blocks(uint32_t state, struct input in)
{
	__m256i sum = weigh_ragged_end(in);
	const __m256i first =
		take_block(in, 0) ^ _mm256_zextsi128_si256(_mm_cvtsi32_si128((int)state));
	size_t left;

	if (in.len <= REACH) {
		sum ^= weigh_block(first, in.len);
		left = in.len - BLOCK;
	} else {
		sum ^= weigh_strides(first, in);
		left = in.len % STRIDE;
	}
	for (; left >= BLOCK; left -= BLOCK)
		sum ^= weigh_block(take_block(in, in.len - left), left);
	return reduce(_mm256_castsi256_si128(sum) ^ _mm256_extracti128_si256(sum, 1));
}

INLINE uint32_t sum_input(uint32_t crc, struct input in)
{
	if (in.len >= BLOCK)
		return ~sum_blocks(~crc, in);
	return in.len >= WORD ? ~sum_words(~crc, in) : ~sum_bytes(~crc, in);
}

VECTOR static uint32_t vector_update(uint32_t crc, const void *data, size_t len)
{
	return sum_input(crc, (struct input){.from = data, .len = len});
}

VECTOR static uint32_t vector_copy(uint32_t crc, void *to, const void *from, size_t len)
{
	return sum_input(crc, (struct input){.from = from, .to = to, .len = len, .copies = true});
}

VECTOR static uint32_t vector_masked(uint32_t crc, const void *data, size_t len,
				     const struct crc32_mask *mask)
{
	return ~sum_blocks(~crc,
			   (struct input){.from = data, .mask = mask, .len = len, .masks = true});
}

const struct crc32_method *crc32_vector(void)
{
	static const struct crc32_method method = {"vpclmulqdq", vector_update, vector_copy,
						   vector_masked};

	__builtin_cpu_init();
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("vpclmulqdq"))
		return NULL;
	if (!constants.barrett[0])
		derive_constants();
	return &method;
}

#else

const struct crc32_method *crc32_vector(void)
{
	return NULL;
}

#endif
