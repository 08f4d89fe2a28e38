/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Playing a stream's responder: it is given the peer's packets, and must store their bytes,
 * complete their messages and answer as the capture shows. It is set up as the recorded answers
 * imply: what a READ returned is in its memory, and what was refused lacks a buffer, a key or a
 * right.
 */
#pragma once

#include "playback/grants.h"
#include "playback/responses.h"

struct as_responder {
	struct role role;
	struct host *host;
	const struct stream *stream;
	uint32_t mtu;
	struct grants grants;

	struct responses responses;
	uint8_t **buffers; /* that are posted */
	uint32_t prepared; /* messages */
	uint32_t completed;
};

/* Returns 0 or -ENOMEM. Close it either way. */
int as_responder_open(struct as_responder *responder, struct host *host,
		      const struct conversation *conversation, const struct stream *stream,
		      struct verdict *verdict);
void as_responder_close(struct as_responder *responder);

/* The capture's next frame is the peer's request. */
void as_responder_deliver(struct as_responder *responder, const struct record *request);

/* How a message completes a receive. */
struct abi_cqe as_responder_expects(const struct message *message, uint64_t wr_id);

void as_responder_completed(struct as_responder *responder, const struct abi_cqe *got);

/* The capture has ended. */
void as_responder_finish(struct as_responder *responder);
