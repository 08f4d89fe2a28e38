/* SPDX-License-Identifier: BSD-3-Clause */
/* The usual steps of an rdma_cm program. One that fails ends the program and says where. */
#pragma once

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(condition) must(condition, #condition, __FILE__, __LINE__)
#define RESOLVE_MS 20000

static inline void must(bool holds, const char *what, const char *file, int line)
{
	if (holds)
		return;
	fprintf(stderr, "%s:%d: not so: %s (errno: %m)\n", file, line, what);
	exit(1);
}

static inline int number(const char *text)
{
	return (int)strtol(text, NULL, 0);
}

/* Lasts for a few further calls. */
static inline struct sockaddr *at(const char *ip, int port)
{
	static _Thread_local struct sockaddr_in6 addresses[4];
	static _Thread_local unsigned int next;
	struct sockaddr_in6 *address = &addresses[next++ % 4];
	struct addrinfo *found;

	MUST(getaddrinfo(ip, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) == 0);
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	address->sin6_port = htons(port);
	return (struct sockaddr *)address;
}

static inline struct rdma_event_channel *new_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	MUST(channel != NULL);
	return channel;
}

static inline struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space ps)
{
	struct rdma_cm_id *id;

	MUST(rdma_create_id(channel, &id, NULL, ps) == 0);
	return id;
}

static inline bool is_readable(const struct rdma_event_channel *channel, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = channel->fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

/* Skips the end of time-wait, which comes when it will. */
static inline struct rdma_cm_event *next_event(struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event;

	for (;; rdma_ack_cm_event(event)) {
		MUST(rdma_get_cm_event(channel, &event) == 0);
		if (event->event != RDMA_CM_EVENT_TIMEWAIT_EXIT)
			return event;
	}
}

/* Returns the event's id. */
static inline struct rdma_cm_id *expect(struct rdma_event_channel *channel,
					enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event = next_event(channel);
	struct rdma_cm_id *id = event->id;

	if (event->event != type || event->status) {
		fprintf(stderr, "%s, status %d, in place of %s\n", rdma_event_str(event->event),
			event->status, rdma_event_str(type));
		exit(1);
	}
	rdma_ack_cm_event(event);
	return id;
}

static inline struct rdma_cm_id *listen_at(struct rdma_event_channel *channel,
					   enum rdma_port_space ps, struct sockaddr *address,
					   int backlog)
{
	struct rdma_cm_id *id = new_id(channel, ps);

	MUST(rdma_bind_addr(id, address) == 0);
	MUST(rdma_listen(id, backlog) == 0);
	return id;
}

static inline struct rdma_cm_id *resolve(struct rdma_cm_id *id, struct sockaddr *address)
{
	MUST(rdma_resolve_addr(id, NULL, address, RESOLVE_MS) == 0);
	expect(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	MUST(rdma_resolve_route(id, RESOLVE_MS) == 0);
	expect(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}

static inline struct rdma_cm_id *with_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.cap = {4, 4, 1, 1, 0}, .qp_type = id->qp_type, .sq_sig_all = 1};

	MUST(rdma_create_qp(id, NULL, &attr) == 0);
	return id;
}

static inline struct ibv_qp_attr query_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_attr attr;
	struct ibv_qp_init_attr init;

	MUST(ibv_query_qp(id->qp, &attr, (IBV_QP_DEST_QPN << 1) - 1, &init) == 0);
	return attr;
}

static inline void post_empty_receive(struct rdma_cm_id *id)
{
	MUST(rdma_post_recvv(id, NULL, NULL, 0) == 0);
}

static inline void send_empty(struct rdma_cm_id *id)
{
	struct ibv_wc wc;

	MUST(rdma_post_sendv(id, NULL, NULL, 0, 0) == 0);
	MUST(rdma_get_send_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
}

/* Connects `client`, which has its route, to the listener on `channel`. Returns the other end. */
static inline struct rdma_cm_id *connect_to_self(struct rdma_cm_id *client,
						 struct rdma_event_channel *channel)
{
	MUST(rdma_connect(with_qp(client), NULL) == 0);

	struct rdma_cm_id *server = with_qp(expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST));

	MUST(rdma_accept(server, NULL) == 0);
	expect(client->channel, RDMA_CM_EVENT_ESTABLISHED);
	expect(channel, RDMA_CM_EVENT_ESTABLISHED);
	return server;
}
