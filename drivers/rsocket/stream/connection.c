/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/stream/connection.h"

#include <byteswap.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rsocket/core/wait.h"

/* The peer can copy one piece out while the next is on its way. */
#define WRITE_MAX (64U << 10)

/* Each queue has room beyond its depth for what takes no credit: grants, and the two last words. */
#define SPARE_GRANTS 4
#define SPARE_REQUESTS (SPARE_GRANTS + 2)

/* A send's ID is the number of bytes that it holds in the ring. */
#define RECEIVE_ID UINT64_MAX

static uint32_t ring_used(const struct ring *ring)
{
	return (uint32_t)(ring->produced - ring->consumed);
}

/* Converts between our byte order and another. */
static struct remote_buffer reorder(struct remote_buffer buffer, bool swap)
{
	if (!swap)
		return buffer;
	return (struct remote_buffer){bswap_64(buffer.addr), bswap_32(buffer.rkey),
				      bswap_32(buffer.length)};
}

static struct remote_buffer network_order(struct remote_buffer buffer)
{
	return reorder(buffer, BYTE_ORDER != BIG_ENDIAN);
}

static void fail(struct connection *conn, int error)
{
	if (conn->peer_gone)
		return;
	conn->sock->error = error;
	conn->failed = conn->peer_gone = conn->peer_shut = true;
	rdma_disconnect(conn->endpoint.id);
	socket_wake(conn->sock);
}

static int post_receive(struct connection *conn)
{
	struct ibv_recv_wr wr = {.wr_id = RECEIVE_ID}, *bad;

	return -ibv_post_recv(conn->endpoint.id->qp, &wr, &bad);
}

static void post(struct connection *conn, struct ibv_send_wr wr, struct ibv_sge from,
		 struct remote_buffer to)
{
	struct ibv_send_wr *bad;

	wr.sg_list = &from;
	wr.num_sge = from.length != 0;
	wr.wr.rdma.remote_addr = to.addr;
	wr.wr.rdma.rkey = to.rkey;
	if (ibv_post_send(conn->endpoint.id->qp, &wr, &bad))
		fail(conn, EIO);
	else
		conn->outstanding++;
}

static struct ibv_send_wr message(enum message_kind kind, uint32_t value)
{
	return (struct ibv_send_wr){
		.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
		.imm_data = htobe32((uint32_t)kind << MESSAGE_KIND_SHIFT | value),
	};
}

/* Sends a message that writes `len` bytes, perhaps none, at `offset` in the peer's table. */
static void post_entry(struct connection *conn, struct ibv_send_wr wr, const void *entry,
		       uint32_t len, uint64_t offset)
{
	struct remote_buffer to = conn->peer_table;

	to.addr += offset;
	wr.send_flags = IBV_SEND_INLINE;
	post(conn, wr, (struct ibv_sge){(uintptr_t)entry, len, 0}, to);
}

/* Sends as many of the program's bytes as the ring and `to` have room for in one piece. */
static uint32_t post_bytes(struct connection *conn, struct transfer *transfer,
			   struct remote_buffer to, bool in_stream)
{
	struct ring *ring = &conn->send_ring;
	const uint32_t at = ring->produced % ring->size;
	const uint32_t room = MIN(ring->size - at, ring->size - ring_used(ring));
	const uint32_t len = MIN(transfer->left, MIN(room, MIN(to.length, WRITE_MAX)));
	struct ibv_send_wr wr = in_stream ? message(MESSAGE_DATA, len)
					  : (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE};

	transfer_gather(transfer, ring->bytes + at, len);
	ring->produced += len;
	wr.wr_id = len;
	wr.send_flags = len <= conn->inline_size ? IBV_SEND_INLINE : 0;
	post(conn, wr,
	     (struct ibv_sge){(uintptr_t)ring->bytes + at, len, conn->endpoint.send_area->lkey},
	     to);
	return len;
}

/* The receive ring is offered half at a time. */
static struct remote_buffer offer_half(struct connection *conn)
{
	const struct ring *ring = &conn->receive_ring;
	const struct remote_buffer half = {(uintptr_t)ring->bytes + conn->offered % ring->size,
					   conn->endpoint.receive_area->rkey, ring->size / 2};

