/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Playing a stream's requester: it is given the recorded messages, and each packet that it sends
 * must be the recorded one with that PSN. When and how often it retransmits is not compared.
 */
#pragma once

#include "playback/compare.h"
#include "playback/host.h"

struct as_requester {
	struct role role;
	struct host *host;
	const struct stream *stream;
	uint32_t mtu;
	enum ibv_wc_status
		final_status; /* of the first message left open, if the requester gave up */

	uint8_t **buffers; /* for what READs and atomics return */
	uint32_t posted;   /* messages */
	uint32_t completed;
	uint32_t sent; /* PSNs */
	uint32_t acknowledged;
	bool resent; /* something, since the last NAK or progress */
};

/* Returns 0 or -ENOMEM. */
int as_requester_open(struct as_requester *requester, struct host *host,
		      const struct stream *stream, uint32_t mtu, struct verdict *verdict);
void as_requester_close(struct as_requester *requester);

/* The timeout and retry counts that explain the capture, for a QP that no CM has set. */
void as_requester_infer_retries(struct as_requester *requester, struct ibv_qp_attr *attr);

/* The capture's next frame is a request of ours, or a response to one. */
void as_requester_expect(struct as_requester *requester, const struct record *request);
void as_requester_deliver(struct as_requester *requester, const struct record *response);

/* What the host has done. */
void as_requester_sent(struct as_requester *requester, const struct record *ours);
void as_requester_completed(struct as_requester *requester, const struct abi_cqe *got);

/* The capture has ended. */
void as_requester_finish(struct as_requester *requester);
