/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cma/resolve.h"

#include "cm/ip_service.h"
#include "control/cma/ports.h"
#include "net/gids.h"
#include "wire/layout.h"

#define CMA_ACK_TIMEOUT 17 /* 537 ms, as in Linux */
#define TOS_PRECEDENCE_SHIFT 5

/* For a loopback destination that is no GID, any GID of the same IP version will do. */
static bool can_be_source(const struct port_gid *gid, const struct cma_endpoint *dst)
{
	if (!gid->valid)
		return false;
	if (cma_is_loopback(&dst->addr))
		return ip_is_v4(&gid->addr) == ip_is_v4(&dst->addr);
	return is_link_local(&gid->addr) && gid->ifindex == dst->scope;
}

static int source_on(struct cma_device *device, const struct cma_endpoint *dst)
{
	if (!cma_is_loopback(&dst->addr) && !dst->scope)
		return port_source_for(device->device->port, &dst->addr);
	for (int i = 0; i < PORT_GIDS; i++) {
		if (can_be_source(cma_gid(device, i), dst))
			return i;
	}
	return -ENETUNREACH;
}

static bool choose_device(struct cma_id *id, const struct cma_endpoint *dst)
{
	struct cma *cma = id->session->cma;

	if (cma_id_use_address(id, dst))
		return true;
	for (unsigned int i = 0; i < cma->control->device_count; i++) {
		const int index = source_on(&cma->devices[i], dst);

		if (index >= 0) {
			cma_id_use_gid(id, &cma->devices[i], index);
			return true;
		}
	}
	return false;
}

static void on_next_hop(void *arg, int error, const uint8_t mac[MAC_LEN])
{
	struct cma_id *id = arg;

	id->lookup = NULL;
	id->state = error ? CMA_ID_BOUND : CMA_ID_HAS_ADDRESS;
	if (!error)
		memcpy(id->path.remote.dmac, mac, MAC_LEN);
	cma_event_post(id, error ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ADDR_RESOLVED, error);
}

/* A loopback address means this device, unless its port reaches other daemons by such addresses. */
static bool means_this_device(const struct cma_id *id)
{
	return cma_is_loopback(&id->dst.addr) &&
	       (!cma_is_loopback(&id->path.local) ||
		port_source_for(id->device->device->port, &id->dst.addr) < 0);
}

static int find_next_hop(struct cma_id *id, bool to_self, int32_t timeout_ms)
{
	const struct ip_addr *dgid = to_self ? &id->path.local : &id->dst.addr;

	if (ip_is_v4(dgid) != ip_is_v4(&id->path.local))
		return cma_refuse(id->session, EINVAL,
				  "the source and the destination differ in IP version");
	id->lookup = port_resolve(id->device->device->port, id->path.remote.sgid_index, dgid,
				  timeout_ms > 0 ? timeout_ms : 0, on_next_hop, id);
	if (!id->lookup)
		return -ENOMEM;
	memcpy(id->path.remote.dgid, dgid, sizeof(*dgid));
	if (ip_is_unspecified(&id->src.addr) || cma_is_loopback(&id->src.addr)) {
		id->src.addr = to_self ? id->dst.addr : id->path.local;
		id->src.scope = id->dst.scope;
	}
	id->state = CMA_ID_RESOLVING;
	return 0;
}

static int bind_source(struct cma_id *id, const union abi_cm_address *address, sa_family_t family)
{
	struct cma_endpoint own = cma_endpoint_any(family);
	const int error = address->any.sa_family ? cma_endpoint_read(&own, address) : 0;

	return error ? error : cma_id_bind(id, own);
}

