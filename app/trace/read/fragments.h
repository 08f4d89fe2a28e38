/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Joins the fragments of a tunnel's packet. It looks ahead for them rather than wait, so that a
 * packet keeps its place in the capture even if a filter let only its first fragment through.
 */
#pragma once

#include "trace/read/file.h"

#define FRAGMENTS_AHEAD 64
#define FRAGMENTS_JOINED_MAX UINT16_MAX

/* Starts as zeros. */
struct fragments {
	/* A ring of records that were read ahead. The one before `first` is the present one. */
	struct held_record {
		struct file_record record;
		uint8_t *copy;
		bool is_joined;
	} held[FRAGMENTS_AHEAD];
	unsigned int first;
	unsigned int count;
	bool present_is_held;
	uint8_t joined[FRAGMENTS_JOINED_MAX];
};

void fragments_free(struct fragments *fragments);

/* As file_next(). */
bool fragments_next(struct fragments *fragments, struct capture_file *file,
		    struct file_record *record);

/*
 * The present record holds a fragment, whose IP header is at this offset. Gives the record as much
 * of the whole packet as there is, or returns false if its start is missing or was given already.
 */
bool fragments_join(struct fragments *fragments, struct capture_file *file,
		    struct file_record *record, uint32_t ip_offset);
