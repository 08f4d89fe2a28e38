/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Bytes that are XORed into a message, with n bytes after them, add their polynomial times
 * x^(8n + 32) to its CRC, modulo the CRC's own polynomial P. Numbers here are reflected, as the CRC
 * is: bit 31 is the constant term.
 */
#include "wire/icrc_field.h"

#define POLYNOMIAL 0xedb88320U
#define ONE 0x80000000U
#define STEP 4
#define STEPS (ICRC_FIELD_AFTER_MAX / STEP + 1)

/* x^(8n + 32) and its inverse, for n = 2, 6, 10 and so on. */
static uint32_t weights[STEPS];
static uint32_t inverses[STEPS];

static uint32_t times_x(uint32_t value)
{
	return value >> 1 ^ (-(value & 1) & POLYNOMIAL);
}

static uint32_t over_x(uint32_t value)
{
	return value & ONE ? (value ^ POLYNOMIAL) << 1 | 1 : value << 1;
}

__attribute__((constructor)) static void fill_tables(void)
{
	uint32_t weight = ONE, inverse = ONE;

	for (unsigned int i = 0; i < STEPS; i++) {
		for (unsigned int bits = i ? 8 * STEP : 8 * 2 + 32; bits; bits--) {
			weight = times_x(weight);
			inverse = over_x(inverse);
		}
		weights[i] = weight;
		inverses[i] = inverse;
	}
}

/* Takes one step for each term up to the highest of `a`. */
static uint32_t multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a; a <<= 1, b = times_x(b))
		product ^= -(a >> 31) & b;
	return product;
}

uint32_t icrc_field_delta(uint16_t change, uint32_t after)
{
	return multiply(__builtin_bswap32(change), weights[after / STEP]);
}

bool icrc_field_solve(uint32_t delta, uint32_t after, uint16_t *change)
{
	const uint32_t field = __builtin_bswap32(multiply(delta, inverses[after / STEP]));

	*change = (uint16_t)field;
	return field <= UINT16_MAX;
}