	conn->offered += half.length;
	return half;
}

/* A credit stands only for a posted receive, so it returns whether or not the program reads. */
static void grant(struct connection *conn)
{
	const struct ring *ring = &conn->receive_ring;

	while (!conn->peer_shut && conn->outstanding < conn->send_depth + SPARE_GRANTS) {
		const uint16_t used = conn->received - conn->received_at_grant;
		const uint16_t limit = conn->received + conn->receive_depth;

		if (conn->offered - ring->consumed <= ring->size / 2) {
			const struct remote_buffer half =
				reorder(offer_half(conn), conn->peer_swaps);

			post_entry(conn, message(MESSAGE_CREDITS, limit), &half, sizeof(half),
				   conn->next_peer_slot * sizeof(half));
			conn->next_peer_slot = (conn->next_peer_slot + 1) % conn->peer_table.length;
		} else if (used >= conn->receive_depth / 2) {
			post_entry(conn, message(MESSAGE_CREDITS, limit), NULL, 0, 0);
		} else {
			return;
		}
		conn->received_at_grant = conn->received;
	}
}

static bool take_target(struct connection *conn, uint32_t len)
{
	const uint32_t slot = conn->targets_offered++ % TABLE_BUFFERS;

	if (len != sizeof(struct remote_buffer) || conn->targets[slot].length)
		return false;
	conn->targets[slot] = conn->table->buffers[slot];
	return conn->targets[slot].length != 0;
}

/* Returns whether the protocol allows the message, which wrote `len` bytes. */
static bool take_message(struct connection *conn, uint32_t immediate, uint32_t len)
{
	const uint32_t value = immediate & MESSAGE_VALUE_MASK;

	switch (immediate >> MESSAGE_KIND_SHIFT) {
	case MESSAGE_DATA:
		if (value != len || len > conn->offered - conn->receive_ring.produced ||
		    conn->peer_shut)
			return false;
		conn->receive_ring.produced += len;
		conn->received++;
		return true;
	case MESSAGE_CREDITS:
		conn->send_limit = (uint16_t)value;
		return len == 0 || take_target(conn, len);
	case MESSAGE_IOMAP:
		conn->received++;
		return value < conn->mapping_count;
	case MESSAGE_CONTROL:
		conn->peer_gone |= value == CONTROL_DISCONNECT;
		conn->peer_shut |= value == CONTROL_DISCONNECT || value == CONTROL_SHUTDOWN;
		return true;
	default:
		return false;
	}
}

static void on_completion(void *arg, const struct ibv_wc *wc)
{
	struct connection *conn = arg;

	if (wc->wr_id != RECEIVE_ID) {
		conn->outstanding--;
		conn->send_ring.consumed += wc->wr_id;
	}
	if (conn->peer_gone || (conn->disconnected && wc->status))
		return;
	if (wc->status)
		fail(conn, wc->status == IBV_WC_RETRY_EXC_ERR ? ETIMEDOUT : ECONNRESET);
	else if (wc->wr_id != RECEIVE_ID)
		return;
	else if (wc->opcode != IBV_WC_RECV_RDMA_WITH_IMM ||
		 !take_message(conn, be32toh(wc->imm_data), wc->byte_len))
		fail(conn, EPROTO);
	else if (post_receive(conn))
		fail(conn, EIO);
}

void connection_progress(struct connection *conn)
{
	endpoint_poll(&conn->endpoint, on_completion, conn);
	grant(conn);
}

void connection_end(struct connection *conn, int error)
{
	conn->disconnected = true;
	rdma_disconnect(conn->endpoint.id);
	endpoint_poll(&conn->endpoint, on_completion, conn);
	if (!conn->peer_shut)
		fail(conn, error);
	conn->peer_gone = true;
}

