/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Compares packets and completions, and says in words what differs. It ignores AckReq, MigReq,
 * reserved bits, pad bytes, credits, and all below the BTH but the addresses. The caller checks the
 * MSN.
 */
#pragma once

#include "abi/queue.h"
#include "playback/learn/stream.h"
#include "playback/verdict.h"

/* NULL is "nothing". */
struct phrase describe(const struct record *record);

/* Each returns false, having noted a difference at the recorded frame `at`, unless they agree. */
bool compare_packets(const struct role *role, const struct record *at,
		     const struct packet *expected, const struct packet *got);
bool compare_bytes(const struct role *role, const struct record *at, const char *what,
		   const uint8_t *expected, const uint8_t *got, size_t len);
bool compare_cm(const struct role *role, const struct record *recorded, const struct record *got);

/* Of a failed request, only the status means anything. */
bool compare_completions(const struct role *role, const struct record *at,
			 const struct abi_cqe *expected, const struct abi_cqe *got);

/* Makes every byte differ from what should come to be there. */
void poison(uint8_t *memory, const uint8_t *expected, size_t len);

/* The same in new memory, or NULL. */
uint8_t *poisoned_copy(const uint8_t *expected, size_t len);
