/* SPDX-License-Identifier: BSD-3-Clause */
/* Two endpoints that the real connection manager joins, and later parts, across the fabric. */
#pragma once

#include "cm/cm.h"
#include "sim/fabric.h"

struct handshake_end {
	struct handshake *handshake;
	struct endpoint *endpoint;
	struct cm *cm;
	struct cm_path path; /* to the other end */
	struct cm_connection *connection;
	bool must_answer; /* a request or a reply */
	bool established;
	bool disconnected;
};

struct handshake {
	struct fabric *fabric; /* NULL if there is no handshake */
	uint64_t random;
	struct cm_listener listener;
	struct handshake_end ends[2]; /* the first connects, and the second listens */
};

/* The ends offer different MTUs, of which `mtu` is the smaller. */
void handshake_start(struct handshake *handshake, struct fabric *fabric, struct endpoint *ends[2],
		     enum ibv_mtu mtu, uint64_t seed);

/* Plays both programs, runs the timers, and returns when to be called again or UINT64_MAX. */
uint64_t handshake_run(struct handshake *handshake);

/* Starts to disconnect at one end or, crossed, at both. */
void handshake_part(struct handshake *handshake);

/* Once the network is quiet: both ends must have been told, and nothing may be left. */
void handshake_finish(struct handshake *handshake);
