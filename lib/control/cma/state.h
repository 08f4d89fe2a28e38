/* SPDX-License-Identifier: BSD-3-Clause */
/* What the engine's cm files share. All of it belongs to the control thread. */
#pragma once

#include <errno.h>

#include "cm/cm.h"
#include "cm/index.h"
#include "control/cma/cma.h"
#include "control/device.h"

#define CM_HOP_LIMIT 64
#define CM_ACK_TIMEOUT 17 /* 537 ms, as Linux */

/* One device's connection manager. */
struct cm_device {
	struct cm_service *service;
	struct device *device;
	struct cm *cm;
	struct event *timer;
	uint64_t deadline; /* that the timer is set for */
	uint64_t tx_dropped;
};

/* Port spaces span the devices, as a wildcard listener does. */
struct cm_service {
	struct engine *engine;
	struct cm_index ports; /* of struct cm_id, by port space and port */
	struct cm_device devices[LIMIT_DEVICES];
};

struct cm_session {
	struct cm_service *service;
	struct client *client;
	struct cm_index handles;
	uint32_t last_handle;
	LIST_HEAD(, cm_channel) channels;
	unsigned int channel_count;
	unsigned int id_count;
	unsigned int event_count;
};

enum cm_handle_space {
	CM_CHANNEL_HANDLE,
	CM_ID_HANDLE,
};

struct cm_queued {
	TAILQ_ENTRY(cm_queued) on_channel;
	TAILQ_ENTRY(cm_queued) on_id;
	struct cm_id *id;
	struct cm_id *newcomer; /* that a connection request brings to its listener, `id` */
	struct abi_cm_event event;
};

struct cm_channel {
	struct cm_session *session;
	LIST_ENTRY(cm_channel) link;
	struct cm_entry by_handle;
	int socket;
	int reader; /* a copy of the client's end */
	bool has_token;
	TAILQ_HEAD(, cm_queued) events;
	LIST_HEAD(, cm_id) ids;
};

struct cm_endpoint {
	sa_family_t family; /* as the program wrote it; AF_UNSPEC for none */
	uint16_t port;
	uint32_t scope; /* the interface of a link-local address, or 0 */
	uint32_t flow_label;
	struct ip_addr addr;
};

enum cm_id_state {
	CM_ID_NEW,
	CM_ID_BOUND,
	CM_ID_LISTENING,
	CM_ID_RESOLVING,
	CM_ID_HAS_ADDRESS,
	CM_ID_HAS_ROUTE,
	CM_ID_REQUESTED,  /* made by a request that the program has yet to accept */
	CM_ID_CONNECTING, /* and all that follows, which its connection keeps track of */
};

struct cm_id {
	struct cm_session *session;
	struct cm_channel *channel; /* NULL until the program has fetched its request */
	LIST_ENTRY(cm_id) link;
	struct cm_entry by_handle;
	struct cm_entry by_port;
	uint64_t cookie;
	TAILQ_HEAD(, cm_queued) events;

	enum cm_id_state state;
	enum rdma_port_space port_space;
	enum ibv_qp_type qp_type;
	struct cm_endpoint src;
	struct cm_endpoint dst;
	struct cm_device *device; /* NULL for a wildcard */
	struct cm_path path;
	struct port_lookup *lookup;
	struct cm_listener listener;
	struct cm_connection *connection;

	bool reuse_address;
	bool family_only;
	bool has_ack_timeout;
	uint8_t ack_timeout;
	uint8_t tos;
	uint8_t min_rnr_timer;
};

/* A request, with what its handle names. Its handler returns 0 or a negative errno. */
struct cm_call {
	struct cm_session *session;
	struct cm_channel *channel;
	struct cm_id *id; /* whose route goes into the reply */
	struct abi_cm_request request;
	struct abi_cm_reply reply;
	struct abi_fds reply_fds;
};

