/* SPDX-License-Identifier: BSD-3-Clause */
/* A simulated host: the real transport, with this file as its worker and its client. */
#pragma once

#include "transport/modify_qp.h"

#define NODE_ENDPOINTS 80
#define NODE_QKEY 0x11111111U
#define ACCESS_ALL \
	(IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE | IBV_ACCESS_MW_BIND | ABI_ACCESS_FLUSH_GLOBAL)
#define MICROSECONDS 1000ULL
#define MILLISECONDS 1000000ULL
#define SECONDS 1000000000ULL

struct node {
	struct transport transport;
	struct domain domain;
	struct xrc_domain xrcd;
	unsigned int number;
	unsigned int endpoint_count;
	unsigned int next_turn;
	struct endpoint *endpoints[NODE_ENDPOINTS];
	/* Gets packets for QP 1, if set. */
	void (*on_management)(struct node *node, const struct packet *packet);
	void *owner;
};

struct client_cq {
	struct cq cq;
	struct cq_ring ring;
	uint32_t polled;
};

struct endpoint {
	struct qp qp;
	struct node *node;
	bool ready; /* it has had cause to transmit, as the engine would judge */
	struct client_cq sends;
	struct client_cq receives;
	struct recv_queue
		own_srq; /* An XRC target is posted to through this, and completes on `receives`. */
	struct xrc_srq xrc_srq;
	struct event_sink sink;
	unsigned int events[IBV_EVENT_WQ_FATAL + 1];
};

/* Registered memory. */
struct buffer {
	struct region region;
	uint8_t *bytes;
	bool registered;
};

/* Shared by all nodes. */
extern struct pools sim_pools;
extern struct abi_staging sim_staging;
extern struct key_table sim_keys;
extern struct id_table sim_srqs;

/* A cmocka group's set-up and teardown. */
int sim_start(void **state);
int sim_stop(void **state);

/* Fails unless every mbuf is back in its pool. */
void assert_no_mbuf_leaked(void);

/* Node n has the address 192.0.2.n, or 2001:db8::n. */
struct node *node_create(unsigned int number, bool ipv6);
void node_destroy(struct node *node);
struct abi_address node_address(const struct node *node);

/* The frame must last until transport_flush_writes(). */
void node_receive(struct node *node, const uint8_t *frame, size_t len);

/* Runs the timers, and gives turns of up to `budget` frames until one makes any. */
void node_transmit(struct node *node, uint32_t budget);
bool node_is_ready(const struct node *node);
uint64_t node_deadline(const struct node *node);

/* Takes the first frame that the node has made, or returns 0. */
size_t node_take_frame(struct node *node, uint8_t frame[FRAME_MAX]);

struct buffer *buffer_create(struct node *node, size_t size, bool mapped, uint32_t access);
void buffer_deregister(struct buffer *buffer);
void buffer_destroy(struct buffer *buffer);
struct ibv_sge buffer_sge(const struct buffer *buffer, size_t offset, uint32_t len);

/* In RESET. `srq` may be NULL. Its CQs hold twice `depth`. */
struct endpoint *endpoint_create(struct node *node, enum ibv_qp_type type, uint32_t depth,
				 struct recv_queue *srq);

/* The queue that endpoint_post_recv() posts to. */
static inline const struct recv_queue *endpoint_rq(const struct endpoint *endpoint)
{
	return endpoint->qp.xrcd ? &endpoint->own_srq : endpoint->qp.rq;
}

/* Sensible values for endpoint_connect(). */
struct ibv_qp_attr endpoint_defaults(void);

/* The attributes that a QP needs to enter this state, on its way from RESET. */
uint32_t connect_mask(enum ibv_qp_type type, enum ibv_qp_state state);

/* Through INIT and RTR to RTS. */
void endpoint_connect(struct endpoint *endpoint, const struct abi_address *peer,
		      const struct ibv_qp_attr *attr);

/* Fails if the change is refused. `peer` goes with IBV_QP_AV. */
void endpoint_modify(struct endpoint *endpoint, const struct ibv_qp_attr *attr, uint32_t mask,
		     const struct abi_address *peer);
void endpoint_move(struct endpoint *endpoint, enum ibv_qp_state state);

/* `tail` is the SGEs or the inline data that `head` announces. */
void endpoint_post_send(struct endpoint *endpoint, const struct abi_send_wqe *head,
			const void *tail);
void endpoint_post_recv(struct endpoint *endpoint, uint64_t wr_id, const struct ibv_sge *sges,
			uint32_t count);

/* Returns false if the queue is empty. Delivers a small receive as the client library does. */
bool client_cq_poll(struct client_cq *cq, struct abi_cqe *completion);

/* Polls the send CQ, and fills the send queue with transfers of all of `near`. */
void endpoint_keep_busy(struct endpoint *endpoint, enum ibv_wr_opcode opcode,
			const struct buffer *near, const struct buffer *far);

void srq_init(struct recv_queue *srq, struct node *node, uint32_t depth);
void srq_fini(struct recv_queue *srq);
