/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Segmenting a train: the UDP datagrams of one UDP_SEGMENT send, which veth and bridges deliver as
 * a single frame with one set of headers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct train {
	const uint8_t *frame;
	uint32_t len;
	uint32_t header_len; /* Ethernet, IP and UDP */
	uint32_t segment_len;
	uint32_t offset; /* of the next segment's payload */
	uint16_t index;
};

/* Takes an untagged UDP frame, which must outlast the train. False if it has nothing to segment. */
bool train_start(struct train *train, const uint8_t *frame, uint32_t len, uint32_t segment_len);

static inline bool train_has_more(const struct train *train)
{
	return train->offset < train->len;
}

/* Writes the next frame as the kernel would, but with no UDP checksum. Returns its length. */
uint32_t train_next(struct train *train, uint8_t *frame);