int cma_cmd_resolve_address(struct cma_request *req)
{
	struct cma_id *id = req->id;
	struct cma_endpoint dst;
	int error = cma_endpoint_read(&dst, &req->cmd.resolve.dst);
	char text[IP_TEXT_MAX];
	bool is_unspecified;

	if (!error && id->state == CMA_ID_NEW)
		error = bind_source(id, &req->cmd.resolve.src, dst.family);
	if (error)
		return error;
	if (id->state != CMA_ID_BOUND)
		return cma_id_refuse(id, "be new or bound");
	if (id->src.family != dst.family)
		return cma_refuse(id->session, EINVAL,
				  "the source and the destination differ in family");
	/* As with sockets, no address means this host. */
	is_unspecified = ip_is_unspecified(&dst.addr);
	if (is_unspecified)
		ip_parse(ip_is_v4(&dst.addr) ? "127.0.0.1" : "::1", &dst.addr);
	id->dst = dst;
	if (id->device || choose_device(id, &dst))
		return find_next_hop(id, is_unspecified || means_this_device(id),
				     req->cmd.resolve.timeout_ms);

	/* As in Linux: no route is an error, and a route by no RDMA device is an event. */
	if (!cma_endpoint_probe(dst, false))
		return cma_refuse(id->session, ENETUNREACH, "there is no route to %s",
				  ip_format(&dst.addr, text));
	return cma_event_post(id, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV) ? 0 : -ENOMEM;
}

static void set_qos(const struct cma_id *id, struct abi_address *address)
{
	address->hop_limit = CMA_HOP_LIMIT;
	address->traffic_class = id->tos;
	if (cma_gid(id->device, address->sgid_index)->vlan_id)
		address->sl = id->tos >> TOS_PRECEDENCE_SHIFT;
}

int cma_cmd_resolve_route(struct cma_request *req)
{
	struct cma_id *id = req->id;

	if (id->state != CMA_ID_HAS_ADDRESS)
		return cma_id_refuse(id, "have just resolved its address");
	if (!cma_event_post(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0))
		return -ENOMEM;
	set_qos(id, &id->path.remote);
	id->path.remote.flow_label =
		id->src.flow_label ? id->src.flow_label : cm_flow_label(id->src.port, id->dst.port);
	id->path.mtu = device_mtu(id->device->device);
	id->path.ack_timeout = id->has_ack_timeout ? id->ack_timeout : CMA_ACK_TIMEOUT;
	id->state = CMA_ID_HAS_ROUTE;
	return 0;
}

int cma_cmd_join(struct cma_request *req)
{
	struct cma_id *id = req->id;
	struct abi_address address = {.sgid_index = id->path.remote.sgid_index};
	struct cma_endpoint group;

	if (!id->device || id->qp_type != IBV_QPT_UD)
		return cma_refuse(id->session, EINVAL,
				  "the id must be for UD, and have a device's address");
	if (id->state != CMA_ID_BOUND && id->state != CMA_ID_HAS_ADDRESS)
		return cma_id_refuse(id, "be bound, or have resolved its address");
	if (cma_endpoint_read(&group, &req->cmd.address) || !ip_is_multicast(&group.addr) ||
	    ip_is_v4(&group.addr) != ip_is_v4(&id->path.local))
		return cma_refuse(id->session, EINVAL,
				  "the group must be a multicast address of the id's IP version");

	struct cma_event *queued = cma_event_post(id, RDMA_CM_EVENT_MULTICAST_JOIN, 0);

	if (!queued)
		return -ENOMEM;
	memcpy(address.dgid, &group.addr, sizeof(group.addr));
	set_qos(id, &address);
	queued->event.group = req->cmd.address;
	queued->event.ah = cm_ah_attr(&address);
	queued->event.terms.qpn = MULTICAST_QPN;
	queued->event.terms.qkey = RDMA_UDP_QKEY;
	return 0;
}

/* The daemon keeps no membership, so leaving only drops a join event that is still queued. */
int cma_cmd_leave(struct cma_request *req)
{
	struct cma_event *queued;

	TAILQ_FOREACH(queued, &req->id->events, on_id) {
		if (queued->event.type == RDMA_CM_EVENT_MULTICAST_JOIN &&
		    memcmp(&queued->event.group.v6, &req->cmd.address.v6,
			   sizeof(struct sockaddr_in6)) == 0) {
			cma_event_drop(queued);
			break;
		}
	}
	return 0;
}
