/* SPDX-License-Identifier: BSD-3-Clause */
/* What the engine's cm files share. All of it belongs to the control thread. */
#pragma once

#include <errno.h>

#include "cm/cm.h"
#include "cm/index.h"
#include "control/cma/cma.h"
#include "control/device.h"

#define CMA_HOP_LIMIT 64
#define CMA_ACK_TIMEOUT 17 /* 537 ms, as Linux */

/* One device's connection manager. */
struct cma_device {
	struct cma *service;
	struct device *device;
	struct cm *cm;
	struct event *timer;
	uint64_t deadline; /* that the timer is set for */
	uint64_t tx_dropped;
};

/* Port spaces span the devices, as a wildcard listener does. */
struct cma {
	struct engine *engine;
	struct cm_index ports; /* of struct cm_id, by port space and port */
	struct cma_device devices[LIMIT_DEVICES];
};

struct cma_session {
	struct cma *service;
	struct client *client;
	struct cm_index handles;
	uint32_t last_handle;
	LIST_HEAD(, cma_channel) channels;
	unsigned int channel_count;
	unsigned int id_count;
	unsigned int event_count;
};

enum cma_handle_space {
	CMA_CHANNEL_HANDLE,
	CMA_ID_HANDLE,
};

struct cma_event {
	TAILQ_ENTRY(cma_event) on_channel;
	TAILQ_ENTRY(cma_event) on_id;
	struct cma_id *id;
	struct cma_id *child; /* that a connection request brings to its listener, `id` */
	struct abi_cm_event event;
};

struct cma_channel {
	struct cma_session *session;
	LIST_ENTRY(cma_channel) link;
	struct cm_entry by_handle;
	int socket;
	int reader; /* a copy of the client's end */
	bool has_token;
	TAILQ_HEAD(, cma_event) events;
	LIST_HEAD(, cma_id) ids;
};

struct cma_endpoint {
	sa_family_t family; /* as the program wrote it; AF_UNSPEC for none */
	uint16_t port;
	uint32_t scope; /* the interface of a link-local address, or 0 */
	uint32_t flow_label;
	struct ip_addr addr;
};

enum cma_id_state {
	CMA_ID_NEW,
	CMA_ID_BOUND,
	CMA_ID_LISTENING,
	CMA_ID_RESOLVING,
	CMA_ID_HAS_ADDRESS,
	CMA_ID_HAS_ROUTE,
	CMA_ID_REQUESTED,  /* made by a request that the program has yet to accept */
	CMA_ID_CONNECTING, /* and all that follows, which its connection keeps track of */
};

struct cma_id {
	struct cma_session *session;
	struct cma_channel *channel; /* NULL until the program has fetched its request */
	LIST_ENTRY(cma_id) link;
	struct cm_entry by_handle;
	struct cm_entry by_port;
	uint64_t cookie;
	TAILQ_HEAD(, cma_event) events;

	enum cma_id_state state;
	enum rdma_port_space port_space;
	enum ibv_qp_type qp_type;
	struct cma_endpoint src;
	struct cma_endpoint dst;
	struct cma_device *device; /* NULL for a wildcard */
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
struct cma_request {
	struct cma_session *session;
	struct cma_channel *channel;
	struct cma_id *id; /* whose route goes into the reply */
	struct abi_cm_request cmd;
	struct abi_cm_reply reply;
	struct abi_fds reply_fds;
};

static inline const struct port_gid *cma_gid(const struct cma_device *device, unsigned int index)
{
	return &port_state(device->device->port)->gids[index];
}

/* cm_service.c */

uint64_t cm_now(void);

/* Due after anything that may have moved a deadline. */
void cma_set_timers(struct cma *service);

/* cm_session.c */

uint32_t cma_handle_add(struct cma_session *session, enum cma_handle_space space,
		       struct cm_entry *entry, void *owner);
void *cma_handle_find(const struct cma_session *session, enum cma_handle_space space, uint32_t handle);

/* cm_channel.c */

int cma_cmd_create_channel(struct cma_request *req);
int cma_cmd_destroy_channel(struct cma_request *req);
int cma_cmd_get_event(struct cma_request *req);
int cma_cmd_migrate(struct cma_request *req);
void cma_channel_destroy(struct cma_channel *channel);

/* Returns the queued event for the caller to add to, or NULL when out of memory. */
struct cma_event *cma_event_post(struct cma_id *id, enum rdma_cm_event_type type, int status);
void cma_event_drop(struct cma_event *queued);

/* cm_id.c */

/* Returns NULL past the limit, or when out of memory. */
struct cma_id *cma_id_new(struct cma_session *session, enum rdma_port_space port_space,
			enum ibv_qp_type qp_type);

/* Hands an id to the program. Returns its handle. */
uint32_t cma_id_publish(struct cma_id *id, struct cma_channel *channel, uint64_t cookie);
void cma_id_destroy(struct cma_id *id);
void cma_id_describe(const struct cma_id *id, struct abi_cm_route *route);

int cma_cmd_create_id(struct cma_request *req);
int cma_cmd_destroy_id(struct cma_request *req);
int cma_cmd_set_option(struct cma_request *req);

/* cm_address.c */

/* -EAFNOSUPPORT unless it is IPv4 or IPv6. */
int cma_endpoint_read(struct cma_endpoint *endpoint, const union abi_cm_address *address);
union abi_cm_address cma_endpoint_write(const struct cma_endpoint *endpoint);
struct cma_endpoint cma_endpoint_any(sa_family_t family);
bool cma_is_loopback(const struct ip_addr *addr);

/* Ties the id to a device and to one of its GIDs. */
void cma_id_use_gid(struct cma_id *id, struct cma_device *device, unsigned int index);

/* The same, for the GID that is this address. Returns false if no device has it. */
bool cma_id_use_address(struct cma_id *id, const struct cma_endpoint *own);

/* Whether the kernel has this address, and whether it has a route there. Nothing is sent. */
bool cma_host_has(const struct cma_endpoint *endpoint);
bool cma_host_reaches(const struct cma_endpoint *endpoint);

/* cm_ports.c */

int cma_id_bind(struct cma_id *id, struct cma_endpoint own);
int cma_cmd_bind(struct cma_request *req);
int cma_cmd_listen(struct cma_request *req);

/* A hook of lib/cm. `arg` is a struct cm_device. */
struct cm_listener *cma_find_listener(void *arg, const struct cm_target *target,
				     const struct abi_cm_terms *terms);

/* cm_resolve.c */

int cma_cmd_resolve_address(struct cma_request *req);
int cma_cmd_resolve_route(struct cma_request *req);
int cma_cmd_join(struct cma_request *req);
int cma_cmd_leave(struct cma_request *req);

/* cm_connect.c */

int cma_cmd_qp_attr(struct cma_request *req);
int cma_cmd_connect(struct cma_request *req);
int cma_cmd_accept(struct cma_request *req);
int cma_cmd_reject(struct cma_request *req);
int cma_cmd_establish(struct cma_request *req);
int cma_cmd_notify(struct cma_request *req);
int cma_cmd_disconnect(struct cma_request *req);

/* Hooks of lib/cm */
void *cma_id_requested(void *arg, struct cm_listener *listener, struct cm_connection *connection,
		      const struct abi_cm_terms *terms);
void cma_id_event(void *owner, const struct cm_event *event);
