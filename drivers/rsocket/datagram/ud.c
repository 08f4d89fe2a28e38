/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/datagram/ud.h"

#include <stdlib.h>
#include <sys/param.h>

#include "rsocket/datagram/protocol.h"

/* A receive's ID is the number of its slot. */
#define SEND_ID UINT64_MAX

#define MTU_MAX 4096

struct ud_message {
	struct ud_header header; /* the payload follows where it ends */
	uint8_t rest[UD_MESSAGE_MAX - sizeof(struct ud_header)];
};

struct receive_slot {
	struct ibv_grh grh;
	struct ud_message message;
	uint8_t excess[MTU_MAX - UD_MESSAGE_MAX]; /* so that no sender can make a receive fail */
};

struct poll_context {
	struct ud_qp *qp;
	struct rsocket *sock;
	ud_deliver *deliver;
};

static struct receive_slot *slot_at(const struct ud_qp *qp, uint64_t index)
{
	return (struct receive_slot *)qp->endpoint.receive_area->addr + index;
}

static void post_receive(struct ud_qp *qp, uint64_t index)
{
	struct ibv_sge sge = {(uintptr_t)slot_at(qp, index), sizeof(struct receive_slot),
			      qp->endpoint.receive_area->lkey};
	struct ibv_recv_wr wr = {.wr_id = index, .sg_list = &sge, .num_sge = 1}, *bad;

	qp->failed |= ibv_post_recv(qp->endpoint.id->qp, &wr, &bad) != 0;
}

int ud_open(struct rsocket *sock, struct rdma_cm_id *id, struct ud_qp **opened)
{
	const struct socket_options *options = &sock->options;
	const struct endpoint_config config = {
		.cap = {options->send_depth, options->receive_depth, 1, 1, 0},
		.send_bytes = options->send_depth * sizeof(struct ud_message),
		.receive_bytes = options->receive_depth * sizeof(struct receive_slot),
		.receive_access = IBV_ACCESS_LOCAL_WRITE,
		.epoll_fd = &sock->fd,
	};
	struct ud_qp *qp = calloc(1, sizeof(*qp));
	struct ibv_port_attr port;
	int error = qp ? -ibv_query_port(id->verbs, id->port_num, &port) : -ENOMEM;

	if (!error)
		error = endpoint_open(&qp->endpoint, id, &config);
	if (error) {
		free(qp);
		return error;
	}
	qp->message_max = MIN(128 << port.active_mtu, UD_MESSAGE_MAX);
	qp->send_depth = options->send_depth;
	for (int i = 0; i < options->receive_depth; i++)
		post_receive(qp, i);
	LIST_INSERT_HEAD(&sock->endpoints, &qp->endpoint, link);
	*opened = qp;
	return 0;
}

void ud_close(struct ud_qp *qp)
{
	LIST_REMOVE(&qp->endpoint, link);
	endpoint_close(&qp->endpoint);
	rdma_destroy_id(qp->endpoint.id);
	free(qp);
}

static struct ud_header header_for(const union address *from)
{
	struct ud_header header = {.ip_version = 4, .port = from->v4.sin_port};

	if (from->any.sa_family == AF_INET) {
		header.v4 = from->v4.sin_addr;
	} else {
		header.ip_version = 6;
		header.v6 = from->v6.sin6_addr;
	}
	header.length = HEADER_LENGTH(struct ud_header, header.ip_version);
	return header;
}

bool ud_fits(const struct ud_qp *qp, const union address *from, size_t len)
{
	return header_for(from).length + len <= qp->message_max;
}

ssize_t ud_send(struct ud_qp *qp, const union address *from, struct ibv_ah *ah, uint32_t qpn,
		struct transfer *transfer)
{
	const struct ibv_mr *area = qp->endpoint.send_area;
	struct ud_message *message = (struct ud_message *)area->addr + qp->next_slot;
	const struct ud_header header = header_for(from);
	const size_t len = transfer->left;
	struct ibv_sge sge = {(uintptr_t)message, header.length + len, area->lkey};
	struct ibv_send_wr *bad, wr = {
					 .wr_id = SEND_ID,
					 .sg_list = &sge,
					 .num_sge = 1,
					 .opcode = IBV_WR_SEND,
					 .wr.ud = {ah, qpn, RDMA_UDP_QKEY},
				 };

	if (qp->outstanding == qp->send_depth)
		return -EAGAIN;
	message->header = header;
	transfer_gather(transfer, (uint8_t *)message + header.length, len);

	const int error = ibv_post_send(qp->endpoint.id->qp, &wr, &bad);

	if (error)
		return -error;
	qp->outstanding++;
	qp->next_slot = (qp->next_slot + 1) % qp->send_depth;
	return (ssize_t)len;
}

/* Drops what is not an rsocket's. The header has no scope, so a link-local sender gets ours. */
static void take_message(const struct poll_context *context, const struct ud_message *message,
			 size_t len)
{
	const struct ud_header *header = &message->header;
	union address named = {.v6.sin6_port = header->port}, from;

	if (len > sizeof(*message) || (header->ip_version != 4 && header->ip_version != 6) ||
	    header->length > len ||
	    header->length != HEADER_LENGTH(struct ud_header, header->ip_version))
		return;
	if (header->ip_version == 4) {
		named.v4.sin_family = AF_INET;
		named.v4.sin_addr = header->v4;
	} else {
		named.v6.sin6_family = AF_INET6;
		named.v6.sin6_addr = header->v6;
		named.v6.sin6_scope_id =
			context->qp->endpoint.id->route.addr.src_sin6.sin6_scope_id;
	}
	address_import(&from, &named.any, sizeof(named));
	context->deliver(context->sock, &from, (const uint8_t *)message + header->length,
			 len - header->length);
}

static void on_completion(void *arg, const struct ibv_wc *wc)
{
	const struct poll_context *context = arg;
	struct ud_qp *qp = context->qp;

	qp->failed |= wc->status == IBV_WC_WR_FLUSH_ERR;
	if (wc->wr_id == SEND_ID) {
		qp->outstanding--;
		return;
	}
	if (wc->status == IBV_WC_SUCCESS)
		take_message(context, &slot_at(qp, wc->wr_id)->message,
			     wc->byte_len - sizeof(struct ibv_grh));
	if (!qp->failed)
		post_receive(qp, wc->wr_id);
}

void ud_poll(struct ud_qp *qp, struct rsocket *sock, ud_deliver *deliver)
{
	endpoint_poll(&qp->endpoint, on_completion, &(struct poll_context){qp, sock, deliver});
}
