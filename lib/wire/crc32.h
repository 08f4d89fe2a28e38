/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet's CRC-32, chained as zlib chains it: start with 0 and pass each result on. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint32_t crc32_update(uint32_t crc, const void *data, size_t len);

/* Copies while it sums. The result describes `to`, even if `from` changes meanwhile. */
uint32_t crc32_copy(uint32_t crc, void *to, const void *from, size_t len);
