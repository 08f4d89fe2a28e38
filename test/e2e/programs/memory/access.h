/* SPDX-License-Identifier: BSD-3-Clause */
/* Every way in which the engine touches a region, for the tests of memory that changes or stalls.
 */
#pragma once

#include "../api/rig.h"

#define PEER_BYTE ((char)0xc3)

/* By what the peer does to the region, or by what its owner posts with it. */
enum access {
	PEER_WRITES,
	PEER_SENDS,
	PEER_ADDS,
	OWNER_READS,
	PEER_READS, /* from here on the region is only read */
	OWNER_WRITES,
	ACCESSES,
};

/* Fills the rig's source with PEER_BYTE, and connects its QPs anew, with no ACK timeout. */
void reconnect(void);

/* Moves up to RIG_BYTES from the rig's source into the region, or from there to the rig's target.
 */
void post_access(enum access access, struct ibv_sge bytes);

/* Posts it on QPs that have been connected anew, and waits. */
enum ibv_wc_status try_access(enum access access, struct ibv_sge bytes);

static inline struct ibv_sge bytes_of(const struct ibv_mr *mr, size_t offset, uint32_t length)
{
	return (struct ibv_sge){(uintptr_t)mr->addr + offset, length, mr->lkey};
}

bool is_all(const char *bytes, size_t len, char value);

/* Each runs a group of tests, and returns how many failed. */
int test_pinning(void);
int test_churn(void);
int test_stalled_file(void);
int test_hidden_file(void);
