/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CRC-32 by carry-less multiplication, a register at a time. Each file that includes this
 * gets a copy for the width of register that it asks clmul.h for.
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
 * the value of a 16-byte pair that starts d bytes after W does. So multiplying the two words of a
 * pair by weight(128) and weight(120) moves it 128 bytes on, where it is added to what is there.
 *
 * derive_constants() computes every constant from P.
 */
#pragma once

#include <string.h>

#include "crc/clmul.h"
#include "crc/crc32_method.h"

#ifdef CLMUL_NAME

#define POLYNOMIAL 0xedb88320U /* P, reflected and without its x^32 */
#define WORD 8
#define BLOCK sizeof(block_t)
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

CLMUL_INLINE block_t load(const void *from)
{
	block_t block;

	memcpy(&block, from, sizeof(block));
	return block;
}

/* The empty asm rules out a second load, which might see other bytes than were stored. */
CLMUL_INLINE block_t take_block(struct input in, size_t at)
{
	block_t block = load(in.from + at);

	if (in.copies) {
		__asm__("" : "+" CLMUL_REGISTER(block));
		memcpy(in.to + at, &block, sizeof(block));
	}
	if (in.masks && at < CRC32_MASKED_MAX)
		block |= load(in.mask->bytes + at);
	return block;
}

CLMUL_INLINE uint64_t take_bytes(struct input in, size_t at, size_t count)
{
	uint64_t bytes = 0;

	memcpy(&bytes, in.from + at, count);
	if (in.copies) {
		__asm__("" : "+r"(bytes));
		memcpy(in.to + at, &bytes, count);
	}
	return bytes;
}

/* `left` counts from the start of the block or word to the end of the message. */
CLMUL_INLINE block_t weigh_block(block_t block, size_t left)
{
	return clmul_block(block, load(weights_of_last(left)));
}

CLMUL_INLINE pair_t weigh_word(uint64_t word, size_t left)
{
	return clmul_word((pair_t){word}, *weights_of_last(left));
}

CLMUL_INLINE uint32_t reduce(pair_t sum)
{
	const pair_t quotient = clmul_word(sum, constants.barrett[0]);

	return (uint32_t)(sum ^ clmul_word(quotient, constants.barrett[1]))[1];
}

/* The state is added to the first four bytes. What a shorter message leaves of it only shifts. */
CLMUL_INLINE uint32_t sum_bytes(uint32_t state, struct input in)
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
CLMUL_INLINE uint32_t sum_words(uint32_t state, struct input in)
{
	const size_t ragged = in.len % WORD;
	pair_t sum = {0};

	if (ragged)
		sum = weigh_word(take_bytes(in, in.len - WORD, WORD) & ~(~0ULL >> 8 * ragged),
				 WORD);
	sum ^= weigh_word(take_bytes(in, 0, WORD) ^ state, in.len);
	for (size_t at = WORD; at + WORD <= in.len; at += WORD)
		sum ^= weigh_word(take_bytes(in, at, WORD), in.len - at);
	return reduce(sum);
}

CLMUL_INLINE block_t weigh_ragged_end(struct input in)
{
	const size_t ragged = in.len % BLOCK;
	const block_t mask = load(constants.tail_mask + ragged);

	if (!ragged)
		return (block_t){0};
	return weigh_block(take_block(in, in.len - BLOCK) & mask, BLOCK);
}

/* Folds all whole strides into the last of them, and weighs that. `first` is the first block. */
CLMUL_INLINE block_t weigh_strides(block_t first, struct input in)
{
	const block_t forward = block_repeat(weights_of_last(STRIDE + WORD));
	const size_t left = STRIDE + in.len % STRIDE;
	block_t a = first;
	block_t b = take_block(in, BLOCK);
	block_t c = take_block(in, 2 * BLOCK);
	block_t d = take_block(in, 3 * BLOCK);

	for (size_t at = STRIDE; at + STRIDE <= in.len; at += STRIDE) {
		a = clmul_block(a, forward) ^ take_block(in, at);
		b = clmul_block(b, forward) ^ take_block(in, at + BLOCK);
		c = clmul_block(c, forward) ^ take_block(in, at + 2 * BLOCK);
		d = clmul_block(d, forward) ^ take_block(in, at + 3 * BLOCK);
	}
	return weigh_block(a, left) ^ weigh_block(b, left - BLOCK) ^
	       weigh_block(c, left - 2 * BLOCK) ^ weigh_block(d, left - 3 * BLOCK);
}

CLMUL_INLINE uint32_t sum_blocks(uint32_t state, struct input in)
{
	block_t sum = weigh_ragged_end(in);
	const block_t seed = {state};
	const block_t first = take_block(in, 0) ^ seed;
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
	return reduce(block_sum(sum));
}

CLMUL_INLINE uint32_t sum_input(uint32_t crc, struct input in)
{
	if (in.len >= BLOCK)
		return ~sum_blocks(~crc, in);
	return in.len >= WORD ? ~sum_words(~crc, in) : ~sum_bytes(~crc, in);
}

#endif
