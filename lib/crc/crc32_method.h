/* SPDX-License-Identifier: BSD-3-Clause */
/* The implementations behind crc32.h, for tests and benchmarks to tell apart. */
#pragma once

#include "crc/crc32.h"

struct crc32_method {
	const char *name;
	uint32_t (*update)(uint32_t crc, const void *data, size_t len);
	uint32_t (*copy)(uint32_t crc, void *to, const void *from, size_t len);
	uint32_t (*masked)(uint32_t crc, const void *data, size_t len,
			   const struct crc32_mask *mask);
};

/* Runs anywhere. */
extern const struct crc32_method crc32_isal;

/* NULL unless the processor has AVX2 and VPCLMULQDQ. The first call must not race with another. */
const struct crc32_method *crc32_vector(void);

/* The one that crc32.h uses. */
const struct crc32_method *crc32_chosen(void);
