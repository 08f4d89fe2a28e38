/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * SEND and WRITE packets that came after a gap, kept in case the requester asks us to use them.
 *
 * It asks by sending the missing packet twice running, first without AckReq and then with. Nothing
 * kept is used otherwise: acknowledging PSNs that Soft-RoCE has rewound past hangs it or corrupts
 * its stream. The pool is the cap for the whole engine, and a packet that does not fit is dropped.
 */
#pragma once

#include "wire/packet.h"

/* For one QP: as many as our own requester can have outstanding. */
#define KEPT_MAX 256

struct lane;

/* Of `packet`, the headers and the payload are valid. */
struct kept_packet {
	struct kept_packet *next;
	struct packet packet;
	uint8_t payload[ROCE_MTU_MAX];
};

/* In PSN order. */
struct kept {
	struct kept_packet *first;
	struct kept_packet *last;

	uint64_t expires_at; /* 0 while empty. A silent peer must not hold the pool for ever */
};

/* Returns false if the packet was not kept. */
bool kept_add(struct kept *kept, struct lane *lane, const struct packet *packet,
	      uint32_t expected_psn);

/* Frees the packets before a PSN. Any write from them must have been settled. */
void kept_trim(struct kept *kept, struct lane *lane, uint32_t psn);

void kept_discard(struct kept *kept, struct lane *lane);