/* Waiting for a good part of the ring keeps the pieces from getting ever smaller. */
static int check_room(const struct connection *conn)
{
	const struct ring *ring = &conn->send_ring;

	if (conn->peer_gone || conn->write_shut)
		return conn->sock->error ? -conn->sock->error : -EPIPE;
	if (conn->outstanding >= conn->send_depth || ring_used(ring) > ring->size / 4 * 3)
		return -EAGAIN;
	return 0;
}

static int check_credit(const struct connection *conn)
{
	const int error = check_room(conn);

	return !error && conn->sent == conn->send_limit ? -EAGAIN : error;
}

static int check_target(const struct connection *conn)
{
	const int error = check_credit(conn);

	return !error && conn->targets_filled == conn->targets_offered ? -EAGAIN : error;
}

ssize_t connection_send(struct connection *conn, struct transfer *transfer)
{
	struct remote_buffer *target = &conn->targets[conn->targets_filled % TABLE_BUFFERS];
	const int error = check_target(conn);

	if (!transfer->left)
		return error == -EAGAIN ? 0 : error;
	if (error)
		return error;

	const uint32_t len = post_bytes(conn, transfer, *target, true);

	conn->sent++;
	target->addr += len;
	target->length -= len;
	conn->targets_filled += target->length == 0;
	return len;
}

ssize_t connection_write(struct connection *conn, struct transfer *transfer,
			 struct remote_buffer to)
{
	const int error = check_room(conn);

	return error ? error : (ssize_t)post_bytes(conn, transfer, to, false);
}

int connection_publish(struct connection *conn, uint32_t index, struct remote_mapping mapping)
{
	const int error = check_credit(conn);

	if (error)
		return error;
	mapping.offset = conn->peer_swaps ? bswap_64(mapping.offset) : mapping.offset;
	mapping.buffer = reorder(mapping.buffer, conn->peer_swaps);
	post_entry(conn, message(MESSAGE_IOMAP, index), &mapping, sizeof(mapping),
		   conn->peer_table.length * sizeof(mapping.buffer) + index * sizeof(mapping));
	conn->sent++;
	return 0;
}

ssize_t connection_receive(struct connection *conn, struct transfer *transfer)
{
	struct ring *ring = &conn->receive_ring;
	const uint32_t at = ring->consumed % ring->size;
	const uint32_t len = MIN(transfer->left, ring_used(ring));
	const uint32_t before_end = MIN(len, ring->size - at);

	if (!len && transfer->left)
		return conn->peer_shut || conn->read_shut ? -conn->sock->error : -EAGAIN;
	transfer_scatter(transfer, ring->bytes + at, before_end);
	transfer_scatter(transfer, ring->bytes, len - before_end);
	if (!(transfer->flags & MSG_PEEK)) {
		ring->consumed += len;
		grant(conn);
	}
	return len;
}

/* As with TCP, a peer that closes in good order shows no POLLHUP while there is more to read. */
short connection_events(const struct connection *conn)
{
	const bool at_end = conn->peer_shut || conn->read_shut;
	const bool has_bytes = ring_used(&conn->receive_ring) != 0;
	int events = at_end ? POLLIN | POLLRDHUP : 0;

	if (has_bytes)
		events |= POLLIN;
	if (check_target(conn) != -EAGAIN)
		events |= POLLOUT;
	if (conn->failed || (at_end && conn->write_shut) || (conn->peer_gone && !has_bytes))
		events |= POLLHUP;
	return (short)events;
}

void connection_shutdown(struct connection *conn, bool reading, bool writing)
{
	const bool was_over = conn->write_shut && (conn->read_shut || conn->peer_shut);
	const bool is_news = (writing && !conn->write_shut) || (reading && conn->write_shut);

	conn->read_shut |= reading;
	conn->write_shut |= writing;
	if (is_news && !was_over && !conn->peer_gone)
		post_entry(conn,
			   message(MESSAGE_CONTROL,
				   conn->read_shut ? CONTROL_DISCONNECT : CONTROL_SHUTDOWN),
			   NULL, 0, 0);
}

void connection_probe(struct connection *conn)
{
	connection_progress(conn);
	if (!conn->outstanding && !conn->peer_gone)
		post_entry(conn, (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE}, NULL, 0, 0);
}

