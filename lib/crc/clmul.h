/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each processor's carry-less multiplication. A pair is two 64-bit words or one product, and a
 * block is as many pairs as a register holds. CLMUL_NAME stays undefined where we know of none.
 * CLMUL_WIDE asks for the registers of AVX-512.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CLMUL_INLINE static inline __attribute__((always_inline)) CLMUL_TARGET

#if defined(__x86_64__)

#include <immintrin.h>

typedef __m128i pair_t;

#define CLMUL_NAME "vpclmulqdq"
#define CLMUL_REGISTER "v"

#ifdef CLMUL_WIDE

#define CLMUL_TARGET __attribute__((target("avx512f,pclmul,vpclmulqdq")))

typedef __m512i block_t;

static inline bool clmul_is_supported(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("vpclmulqdq");
}

CLMUL_INLINE block_t clmul_block(block_t a, block_t b)
{
	return _mm512_clmulepi64_epi128(a, b, 0x00) ^ _mm512_clmulepi64_epi128(a, b, 0x11);
}

CLMUL_INLINE block_t block_repeat(const uint64_t pair[2])
{
	return _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i_u *)pair));
}

CLMUL_INLINE pair_t block_sum(block_t block)
{
	const __m256i half = _mm512_castsi512_si256(block) ^ _mm512_extracti64x4_epi64(block, 1);

	return _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
}

#else

#define CLMUL_TARGET __attribute__((target("avx2,pclmul,vpclmulqdq")))

typedef __m256i block_t;

static inline bool clmul_is_supported(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
}

/* Multiplies word by word, and adds up the two products of each pair. */
CLMUL_INLINE block_t clmul_block(block_t a, block_t b)
{
	return _mm256_clmulepi64_epi128(a, b, 0x00) ^ _mm256_clmulepi64_epi128(a, b, 0x11);
}

CLMUL_INLINE block_t block_repeat(const uint64_t pair[2])
{
	return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i_u *)pair));
}

CLMUL_INLINE pair_t block_sum(block_t block)
{
	return _mm256_castsi256_si128(block) ^ _mm256_extracti128_si256(block, 1);
}

#endif

/* Multiplies the pair's first word. */
CLMUL_INLINE pair_t clmul_word(pair_t pair, uint64_t word)
{
	return _mm_clmulepi64_si128(pair, _mm_cvtsi64_si128((int64_t)word), 0x00);
}

#elif defined(__AARCH64EL__) && !defined(CLMUL_WIDE)

#include <arm_neon.h>
#include <sys/auxv.h>

#define CLMUL_NAME "pmull"
#define CLMUL_TARGET __attribute__((target("+crypto")))
#define CLMUL_REGISTER "w"

typedef uint64x2_t pair_t;
typedef uint64x2_t block_t;

static inline bool clmul_is_supported(void)
{
	return getauxval(AT_HWCAP) & HWCAP_PMULL;
}

CLMUL_INLINE pair_t clmul_word(pair_t pair, uint64_t word)
{
	return vreinterpretq_u64_p128(vmull_p64(pair[0], word));
}

CLMUL_INLINE block_t clmul_block(block_t a, block_t b)
{
	const poly128_t high = vmull_high_p64(vreinterpretq_p64_u64(a), vreinterpretq_p64_u64(b));

	return clmul_word(a, b[0]) ^ vreinterpretq_u64_p128(high);
}

CLMUL_INLINE block_t block_repeat(const uint64_t pair[2])
{
	return vld1q_u64(pair);
}

CLMUL_INLINE pair_t block_sum(block_t block)
{
	return block;
}

#endif
