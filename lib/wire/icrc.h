/* SPDX-License-Identifier: BSD-3-Clause */
/* The invariant CRC: CRC-32 over a packet, with the fields that routers change read as ones. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "wire/packet.h"

/* Sums `len` bytes from `ip`, at least to the end of the BTH. Continue with crc32_update(). */
uint32_t icrc_begin(const uint8_t *ip, size_t len);

/* Writes the pad and the ICRC that follow a payload. Returns their length. */
size_t icrc_put_trailer(uint8_t *trailer, uint32_t crc, uint32_t payload_len);

bool icrc_is_valid(const struct packet *packet);
