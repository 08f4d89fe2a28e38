/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Checking the ICRC of an IPv4 packet that came through a socket, which hides its IP ID.
 *
 * The ID that explains the ICRC can be computed, and 16 of the ICRC's bits remain to check it. That
 * is all there is for a peer that numbers packets from a counter, as hardware and Soft-RoCE do. A
 * peer that starts each train from 0 is held to the IDs below IP_ID_TRAIN_MAX, which leaves 25
 * bits. No single flipped bit looks like another ID, at any length that RoCE allows.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define IP_ID_TRAIN_MAX 128

/* What one peer's IDs have been. All zeros for a new peer. */
struct ip_id_history {
	uint16_t last;
	uint8_t zeros; /* IDs of 0 since the last one that no train has, up to 2 */
	bool refused;  /* the last packet, for its ID alone */
};

/* The likeliest ID of the peer's next packet. */
static inline uint16_t ip_id_guess(const struct ip_id_history *history, bool starts_train)
{
	return starts_train && history->zeros ? 0 : (uint16_t)(history->last + 1);
}

/*
 * `delta` is the packet's ICRC XOR the one that it would have with `*id`, the guess. Returns true,
 * and corrects `*id`, if the packet is to be believed. `ip_len` includes the ICRC.
 */
bool ip_id_recover(struct ip_id_history *history, uint32_t delta, uint32_t ip_len, uint16_t *id);