static inline const struct port_gid *cm_gid(const struct cm_device *device, unsigned int index)
{
	return &port_state(device->device->port)->gids[index];
}

/* cm_service.c */

uint64_t cm_now(void);

/* Due after anything that may have moved a deadline. */
void cm_service_set_timers(struct cm_service *service);

/* cm_session.c */

uint32_t cm_handle_add(struct cm_session *session, enum cm_handle_space space,
		       struct cm_entry *entry, void *owner);
void *cm_handle_find(const struct cm_session *session, enum cm_handle_space space, uint32_t handle);

/* cm_channel.c */

int cm_serve_create_channel(struct cm_call *call);
int cm_serve_destroy_channel(struct cm_call *call);
int cm_serve_get_event(struct cm_call *call);
int cm_serve_migrate(struct cm_call *call);
void cm_channel_destroy(struct cm_channel *channel);

/* Returns the queued event for the caller to add to, or NULL when out of memory. */
struct cm_queued *cm_event_post(struct cm_id *id, enum rdma_cm_event_type type, int status);
void cm_event_drop(struct cm_queued *queued);

/* cm_id.c */

/* Returns NULL past the limit, or when out of memory. */
struct cm_id *cm_id_new(struct cm_session *session, enum rdma_port_space port_space,
			enum ibv_qp_type qp_type);

/* Hands an id to the program. Returns its handle. */
uint32_t cm_id_publish(struct cm_id *id, struct cm_channel *channel, uint64_t cookie);
void cm_id_destroy(struct cm_id *id);
void cm_id_describe(const struct cm_id *id, struct abi_cm_route *route);

int cm_serve_create_id(struct cm_call *call);
int cm_serve_destroy_id(struct cm_call *call);
int cm_serve_set_option(struct cm_call *call);

/* cm_address.c */

/* -EAFNOSUPPORT unless it is IPv4 or IPv6. */
int cm_endpoint_read(struct cm_endpoint *endpoint, const union abi_cm_address *address);
union abi_cm_address cm_endpoint_write(const struct cm_endpoint *endpoint);
struct cm_endpoint cm_endpoint_any(sa_family_t family);
bool cm_is_loopback(const struct ip_addr *addr);

/* Ties the id to a device and to one of its GIDs. */
void cm_id_use_gid(struct cm_id *id, struct cm_device *device, unsigned int index);

/* The same, for the GID that is this address. Returns false if no device has it. */
bool cm_id_use_address(struct cm_id *id, const struct cm_endpoint *own);

/* Whether the kernel has this address, and whether it has a route there. Nothing is sent. */
bool cm_host_has(const struct cm_endpoint *endpoint);
bool cm_host_reaches(const struct cm_endpoint *endpoint);

/* cm_ports.c */

int cm_id_bind(struct cm_id *id, struct cm_endpoint own);
int cm_serve_bind(struct cm_call *call);
int cm_serve_listen(struct cm_call *call);

/* A hook of lib/cm. `arg` is a struct cm_device. */
struct cm_listener *cm_find_listener(void *arg, const struct cm_target *target,
				     const struct abi_cm_terms *terms);

/* cm_resolve.c */

int cm_serve_resolve_address(struct cm_call *call);
int cm_serve_resolve_route(struct cm_call *call);
int cm_serve_join(struct cm_call *call);
int cm_serve_leave(struct cm_call *call);

/* cm_connect.c */

int cm_serve_qp_attr(struct cm_call *call);
int cm_serve_connect(struct cm_call *call);
int cm_serve_accept(struct cm_call *call);
int cm_serve_reject(struct cm_call *call);
int cm_serve_establish(struct cm_call *call);
int cm_serve_notify(struct cm_call *call);
int cm_serve_disconnect(struct cm_call *call);

/* Hooks of lib/cm */
void *cm_id_requested(void *arg, struct cm_listener *listener, struct cm_connection *connection,
		      const struct abi_cm_terms *terms);
void cm_id_event(void *owner, const struct cm_event *event);
