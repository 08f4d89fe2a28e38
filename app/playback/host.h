/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A host with one QP and one connection manager, on a virtual clock. It drives the transport as a
 * worker does, and posts and polls as a client does. Nothing here knows what the capture expects.
 */
#pragma once

#include "cm/cm.h"
#include "playback/learn/conversation.h"
#include "playback/machine.h"

struct host_hooks {
	void *arg;
	/* The record lasts only for the call. */
	void (*frame)(void *arg, const struct record *record, bool sent);
	void (*completed)(void *arg, const struct abi_cqe *completion);
};

struct host {
	struct machine *machine;
	struct host_hooks hooks;
	const struct end *peer;
	struct qp qp;
	struct cq cq;
	struct cq_ring ring;
	struct event_sink sink;
	struct cm *cm;	    /* the caller's, or NULL */
	uint32_t first_msn; /* the peer's count of our messages before we took over */
	uint32_t sends;	    /* posted */
	uint32_t receives;
	uint32_t polled;
	uint32_t gsi_psn;
	int error; /* -ENOMEM once memory has run out */
};

struct host_config {
	struct machine *machine;
	struct host_hooks hooks;
	enum ibv_qp_type type;
	const struct end *self;
	const struct end *peer;
	uint16_t vlan_tci;
	uint32_t requests; /* the most that either queue will ever be given */
	uint64_t now;
};

/* Returns 0 or -ENOMEM. Call host_close() either way. */
int host_open(struct host *host, const struct host_config *config);
void host_close(struct host *host);

static inline uint64_t host_now(const struct host *host)
{
	return host->machine->transport.now;
}

/* Where the peer is. */
struct abi_address host_peer_address(const struct host *host);

/* Returns NULL, or why the QP refuses. */
const char *host_modify(struct host *host, const struct abi_modify *modify);

void host_post_send(struct host *host, const struct abi_send_wqe *request, void *data,
		    uint32_t len);
void host_post_receive(struct host *host, uint64_t wr_id, void *buffer, uint32_t len);

/* For the connection manager's `send` hook. */
void host_send_mad(struct host *host, const struct abi_address *to, const uint8_t *mad);

/* Sends all that can be sent, and polls. */
void host_run(struct host *host);

/* A frame arrives, and the host runs. */
void host_deliver(struct host *host, const struct record *record);

/* Lets the clock run on to `time_ns`, or to the next timer. That is false if none is set. */
void host_advance(struct host *host, uint64_t time_ns);
bool host_wait(struct host *host);
