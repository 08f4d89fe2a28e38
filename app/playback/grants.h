/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory that the peer's requests name, under the keys and at the addresses that they use. */
#pragma once

#include "mem/window.h"
#include "playback/host.h"

/* A key that some SEND invalidates is a window of type 2, and any other is a region. */
struct grant {
	uint32_t key;
	bool is_window;
	struct region region;
	struct window window;
};

struct grants {
	struct host *host;
	struct grant *at; /* in the order of their keys */
	size_t count;
	uint32_t backing_key; /* of the region behind a window */
};

/* Also gives the host's local buffers a key that is free. Returns 0 or -ENOMEM. */
int grants_open(struct grants *grants, struct host *host, const struct stream *stream);
void grants_close(struct grants *grants);

/* Makes the message's keys valid. Returns the memory that it names, or NULL if it names none. */
uint8_t *grants_enable(struct grants *grants, const struct message *message);

/* Makes its key invalid, unless the peer has already done that. */
void grants_disable(struct grants *grants, const struct message *message);
