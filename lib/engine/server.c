/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/server.h"

#include <errno.h>

#include "control/address.h"
#include "control/capture.h"
#include "control/cma/cma.h"
#include "control/device.h"
#include "control/impair.h"
#include "control/memory.h"
#include "control/multicast.h"
#include "control/queue_pair.h"
#include "control/queues.h"
#include "observe/status.h"

static void list_devices(struct call *call)
{
	const struct engine *engine = call->client->engine;

	call->reply.devices.count = engine->device_count;
	for (unsigned int i = 0; i < engine->device_count; i++)
		device_describe(engine->devices[i], &call->reply.devices.list[i]);
}

static void query_port(struct call *call)
{
	struct device *device = call->client->device;
	struct abi_port *port = &call->reply.port;
	uint64_t counters[COUNTER_COUNT];

	device_read_counters(device, counters);
	port->state = device->link_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
	port->active_mtu = device_mtu(device);
	port->speed_mbps = port_state(device->port)->speed_mbps;
	port->bad_pkeys = (uint32_t)counters[COUNTER_rx_bad_pkey];
	port->bad_qkeys = (uint32_t)counters[COUNTER_rx_bad_qkey];
	memcpy(port->mac, device->link.mac, MAC_LEN);
}

static void query_gid(struct call *call)
{
	const uint32_t index = call->request.gid_index;
	const struct port_gid *gid =
		&port_state(call->client->device->port)->gids[index % PORT_GIDS];
	struct abi_gid *reply = &call->reply.gid;

	if (index >= PORT_GIDS || !gid->valid) {
		call_refuse(call, index >= PORT_GIDS ? EINVAL : ENODATA, "there is no GID %u",
			    index);
		return;
	}
	memcpy(&reply->gid, &gid->addr, sizeof(reply->gid));
	reply->ifindex = gid->ifindex;
	reply->vlan_id = gid->vlan_id;
	memcpy(reply->ifname, gid->ifname, sizeof(reply->ifname));
}

static const struct {
	void (*serve)(struct call *call);
	bool needs_no_device;
} handlers[] = {
	[ABI_LIST_DEVICES] = {list_devices, .needs_no_device = true},
	[ABI_STATUS] = {status_serve, .needs_no_device = true},
	[ABI_OPEN] = {client_serve_open, .needs_no_device = true},
	[ABI_CAPTURE] = {capture_serve_start, .needs_no_device = true},
	[ABI_IMPAIR] = {impair_serve, .needs_no_device = true},
	[ABI_OPEN_CM] = {cm_session_serve_open, .needs_no_device = true},
	[ABI_QUERY_PORT] = {.serve = query_port},
	[ABI_QUERY_GID] = {.serve = query_gid},
	[ABI_ADD_SEGMENT] = {.serve = segment_serve_add},
	[ABI_ALLOC_PD] = {.serve = pd_serve_alloc},
	[ABI_REG_MR] = {.serve = mr_serve_register},
	[ABI_REREG_MR] = {.serve = mr_serve_reregister},
	[ABI_MAP_ROUNDS] = {.serve = rounds_serve_map},
	[ABI_OPEN_PAGER] = {.serve = pager_serve_open},
	[ABI_ALLOC_MW] = {.serve = mw_serve_alloc},
	[ABI_CREATE_CHANNEL] = {.serve = channel_serve_create},
	[ABI_CREATE_CQ] = {.serve = cq_serve_create},
	[ABI_RESIZE_CQ] = {.serve = cq_serve_resize},
	[ABI_CREATE_SRQ] = {.serve = srq_serve_create},
	[ABI_ARM_SRQ] = {.serve = srq_serve_arm},
	[ABI_QUERY_SRQ] = {.serve = srq_serve_query},
	[ABI_CREATE_QP] = {.serve = qp_serve_create},
	[ABI_MODIFY_QP] = {.serve = qp_serve_modify},
	[ABI_QUERY_QP] = {.serve = qp_serve_query},
	[ABI_CREATE_AH] = {.serve = ah_serve_create},
	[ABI_ATTACH_MCAST] = {.serve = multicast_serve_attach},
	[ABI_DETACH_MCAST] = {.serve = multicast_serve_detach},
	[ABI_DESTROY] = {.serve = object_serve_destroy},
};

void requests_serve(struct call *call)
{
	const uint32_t op = call->request.op;

	if (op >= RTE_DIM(handlers) || !handlers[op].serve)
		call_refuse(call, EOPNOTSUPP, "there is no request %u", op);
	else if (!handlers[op].needs_no_device && !call->client->device)
		call_refuse(call, ENODEV, "no device is open");
	else
		handlers[op].serve(call);
}
