/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A request-and-reply server that waits in epoll, and its clients, over RDMA or over TCP.
 *
 *   echo_bench rdma|tcp PORT MILLISECONDS CLIENTS [SERVER]
 *
 * It is built as key-value stores are: each end is one thread, each connection has its own CQ and
 * completion channel, and a message is a WRITE with immediate data. Every reply is checked. The
 * clients' end prints the replies in a second, and the longest wait in microseconds.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "support/peer.h"

#define CLIENTS_MAX 1024
#define MESSAGE 128
#define DEPTH 64
#define SIGNAL_EVERY (DEPTH / 2)
#define GID_INDEX 1
#define TIMEOUT 18

struct target {
	uint64_t address;
	uint64_t rkey;
};

static struct connection {
	uint8_t in[MESSAGE];
	uint8_t out[MESSAGE];
	int fd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct target target;
	uint64_t sent;
	uint64_t sent_at;
} connections[CLIENTS_MAX];

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void post_receive(struct connection *self)
{
	struct ibv_recv_wr wr = {0}, *bad;

	require(!ibv_post_recv(self->qp, &wr, &bad));
}

static void open_rdma(struct connection *self, const struct peer *peer)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(peer->pd->context);
	struct ibv_qp_init_attr init = {.qp_type = IBV_QPT_RC, .cap = {DEPTH, DEPTH, 1, 1, 0}};

	require(channel && fcntl(channel->fd, F_SETFL, O_NONBLOCK) == 0);
	self->fd = channel->fd;
	self->cq = ibv_create_cq(peer->pd->context, 2 * DEPTH, NULL, channel, 0);
	init.send_cq = init.recv_cq = self->cq;
	self->qp = self->cq ? ibv_create_qp(peer->pd, &init) : NULL;
	self->mr = ibv_reg_mr(peer->pd, self, sizeof(*self), IBV_ACCESS_LOCAL_WRITE | PEER_ACCESS);
	require(self->qp && self->mr && !ibv_req_notify_cq(self->cq, 0));
	peer_connect(peer, self->qp);
	for (int i = 0; i < DEPTH; i++)
		post_receive(self);
	peer_exchange(peer, &(struct target){(uintptr_t)self->in, self->mr->rkey}, &self->target,
		      sizeof(self->target));
}

/* The server tells the client where it listens. */
static void open_tcp(struct connection *self, const struct peer *peer, bool serves)
{
	struct sockaddr_in ours, theirs;
	socklen_t len = sizeof(ours);
	const int fd = socket(AF_INET, SOCK_STREAM, 0);

	require(getsockname(peer->control, (struct sockaddr *)&ours, &len) == 0);
	ours.sin_port = 0;
	require(!serves || (bind(fd, (struct sockaddr *)&ours, len) == 0 && listen(fd, 1) == 0 &&
			    getsockname(fd, (struct sockaddr *)&ours, &len) == 0));
	peer_exchange(peer, &ours, &theirs, len);
	require(serves || connect(fd, (struct sockaddr *)&theirs, len) == 0);
	self->fd = serves ? accept(fd, NULL, NULL) : fd;
	require(setsockopt(self->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
	if (serves)
		close(fd);
}

static void send_message(struct connection *self)
{
	struct ibv_sge sge = {(uintptr_t)self->out, MESSAGE, self->mr ? self->mr->lkey : 0};
	struct ibv_send_wr *bad,
		wr = {
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
			.send_flags = ++self->sent % SIGNAL_EVERY ? 0 : IBV_SEND_SIGNALED,
			.wr.rdma = {self->target.address, (uint32_t)self->target.rkey},
		};

	require(self->qp ? !ibv_post_send(self->qp, &wr, &bad)
			 : write(self->fd, self->out, MESSAGE) == MESSAGE);
}

/* For a connection whose descriptor is readable. Returns true if a message has come. */
static bool receive_message(struct connection *self)
{
	bool received = false;
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	if (!self->qp)
		return recv(self->fd, self->in, MESSAGE, MSG_WAITALL) == MESSAGE;
	require(!ibv_get_cq_event(self->cq->channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	require(!ibv_req_notify_cq(cq, 0));
	while (ibv_poll_cq(cq, 1, &wc) > 0) {
		require(wc.status == IBV_WC_SUCCESS);
		if (wc.opcode & IBV_WC_RECV) {
			post_receive(self);
			received = true;
		}
	}
	return received;
}

/* Until the other end closes the control connection, which has no `connection`. */
static void serve(int epoll)
{
	static struct epoll_event events[CLIENTS_MAX];

	for (;;) {
		const int count = epoll_wait(epoll, events, CLIENTS_MAX, -1);

		for (int i = 0; i < count; i++) {
			struct connection *self = events[i].data.ptr;

			if (!self)
				return;
			if (receive_message(self)) {
				memcpy(self->out, self->in, MESSAGE);
				send_message(self);
			}
		}
	}
}

static void send_request(struct connection *self, uint64_t now)
{
	memset(self->out, (uint8_t)(self->sent + (uint64_t)self->fd), MESSAGE);
	self->sent_at = now;
	send_message(self);
}

static void make_requests(int epoll, int clients, uint64_t duration)
{
	static struct epoll_event events[CLIENTS_MAX];
	const uint64_t start = now_ns();
	uint64_t replies = 0, longest = 0, now = start;

	for (int i = 0; i < clients; i++)
		send_request(&connections[i], now_ns());
	while (clients) {
		const int count = epoll_wait(epoll, events, CLIENTS_MAX, -1);

		for (int i = 0; i < count; i++) {
			struct connection *self = events[i].data.ptr;

			require(self);
			if (!receive_message(self))
				continue;
			require(memcmp(self->in, self->out, MESSAGE) == 0);
			now = now_ns();
			replies++;
			if (now - self->sent_at > longest)
				longest = now - self->sent_at;
			if (now - start < duration)
				send_request(self, now);
			else
				clients--;
		}
	}
	printf("%.0f %.0f\n", (double)replies * 1e9 / (double)(now - start), (double)longest / 1e3);
}

static void watch(int epoll, int fd, struct connection *connection)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};

	require(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0);
}

int main(int argc, char **argv)
{
	const int clients = argc >= 5 ? (int)strtol(argv[4], NULL, 10) : 0;
	const int epoll = epoll_create1(0);
	struct peer peer;

	if (clients < 1 || clients > CLIENTS_MAX)
		errx(2, "usage: echo_bench rdma|tcp PORT MILLISECONDS CLIENTS [SERVER]");
	peer_open(&peer, argv[5], argv[2], GID_INDEX, TIMEOUT);
	for (struct connection *each = connections; each < connections + clients; each++) {
		if (strcmp(argv[1], "tcp") == 0)
			open_tcp(each, &peer, !argv[5]);
		else
			open_rdma(each, &peer);
		watch(epoll, each->fd, each);
	}
	peer_meet(&peer);
	watch(epoll, peer.control, NULL);
	if (argv[5])
		make_requests(epoll, clients, strtoull(argv[3], NULL, 10) * 1000000);
	else
		serve(epoll);
	return 0;
}
