/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/address.h"

#include <errno.h>

#include "control/object.h"

/* Long enough for the kernel to repeat its ARP request or neighbour solicitation once. */
#define RESOLVE_TIMEOUT_MS 2000

static bool check_address(struct request *req, const struct ibv_ah_attr *attr)
{
	const uint8_t index = attr->grh.sgid_index;
	const struct link_gid *gid = &req->client->device->link.gids[index % LIMIT_GIDS];
	const struct ip_addr dst = ip_from_gid(&attr->grh.dgid);
	char from[IP_TEXT_MAX];
	char to[IP_TEXT_MAX];

	if (!attr->is_global)
		request_fail(req, EINVAL,
			     "RoCE needs a GID: set is_global, as with -g 1 for the pingpongs");
	else if (attr->port_num != 1)
		request_fail(req, EINVAL, "port_num must be 1");
	else if (index >= LIMIT_GIDS || !gid->valid)
		request_fail(req, index >= LIMIT_GIDS ? EINVAL : ENODATA,
			     "there is no GID %u: `uroce status` lists them", index);
	else if (ip_is_unspecified(&dst))
		request_fail(req, EINVAL, "the destination GID is zero");
	else if (ip_is_v4(&dst) != ip_is_v4(&gid->addr))
		request_fail(req, EINVAL,
			     "GID %u (%s) can't reach %s: use GIDs of one IP version at both ends",
			     index, ip_format(&gid->addr, from), ip_format(&dst, to));
	return !req->reply.error;
}

static void next_hop_found(void *arg, int error, const uint8_t mac[MAC_LEN])
{
	struct request *req = arg;
	const struct ip_addr dst = ip_from_gid(req->address.dgid);
	char text[IP_TEXT_MAX];

	req->lookup = NULL;
	if (error)
		request_fail(req, -error, "can't reach %s from GID %u: %s", ip_format(&dst, text),
			     req->address.sgid_index, strerror(-error));
	else
		memcpy(req->address.dmac, mac, MAC_LEN);
	control_defer(req->client->control, &req->client->job);
}

void address_resolve(struct request *req, const struct ibv_ah_attr *attr,
		     void (*resolved)(struct request *req, const struct abi_address *address))
{
	const struct ip_addr dst = ip_from_gid(&attr->grh.dgid);

	if (!check_address(req, attr))
		return;
	req->resolved = resolved;
	req->address = (struct abi_address){
		.sgid_index = attr->grh.sgid_index,
		.hop_limit = attr->grh.hop_limit,
		.traffic_class = attr->grh.traffic_class,
		.sl = attr->sl,
		.flow_label = attr->grh.flow_label,
	};
	memcpy(req->address.dgid, &dst, sizeof(dst));
	req->lookup = port_resolve(req->client->device->port, attr->grh.sgid_index, &dst,
				   RESOLVE_TIMEOUT_MS, next_hop_found, req);
	if (!req->lookup)
		request_fail(req, ENOMEM, "the daemon is out of memory");
}

/* Each WQE carries its own address, so the engine keeps an address handle only to count it. */
static void create_ah(struct request *req, const struct abi_address *address)
{
	static const struct object_class class = {.kind = OBJECT_AH, .size = sizeof(struct object)};
	struct object *pd = object_find(req, req->cmd.ah.pd, OBJECT_PD);
	struct object *ah = object_create(req, &class);

	if (ah) {
		object_set_uses(ah, (struct object_uses){{pd}});
		req->reply.address = *address;
	}
}

void ah_cmd_create(struct request *req)
{
	address_resolve(req, &req->cmd.ah.attr, create_ah);
}
