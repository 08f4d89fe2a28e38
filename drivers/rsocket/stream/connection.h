/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The two byte streams of a connection.
 *
 * The peer can write our table and our receive ring at any time. What it puts in the table serves
 * only as addresses on its own side, and every length that it sends is checked against our counts.
 */
#pragma once

#include "rsocket/core/socket.h"
#include "rsocket/stream/protocol.h"

/* Its counts of bytes never wrap. */
struct ring {
	uint8_t *bytes;
	uint32_t size;
	uint64_t produced, consumed;
};

struct connection {
	struct endpoint endpoint;
	struct rsocket *sock;
	const struct stream_table *table;
	uint32_t mapping_count; /* in that table */

	struct remote_buffer peer_table; /* its length counts buffers */
	uint32_t peer_mapping_count;
	bool peer_swaps; /* its byte order is not ours */

	struct ring send_ring;
	uint32_t send_depth, inline_size;
	uint32_t outstanding; /* work requests */
	uint16_t sent, send_limit;
	struct remote_buffer targets[TABLE_BUFFERS]; /* what is left of each buffer on offer */
	uint32_t targets_filled, targets_offered;

	struct ring receive_ring;
	uint64_t offered; /* how far the peer may fill that ring */
	uint32_t next_peer_slot;
	uint16_t receive_depth;
	uint16_t received, received_at_grant;

	bool read_shut, write_shut; /* by the program */
	bool peer_shut;		    /* nothing more arrives */
	bool peer_gone;		    /* and nothing more can be sent */
	bool disconnected;	    /* by the connection manager, which flushes the QP */
	bool failed;
};

/* Makes the QP of `id`, by the socket's options, and fills in what the peer must be told. */
int connection_open(struct rsocket *sock, struct rdma_cm_id *id, struct stream_hello *hello,
		    struct connection **opened);
void connection_close(struct connection *conn);

/* Returns 0, or -EPROTO if the peer's private data is not that of an rsocket. */
int connection_greet(struct connection *conn, const struct rdma_conn_param *peer);

/* The connection manager has ended it. Unless the peer had said so first, that is `error`. */
void connection_end(struct connection *conn, int error);

void connection_progress(struct connection *conn);
short connection_events(const struct connection *conn);
void connection_shutdown(struct connection *conn, bool reading, bool writing);

/* Makes an idle QP find out whether its peer is still there. */
void connection_probe(struct connection *conn);

ssize_t connection_send(struct connection *conn, struct transfer *transfer);
ssize_t connection_receive(struct connection *conn, struct transfer *transfer);

/* Sends bytes to memory of the peer's, in order with the stream, and tells it nothing. */
ssize_t connection_write(struct connection *conn, struct transfer *transfer,
			 struct remote_buffer to);

/* Sets an entry of the peer's table. */
int connection_publish(struct connection *conn, uint32_t index, struct remote_mapping mapping);
