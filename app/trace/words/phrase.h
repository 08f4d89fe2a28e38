/* SPDX-License-Identifier: BSD-3-Clause */
/* Short texts for people. */
#pragma once

#include <inttypes.h>

#include "wire/address.h"

/* Returned by value, so that several can stand among the arguments of one call. */
struct phrase {
	char text[256];
};

__attribute__((format(printf, 1, 2))) struct phrase phrase(const char *format, ...);
struct phrase phrase_host(const struct ip_addr *addr);
struct phrase phrase_duration(uint64_t ns);

/* "1 packet", "2 packets" */
struct phrase phrase_count(uint64_t count, const char *noun);

/* Names any opcode, also one that lib/wire does not know. */
struct phrase phrase_opcode(uint8_t opcode);
