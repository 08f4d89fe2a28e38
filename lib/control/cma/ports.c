/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cma/ports.h"

#include <stdlib.h>

#include "cm/ip_service.h"

#define EPHEMERAL_FIRST 32768
#define EPHEMERAL_COUNT 28232

static struct cma_id *first_on_port(const struct cma *cma, uint32_t space, uint16_t port)
{
	return cm_index_find(&cma->ports, (struct cm_key){.space = space, .number = port});
}

/* A loopback address that is no GID stands for any device. */
static bool is_wildcard(const struct cma_endpoint *own)
{
	return ip_is_unspecified(&own->addr) || cma_is_loopback(&own->addr);
}

static bool is_family_only(const struct cma_id *id, const struct cma_endpoint *own)
{
	return id->family_only || own->family == AF_INET;
}

static int check_port(const struct cma_id *id, const struct cma_endpoint *own, bool reuse)
{
	for (const struct cma_id *other =
		     first_on_port(id->session->cma, id->port_space, own->port);
	     other; other = cm_index_next(&other->by_port)) {
		if (other == id || (reuse && other->reuse_address))
			continue;
		if (own->family != other->src.family && is_family_only(id, own) &&
		    is_family_only(other, &other->src))
			continue;
		if (is_wildcard(own) || is_wildcard(&other->src))
			return cma_refuse(id->session, EADDRNOTAVAIL, "another id has port %u",
					  own->port);
		if (ip_equal(&own->addr, &other->src.addr) && own->scope == other->src.scope)
			return cma_refuse(id->session, EADDRINUSE,
					  "another id has port %u of that address", own->port);
	}
	return 0;
}

static int choose_port(const struct cma_id *id, struct cma_endpoint *own)
{
	const uint32_t start = arc4random() % EPHEMERAL_COUNT;

	for (uint32_t i = 0; i < EPHEMERAL_COUNT; i++) {
		own->port = EPHEMERAL_FIRST + (start + i) % EPHEMERAL_COUNT;
		if (check_port(id, own, false) == 0)
			return 0;
	}
	return cma_refuse(id->session, EADDRNOTAVAIL, "no port is free");
}

static int claim_port(const struct cma_id *id, struct cma_endpoint *own)
{
	if (!own->port)
		return choose_port(id, own);
	if (own->port < IPPORT_RESERVED && !client_is_owner(id->session->client))
		return cma_refuse(id->session, EACCES,
				  "ports below %d are for root and the daemon's user",
				  IPPORT_RESERVED);
	return check_port(id, own, id->reuse_address);
}

int cma_id_bind(struct cma_id *id, struct cma_endpoint own)
{
	char text[IP_TEXT_MAX];

	if (id->state != CMA_ID_NEW)
		return cma_id_refuse(id, "be new");
	if (!cma_id_use_address(id, &own) && !is_wildcard(&own))
		return cma_refuse(id->session,
				  cma_endpoint_probe(own, true) ? ENODEV : EADDRNOTAVAIL,
				  "no device has the address %s: `uroce status` lists theirs",
				  ip_format(&own.addr, text));

	const int error = claim_port(id, &own);

	if (error) {
		id->device = NULL;
		return error;
	}
	id->src = own;
	id->state = CMA_ID_BOUND;
	cm_index_add(&id->session->cma->ports, &id->by_port,
		     (struct cm_key){.space = id->port_space, .number = own.port}, id);
	return 0;
}

int cma_cmd_bind(struct cma_request *req)
{
	struct cma_endpoint own;
	const int error = cma_endpoint_read(&own, &req->cmd.address);

	return error ? error : cma_id_bind(req->id, own);
}

int cma_cmd_listen(struct cma_request *req)
{
	const int32_t backlog = req->cmd.backlog;
	struct cma_id *id = req->id;
	int error = id->state == CMA_ID_NEW ? cma_id_bind(id, cma_endpoint_any(AF_INET)) : 0;

	if (!error && id->state != CMA_ID_BOUND)
		error = cma_id_refuse(id, "be new or bound");
	/* A listener may not share its address, even with RDMA_OPTION_ID_REUSEADDR. */
	if (!error && id->reuse_address)
		error = check_port(id, &id->src, false);
	if (error)
		return error;
	id->reuse_address = false;
	id->state = CMA_ID_LISTENING;
	id->listener.owner = id;
	id->listener.backlog =
		backlog > 0 && backlog < LIMIT_CM_BACKLOG ? backlog : LIMIT_CM_BACKLOG;
	return 0;
}

static bool listens_for(const struct cma_id *id, const struct cma_device *device,
			const struct cm_target *target, const struct ip_addr *dst)
{
	const bool same_family = ip_is_v4(dst) == (id->src.family == AF_INET);

	if (id->state != CMA_ID_LISTENING || id->qp_type != target->qp_type)
		return false;
	if (ip_is_unspecified(&id->src.addr))
		return same_family || !is_family_only(id, &id->src);
	return ip_equal(&id->src.addr, dst) && (!id->device || id->device == device);
}

/* A REQ must name the address that it was sent to, or loopback if this device sent it. */
static bool is_addressed_to_us(const struct cm_path *path, const struct ip_addr *dst)
{
	const struct ip_addr peer = ip_from_gid(path->remote.dgid);

	return ip_equal(dst, &path->local) ||
	       (cma_is_loopback(dst) && ip_equal(&peer, &path->local));
}

struct cm_listener *cma_find_listener(void *arg, const struct cm_target *target,
				      const struct abi_cm_terms *terms)
{
	const struct cma_device *device = arg;
	const uint64_t space = target->service_id >> 16;
	struct abi_cm_terms rest = *terms;
	struct cm_ip_header header;

	if (space > UINT16_MAX || !cm_ip_header_pull(&rest, &header) ||
	    !is_addressed_to_us(&target->path, &header.dst))
		return NULL;
	for (struct cma_id *id = first_on_port(device->cma, space, (uint16_t)target->service_id);
	     id; id = cm_index_next(&id->by_port)) {
		if (listens_for(id, device, target, &header.dst))
			return &id->listener;
	}
	return NULL;
}
