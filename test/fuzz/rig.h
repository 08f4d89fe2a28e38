/* SPDX-License-Identifier: BSD-3-Clause */
/* One live QP, of a type and shape that the input chooses, with the input as its client and peer.
 */
#pragma once

#include "fuzz/fuzz.h"
#include "mem/window.h"
#include "sim/node.h"

#define RIG_REGION_LEN 16384U
#define RIG_BURST 8

enum rig_region {
	RIG_MAPPED,
	RIG_INDIRECT,
	RIG_READ_ONLY,
	RIG_FOREIGN, /* of another domain */
	RIG_GONE,    /* which the client has unmapped */
	RIG_REGIONS,
};

struct rig {
	struct node *node;
	struct node *peer;
	struct endpoint *endpoint;
	struct qp *qp;
	struct pools pools;
	struct recv_queue srq;
	struct ibv_qp_attr attr;
	struct buffer *regions[RIG_REGIONS];
	struct window windows[2];
	uint8_t *burst[RIG_BURST]; /* frames that have arrived, and must last until they settle */
	unsigned int burst_len;
	uint64_t last_posted;
	uint64_t last_sent; /* the wr_id of the last completion in each queue */
	uint64_t last_received;
	bool scribbled; /* so completions may be for any request */
	bool delivered;
};

typedef void rig_step_fn(struct rig *rig, struct input *input);

/*
 * Takes the steps that the input chooses. Fails if a byte changes outside the writable regions,
 * requests complete twice or out of order, the QP sends a bad frame or never rests, or an mbuf
 * leaks. Returns true if a request completed well.
 */
bool rig_run(struct input *input, rig_step_fn *const steps[], size_t count);

/* A range of a region or a window, which is rarely wrong. */
struct ibv_sge rig_take_range(const struct rig *rig, struct input *input, uint32_t len);
uint32_t rig_take_length(struct input *input);
uint32_t rig_take_window_key(const struct rig *rig, struct input *input);

/* Ends a burst of arrivals. */
void rig_settle(struct rig *rig);

rig_step_fn rig_transmit, rig_pass_time, rig_disturb;

/* rig_client.c */
rig_step_fn rig_post_send, rig_post_receive, rig_poll;

/* rig_peer.c: a burst of packets, most of them just what the QP awaits. */
rig_step_fn rig_receive_requests, rig_receive_responses, rig_receive_repair;