static uint8_t encode_mappings(uint32_t count)
{
	return count <= MAPPINGS_SCALED ? count : MAPPINGS_SCALED + howmany(count, MAPPINGS_STEP);
}

static uint32_t decode_mappings(uint8_t code)
{
	return code <= MAPPINGS_SCALED ? code : (code - MAPPINGS_SCALED) * MAPPINGS_STEP;
}

int connection_greet(struct connection *conn, const struct rdma_conn_param *peer)
{
	struct stream_hello hello;

	if (peer->private_data_len < sizeof(hello))
		return -EPROTO;
	memcpy(&hello, peer->private_data, sizeof(hello));
	conn->peer_table = network_order(hello.table);
	conn->targets[0] = network_order(hello.first);
	if (hello.version != STREAM_VERSION || conn->peer_table.length < TABLE_BUFFERS ||
	    !conn->targets[0].length)
		return -EPROTO;
	conn->peer_swaps = (hello.flags & HELLO_BIG_ENDIAN) != HELLO_OWN_ORDER;
	if (hello.flags & HELLO_HAS_MAPPINGS)
		conn->peer_mapping_count = decode_mappings(hello.mappings);
	conn->send_limit = be16toh(hello.credits);
	conn->targets_offered = conn->next_peer_slot = 1;
	return 0;
}

/* The receive area holds the ring, and then the table. */
static int open_endpoint(struct connection *conn, struct rdma_cm_id *id)
{
	const struct endpoint_config config = {
		.cap = {.max_send_wr = conn->send_depth + SPARE_REQUESTS,
			.max_recv_wr = conn->receive_depth + SPARE_REQUESTS,
			.max_send_sge = 1,
			.max_inline_data = MAX(conn->inline_size, sizeof(struct remote_mapping))},
		.send_bytes = conn->send_ring.size,
		.receive_bytes = conn->receive_ring.size + sizeof(struct stream_table) +
				 conn->mapping_count * sizeof(struct remote_mapping),
		.receive_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
		.epoll_fd = &conn->sock->fd,
	};
	int error = endpoint_open(&conn->endpoint, id, &config);

	if (error)
		return error;
	conn->send_ring.bytes = conn->endpoint.send_area->addr;
	conn->receive_ring.bytes = conn->endpoint.receive_area->addr;
	conn->table = conn->endpoint.receive_area->addr + conn->receive_ring.size;
	for (uint32_t i = 0; i < config.cap.max_recv_wr && !error; i++)
		error = post_receive(conn);
	if (error)
		endpoint_close(&conn->endpoint);
	return error;
}

int connection_open(struct rsocket *sock, struct rdma_cm_id *id, struct stream_hello *hello,
		    struct connection **opened)
{
	const struct socket_options *options = &sock->options;
	struct connection *conn = malloc(sizeof(*conn));

	if (!conn)
		return -ENOMEM;
	*conn = (struct connection){
		.sock = sock,
		.mapping_count = decode_mappings(encode_mappings(options->iomap_size)),
		.send_ring.size = options->send_buffer,
		.send_depth = options->send_depth,
		.inline_size = options->inline_size,
		.receive_ring.size = roundup(options->receive_buffer, sizeof(uint64_t)),
		.receive_depth = options->receive_depth,
	};

	const int error = open_endpoint(conn, id);

	if (error) {
		free(conn);
		return error;
	}
	*hello = (struct stream_hello){
		.version = STREAM_VERSION,
		.flags = HELLO_OWN_ORDER | HELLO_HAS_MAPPINGS,
		.credits = htobe16(conn->receive_depth),
		.mappings = encode_mappings(conn->mapping_count),
		.table = network_order((struct remote_buffer){
			(uintptr_t)conn->table, conn->endpoint.receive_area->rkey, TABLE_BUFFERS}),
		.first = network_order(offer_half(conn)),
	};
	*opened = conn;
	return 0;
}

void connection_close(struct connection *conn)
{
	endpoint_close(&conn->endpoint);
	free(conn);
}
