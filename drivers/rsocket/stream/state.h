/* SPDX-License-Identifier: BSD-3-Clause */
/* What a stream socket holds, from its making to its end. */
#pragma once

#include "rsocket/stream/iomap.h"
#include "rsocket/stream/service.h"

enum stream_state {
	STREAM_IDLE, /* also after an attempt to connect has failed */
	STREAM_LISTENING,
	STREAM_CONNECTING,
	STREAM_ACCEPTING,
	STREAM_CONNECTED, /* also after the connection has ended */
};

TAILQ_HEAD(stream_queue, stream);

struct stream {
	struct service_source keep_alive; /* a timer, or -1 */
	struct rsocket *sock;
	enum stream_state state;
	struct rdma_cm_id *id;	 /* NULL if none could be made after a failed attempt */
	union address bound;	 /* what the program asked for, if the family is not 0 */
	struct connection *conn; /* from the time when the route is known */
	struct iomaps iomaps;

	/* A listener's lock covers its queues, and comes before the locks of their sockets. */
	struct stream_queue accepting, established;
	int backlog; /* how many more may join them */
	bool deaf;   /* it has been shut down */
	struct stream *listener;
	TAILQ_ENTRY(stream) link;
};

int stream_init(struct rsocket *sock);

/* With the service's lock. */
void stream_drop_connection(struct stream *stream);
void stream_free(struct stream *stream);

/* With the service's lock but not the socket's. Ends a socket that the program never got. */
void stream_discard(struct rsocket *sock);

void stream_establish(struct stream *stream);
void stream_learn_local_address(struct stream *stream);

/* Starts or stops the probes of a connected socket, as its options say. */
int stream_keep_alive(struct stream *stream);
