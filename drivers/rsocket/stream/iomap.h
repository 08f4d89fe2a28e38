/* SPDX-License-Identifier: BSD-3-Clause */
/* Direct placement: memory of the program's that the peer may write, and writing the peer's. */
#pragma once

#include "rsocket/stream/connection.h"

struct iomap {
	struct ibv_mr *mr; /* NULL once it is unmapped */
	uint64_t offset;
	bool remote;
	bool changed; /* since the peer was last told */
	uint32_t index;
	TAILQ_ENTRY(iomap) link;
};

struct iomaps {
	TAILQ_HEAD(, iomap) list;
	uint32_t entries; /* of the peer's table that have been used */
	bool changed;
};

void iomaps_init(struct iomaps *maps);
void iomaps_clear(struct iomaps *maps);

/* -ENOMEM if the peer's table is full, and -EINVAL if the offsets are mapped already. */
int iomaps_add(struct iomaps *maps, const struct connection *conn, void *buf, size_t len,
	       bool remote, uint64_t offset);
int iomaps_remove(struct iomaps *maps, const void *buf, size_t len);

/* Tells the peer of the changes. That must precede whatever else is sent. */
int iomaps_publish(struct iomaps *maps, struct connection *conn);

/* -EINVAL if the peer has mapped nothing at the transfer's offset. */
ssize_t iomaps_write(struct connection *conn, struct transfer *transfer);
