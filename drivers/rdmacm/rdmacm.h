/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the files of librdmacm share.
 *
 * As with Linux, ids and their events live on the other side of a call, and the library moves the
 * QPs. One lock covers a call together with what its reply changes here; nothing waits for an event
 * while holding it. Functions here return 0 or a negative errno.
 */
#pragma once

#include <rdma/rdma_verbs.h>
#include <stddef.h>

#include "client/connection/cm.h"
#include "client/connection/refusal.h"
#include "uroce/rdma_cma.h"

struct device {
	struct ibv_context *verbs; /* opened when first needed, as are the two domains */
	struct ibv_pd *pd;
	struct ibv_xrcd *xrcd;
};

/* This process's connection to the daemon. Programs keep its contexts, so it is never freed. */
struct session {
	struct client_connection connection;
	struct ibv_device **list;
	int device_count;
	struct device devices[LIMIT_DEVICES];
	LIST_HEAD(, id) ids;
	struct session *previous;
};

struct channel {
	struct rdma_event_channel public;
	struct session *session;
	uint32_t handle;
	LIST_ENTRY(channel) link;
};

/* Returns false if the channel has been destroyed, and then does not touch it. */
bool channel_copy(const struct rdma_event_channel *channel, struct channel *copy);

struct membership {
	LIST_ENTRY(membership) link;
	union abi_cm_address address;
	void *context;
	bool send_only;
	bool joined; /* its event has come, and brought the GID */
	union ibv_gid gid;
};

struct id {
	struct rdma_cm_id public;
	struct session *session;
	LIST_ENTRY(id) link;
	uint32_t handle;
	unsigned int unacknowledged; /* events that the program holds */
	bool synchronous;	     /* its channel is its own, and calls wait for their event */
	bool failed;		     /* the program has had RDMA_CM_EVENT_CONNECT_ERROR */
	bool removed;		     /* and RDMA_CM_EVENT_DEVICE_REMOVAL */
	uint8_t responder_resources; /* what the request asked for */
	uint8_t initiator_depth;
	struct ibv_ece local_ece;
	struct ibv_ece remote_ece;
	struct ibv_sa_path_rec path;
	struct rdma_addrinfo *resolved; /* until rdma_query_addrinfo() */
	LIST_HEAD(, membership) memberships;
	bool makes_qps; /* a passive endpoint: one for each request, from `qp_template` */
	struct ibv_qp_init_attr qp_template;
};

struct cm_event {
	struct rdma_cm_event public;
	struct id *holder; /* can't be destroyed until the event is acknowledged */
	uint8_t private_data[ABI_CM_PRIVATE_MAX];
};

static inline struct id *id_of(struct rdma_cm_id *id)
{
	return (struct id *)id;
}

static inline struct channel *channel_of(struct rdma_event_channel *channel)
{
	return (struct channel *)channel;
}

/* `wanted` is 0 for the port space's usual type. */
static inline enum ibv_qp_type qp_type_for(enum rdma_port_space port_space, int wanted)
{
	if (wanted)
		return wanted;
	return port_space == RDMA_PS_UDP || port_space == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;
}

/* Turns one of our results into librdmacm's. */
static inline int result(int error)
{
	if (!error)
		return 0;
	if (error == -CLIENT_GONE)
		client_log_gone();
	errno = -error;
	return -1;
}

/* Fails the calling verb, and has the reason logged. */
#define refuse(error, ...) result(client_refuse(__func__, error, __VA_ARGS__))

/* session.c */

/* A thread can't be cancelled between these two. */
void cm_lock(void);
void cm_unlock(void);

/* With the lock: these two wait for, and announce, the acknowledgement of an event. */
void await_acknowledgements(const struct id *id);
void acknowledge(struct id *id);

/* With the lock. Connects if need be; -ENODEV if there is no daemon. */
int session_get(struct session **current);

/* With the lock. Gives the id its device's context and default PD. */
int session_bind_device(struct id *id, const char *name);

/* The XRC domain of the ids on this id's device that name none. */
int session_default_xrcd(struct id *id, struct ibv_xrcd **xrcd);

/* id.c */

int id_create(struct rdma_event_channel *channel, void *context, enum rdma_port_space port_space,
	      enum ibv_qp_type qp_type, struct rdma_cm_id **created);

/* With the lock. Fills in and lists a zeroed id that the daemon knows as `handle`. */
void id_adopt(struct id *id, struct rdma_event_channel *channel, uint32_t handle);

/* With the lock. */
int id_call_locked(struct id *id, struct abi_cm_request *request, struct abi_cm_reply *reply);
int id_call(struct rdma_cm_id *id, struct abi_cm_request request);

/* address.c */

/* -EINVAL unless it is IPv4 or IPv6. */
int address_copy(union abi_cm_address *to, const struct sockaddr *from);

/* With the lock. */
int id_learn_route(struct id *id, const struct abi_cm_route *route);

/* event.c */

/* Ends a call that brings an event: a synchronous id waits for it. Returns librdmacm's result. */
int id_complete(struct rdma_cm_id *id, int error);
void id_release_event(struct rdma_cm_id *id);

/* qp.c. Both do nothing for an id with no QP. */

/* A depth of RDMA_MAX_RESP_RES or RDMA_MAX_INIT_DEPTH stands for the one that the peer named. */
int qp_connect(struct rdma_cm_id *id, uint8_t responder_resources, uint8_t initiator_depth);
int qp_fail(struct rdma_cm_id *id);

/* connect.c */

/* The peer has accepted: readies the QP and confirms, or refuses. */
int connect_confirm(struct rdma_cm_id *id);

/* multicast.c */

/* Attaches the QP. Returns false if the id has left the group meanwhile. */
bool multicast_on_join(struct id *id, const struct abi_cm_event *joined,
		       struct rdma_cm_event *event);
void multicast_forget(struct id *id);
