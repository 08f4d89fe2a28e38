/* SPDX-License-Identifier: BSD-3-Clause */
/* An rdma_cm id: its life, its options and its events. */
#pragma once

#include "control/cma/channel.h"
#include "control/cma/endpoint.h"

enum cma_id_state {
	CMA_ID_NEW,
	CMA_ID_BOUND,
	CMA_ID_LISTENING,
	CMA_ID_RESOLVING,
	CMA_ID_HAS_ADDRESS,
	CMA_ID_HAS_ROUTE,
	CMA_ID_REQUESTED,  /* made by a request that the program has yet to accept */
	CMA_ID_CONNECTING, /* From here on, the state is its connection's. */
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

/* Returns NULL past the limit, or when out of memory. */
struct cma_id *cma_id_new(struct cma_session *session, enum rdma_port_space port_space,
			  enum ibv_qp_type qp_type);
void cma_id_destroy(struct cma_id *id);
void cma_id_describe(const struct cma_id *id, struct abi_cm_route *route);

/* Such as "it is listening". */
const char *cma_id_state_text(const struct cma_id *id);

/* Refuses a request that `needs` another state. Returns -EINVAL. */
int cma_id_refuse(const struct cma_id *id, const char *needs);

/* Binds the id to a device and to one of its GIDs. */
void cma_id_use_gid(struct cma_id *id, struct cma_device *device, unsigned int index);

/* The same, for the GID that is this address. Returns false if no device has it. */
bool cma_id_use_address(struct cma_id *id, const struct cma_endpoint *own);

/* Returns the queued event for the caller to add to, or NULL when out of memory. */
struct cma_event *cma_event_post(struct cma_id *id, enum rdma_cm_event_type type, int status);
void cma_event_drop(struct cma_event *queued);

int cma_cmd_create_id(struct cma_request *req);
int cma_cmd_destroy_id(struct cma_request *req);
int cma_cmd_set_option(struct cma_request *req);
int cma_cmd_get_event(struct cma_request *req);
int cma_cmd_write_event(struct cma_request *req);
int cma_cmd_migrate(struct cma_request *req);
