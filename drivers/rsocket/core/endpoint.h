/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP with all that it needs. Its PD is its own, so a peer can't reach other sockets' memory. */
#pragma once

#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <sys/queue.h>

struct endpoint {
	struct rdma_cm_id *id; /* has the QP */
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *send_area;
	struct ibv_mr *receive_area;
	const int *epoll_fd; /* the socket's, which watches the channel */
	bool armed;	     /* any completion that the CQ holds has left an event in the channel */
	LIST_ENTRY(endpoint) link;
};

LIST_HEAD(endpoint_list, endpoint);

struct endpoint_config {
	struct ibv_qp_cap cap;
	size_t send_bytes;
	size_t receive_bytes;
	int receive_access;
	const int *epoll_fd;
};

/* The id must have its device. A failure leaves nothing to close. */
int endpoint_open(struct endpoint *endpoint, struct rdma_cm_id *id,
		  const struct endpoint_config *config);

/* Leaves the id to the caller. */
void endpoint_close(struct endpoint *endpoint);

/* Handles at least the completions that were there when it was called. */
void endpoint_poll(struct endpoint *endpoint, void (*handle)(void *arg, const struct ibv_wc *wc),
		   void *arg);

/* Returns whether it was not yet armed. The caller must then poll. */
bool endpoint_arm(struct endpoint *endpoint);

/* Returns whether there was an event, which ends the arming. */
bool endpoint_take_event(struct endpoint *endpoint);
