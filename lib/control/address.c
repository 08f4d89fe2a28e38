/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/address.h"

#include <errno.h>

#include "control/device.h"

/* Long enough for the kernel to ask a second time. */
#define RESOLVE_TIMEOUT_MS 2000

/* Each request carries its address, so the engine keeps an address handle only to count it. */
struct hosted_ah {
	struct object object;
	struct object *pd;
};

static bool check_address(struct call *call, const struct ibv_ah_attr *attr)
{
	const uint8_t index = attr->grh.sgid_index;
	const struct link_gid *gid = &call->client->device->link.gids[index % LIMIT_GIDS];
	const struct ip_addr dst = ip_from_gid(&attr->grh.dgid);
	char from[IP_TEXT_MAX];
	char to[IP_TEXT_MAX];

	if (!attr->is_global)
		call_refuse(call, EINVAL,
			    "RoCE needs a GID: set is_global, as with -g 1 for the pingpongs");
	else if (attr->port_num != 1)
		call_refuse(call, EINVAL, "port_num must be 1");
	else if (index >= LIMIT_GIDS || !gid->valid)
		call_refuse(call, index >= LIMIT_GIDS ? EINVAL : ENODATA,
			    "there is no GID %u: `uroce status` lists them", index);
	else if (ip_is_unspecified(&dst))
		call_refuse(call, EINVAL, "the destination GID is zero");
	else if (ip_is_v4(&dst) != ip_is_v4(&gid->addr))
		call_refuse(call, EINVAL,
			    "GID %u (%s) can't reach %s: use GIDs of one IP version at both ends",
			    index, ip_format(&gid->addr, from), ip_format(&dst, to));
	return !call->reply.error;
}

static void next_hop_found(void *arg, int error, const uint8_t mac[MAC_LEN])
{
	struct call *call = arg;
	const struct ip_addr dst = ip_from_gid(call->address.dgid);
	char text[IP_TEXT_MAX];

	call->lookup = NULL;
	if (error) {
		call_refuse(call, -error, "can't reach %s from GID %u: %s", ip_format(&dst, text),
			    call->address.sgid_index, strerror(-error));
	} else {
		memcpy(call->address.dmac, mac, MAC_LEN);
		call->resolved(call, &call->address);
	}
	call_finish(call);
}

void address_resolve(struct call *call, const struct ibv_ah_attr *attr,
		     void (*resolved)(struct call *call, const struct abi_address *address))
{
	const struct ip_addr dst = ip_from_gid(&attr->grh.dgid);

	if (!check_address(call, attr))
		return;
	call->resolved = resolved;
	call->address = (struct abi_address){
		.sgid_index = attr->grh.sgid_index,
		.hop_limit = attr->grh.hop_limit,
		.traffic_class = attr->grh.traffic_class,
		.sl = attr->sl,
		.flow_label = attr->grh.flow_label,
	};
	memcpy(call->address.dgid, &dst, sizeof(dst));
	call->lookup = port_resolve(call->client->device->port, attr->grh.sgid_index, &dst,
				    RESOLVE_TIMEOUT_MS, next_hop_found, call);
	if (!call->lookup)
		call_refuse(call, ENOMEM, "the daemon is out of memory");
}

static void finish_ah(void *object)
{
	object_release(((struct hosted_ah *)object)->pd);
}

static void create_ah(struct call *call, const struct abi_address *address)
{
	static const struct object_class class = {OBJECT_AH, sizeof(struct hosted_ah),
						  .finish = finish_ah};
	struct object *pd = object_find(call, call->request.ah.pd, OBJECT_PD);
	struct hosted_ah *ah = pd ? object_create(call, &class) : NULL;

	if (ah) {
		ah->pd = object_hold(pd);
		call->reply.address = *address;
	}
}

void ah_serve_create(struct call *call)
{
	address_resolve(call, &call->request.ah.attr, create_ah);
}
