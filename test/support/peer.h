/* SPDX-License-Identifier: BSD-3-Clause */
/* For verbs programs that run at both ends of a test: a TCP connection, and RC QPs over any device.
 */
#pragma once

#include <err.h>
#include <infiniband/verbs.h>

#define require(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

#define PEER_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

struct peer {
	struct ibv_pd *pd;
	int control;
	uint8_t gid_index;
	uint8_t timeout;
	enum ibv_mtu mtu;
	union ibv_gid gid;
};

/* Opens the first device and meets the other end. With no `host`, waits for it to call. */
void peer_open(struct peer *peer, const char *host, const char *port, unsigned int gid_index,
	       unsigned int timeout);

void peer_exchange(const struct peer *peer, const void *ours, void *theirs, size_t len);

/* Returns when both ends have called it. */
void peer_meet(const struct peer *peer);

/* Joins the QP to the one that the other end passes. Its PSNs wrap soon. */
void peer_connect(const struct peer *peer, struct ibv_qp *qp);
