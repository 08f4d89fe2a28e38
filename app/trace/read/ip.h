/* SPDX-License-Identifier: BSD-3-Clause */
/* Any IP packet, with the options, extension headers and fragments that RoCE itself never has. */
#pragma once

#include <stdbool.h>

#include "trace/read/span.h"

struct ip_packet {
	struct span addresses; /* the source, then the destination */
	struct span payload;   /* as much of it as is there */
	bool is_cut;
	uint8_t protocol;
	uint8_t hop_limit;

	/* Of a fragment */
	const uint8_t *offset_field;
	uint32_t id;
	uint32_t offset;
	bool has_more;
};

/* False if the headers are not all there, or are of neither version. */
bool ip_packet_read(struct ip_packet *packet, struct span span);

/* Sets the length in a header of either version. `len` includes the header. */
void ip_header_set_len(uint8_t *header, uint32_t len);
