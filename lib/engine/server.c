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

static void list_devices(struct request *req)
{
	const struct engine *engine = req->client->engine;

	req->reply.devices.count = engine->device_count;
	for (unsigned int i = 0; i < engine->device_count; i++)
		device_describe(engine->devices[i], &req->reply.devices.list[i]);
}

static void query_port(struct request *req)
{
	struct device *device = req->client->device;
	struct abi_port *port = &req->reply.port;
	uint64_t counters[COUNTER_COUNT];

	device_read_counters(device, counters);
	port->state = device->link_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
	port->active_mtu = device_mtu(device);
	port->speed_mbps = port_state(device->port)->speed_mbps;
	port->bad_pkeys = (uint32_t)counters[COUNTER_rx_bad_pkey];
	port->bad_qkeys = (uint32_t)counters[COUNTER_rx_bad_qkey];
	memcpy(port->mac, device->link.mac, MAC_LEN);
}

static void query_gid(struct request *req)
{
	const uint32_t index = req->cmd.gid_index;
	const struct port_gid *gid =
		&port_state(req->client->device->port)->gids[index % PORT_GIDS];
	struct abi_gid *reply = &req->reply.gid;

	if (index >= PORT_GIDS || !gid->valid) {
		request_fail(req, index >= PORT_GIDS ? EINVAL : ENODATA, "there is no GID %u",
			    index);
		return;
	}
	memcpy(&reply->gid, &gid->addr, sizeof(reply->gid));
	reply->ifindex = gid->ifindex;
	reply->vlan_id = gid->vlan_id;
	memcpy(reply->ifname, gid->ifname, sizeof(reply->ifname));
}

static const struct {
	void (*serve)(struct request *req);
	bool needs_no_device;
} handlers[] = {
	[ABI_LIST_DEVICES] = {list_devices, .needs_no_device = true},
	[ABI_STATUS] = {status_cmd_get, .needs_no_device = true},
	[ABI_OPEN] = {client_cmd_open, .needs_no_device = true},
	[ABI_CAPTURE] = {capture_cmd_start, .needs_no_device = true},
	[ABI_IMPAIR] = {impair_cmd_set, .needs_no_device = true},
	[ABI_OPEN_CM] = {cma_cmd_open, .needs_no_device = true},
	[ABI_QUERY_PORT] = {.serve = query_port},
	[ABI_QUERY_GID] = {.serve = query_gid},
	[ABI_ADD_SEGMENT] = {.serve = segment_cmd_add},
	[ABI_ALLOC_PD] = {.serve = pd_cmd_alloc},
	[ABI_REG_MR] = {.serve = mr_cmd_register},
	[ABI_REREG_MR] = {.serve = mr_cmd_reregister},
	[ABI_MAP_ROUNDS] = {.serve = rounds_cmd_map},
	[ABI_OPEN_PAGER] = {.serve = pager_cmd_open},
	[ABI_ALLOC_MW] = {.serve = mw_cmd_alloc},
	[ABI_CREATE_CHANNEL] = {.serve = channel_cmd_create},
	[ABI_CREATE_CQ] = {.serve = cq_cmd_create},
	[ABI_RESIZE_CQ] = {.serve = cq_cmd_resize},
	[ABI_CREATE_SRQ] = {.serve = srq_cmd_create},
	[ABI_ARM_SRQ] = {.serve = srq_cmd_arm},
	[ABI_QUERY_SRQ] = {.serve = srq_cmd_query},
	[ABI_CREATE_QP] = {.serve = qp_cmd_create},
	[ABI_MODIFY_QP] = {.serve = qp_cmd_modify},
	[ABI_QUERY_QP] = {.serve = qp_cmd_query},
	[ABI_CREATE_AH] = {.serve = ah_cmd_create},
	[ABI_ATTACH_MCAST] = {.serve = multicast_cmd_attach},
	[ABI_DETACH_MCAST] = {.serve = multicast_cmd_detach},
	[ABI_DESTROY] = {.serve = object_cmd_destroy},
};

void requests_serve(struct request *req)
{
	const uint32_t op = req->cmd.op;

	if (op >= RTE_DIM(handlers) || !handlers[op].serve)
		request_fail(req, EOPNOTSUPP, "there is no request %u", op);
	else if (!handlers[op].needs_no_device && !req->client->device)
		request_fail(req, ENODEV, "no device is open");
	else
		handlers[op].serve(req);
}
