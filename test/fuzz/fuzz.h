/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A fuzz target, and the input that it reads as a series of choices.
 *
 * Every input means something, and zeros choose what a sound peer or client would do. Take one
 * choice in a statement, so that all compilers read an input in the same order.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "support/unit.h"

struct input {
	const uint8_t *bytes;
	size_t left;
};

/* Each target defines these. A failed assertion is a finding. */
void fuzz_start(void);
void fuzz_stop(void);

/* Returns true if the input got as far as real work, such as a message delivered. */
bool fuzz_one(struct input *input);

/* Past the end of the input come zeros. */
static inline void take_bytes(struct input *input, void *to, size_t len)
{
	const size_t real = len < input->left ? len : input->left;

	memset(to, 0, len);
	if (!real)
		return;
	memcpy(to, input->bytes, real);
	input->bytes += real;
	input->left -= real;
}

/* A number of `len` bytes. */
static inline uint64_t take(struct input *input, size_t len)
{
	uint64_t number = 0;

	for (size_t i = 0; i < len && input->left; i++, input->left--)
		number |= (uint64_t)*input->bytes++ << 8 * i;
	return number;
}

/* `bound` is at most 65536. */
static inline uint32_t take_below(struct input *input, size_t bound)
{
	return take(input, bound > 256 ? 2 : 1) % bound;
}

#define take_from(input, array) ((array)[take_below(input, COUNT_OF(array))])

static inline bool take_flag(struct input *input)
{
	return take(input, 1) & 1;
}

/* True for one byte in 32. */
static inline bool take_rarely(struct input *input)
{
	return take(input, 1) >= 248;
}

/* Mostly `sound`; rarely a number near it, or any at all. */
static inline uint64_t take_mostly(struct input *input, uint64_t sound)
{
	if (!take_rarely(input))
		return sound;
	return take_flag(input) ? take(input, 8) : sound + take(input, 1) - 128;
}

/* Overwrites up to eight bytes somewhere in an object. */
static inline void scribble(struct input *input, void *object, size_t size)
{
	const size_t at = take_below(input, size);
	const size_t len = 1U << take_below(input, 4);

	take_bytes(input, (uint8_t *)object + at, len < size - at ? len : size - at);
}

static inline void scribble_rarely(struct input *input, void *object, size_t size)
{
	if (!take_rarely(input))
		return;
	do
		scribble(input, object, size);
	while (take_flag(input));
}
