/* SPDX-License-Identifier: BSD-3-Clause */
/* What the capture has shown of a requester's latest PSNs. Older ones are forgotten. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A history grows to the first size, and towards the second if the requester's window is wide. */
#define HISTORY_MIN 512
#define HISTORY_MAX 16384

struct psn_record {
	int64_t position;
	uint64_t frame; /* of the latest request with this PSN, or 0 */
	uint64_t time_ns;
	uint64_t response_frame; /* of the latest Read or atomic response, or 0 */
	uint32_t fingerprint;	 /* of the request, or 0 */
	bool is_hole;		 /* a later request was seen, but not this one */
	bool is_inside_read;	 /* as its response shows, so it needs no request of its own */
	bool was_late;		 /* it filled a hole before anyone asked for it */
	bool was_resent;
	bool was_hole;
};

struct history {
	struct psn_record *slots;
	uint64_t *slots_in_all; /* which all histories share */
	uint32_t size;
	uint32_t window;
};

/* Positions are above zero. Returns NULL for one that is not remembered. */
struct psn_record *history_find(const struct history *history, int64_t position);

/* The same, but starts a blank record if there is none. NULL only without memory. */
struct psn_record *history_claim(struct history *history, int64_t position);

/* Frees its memory. It may be used again. */
void history_forget(struct history *history);

/* This many PSNs were outstanding at once. */
void history_widen(struct history *history, int64_t window);
