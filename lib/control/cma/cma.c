/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives each device's connection manager its MADs, its clock and its random numbers. */
#include <event2/event.h>
#include <netinet/ip.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "control/cma/state.h"
#include "datapath/gsi.h"
#include "mem/id_table.h"

#define NS_A_SECOND 1000000000ULL
#define US_A_SECOND 1000000ULL

_Static_assert(GSI_MAD_LEN == CM_MAD_LEN, "QP 1 carries whole MADs");

uint64_t cm_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_A_SECOND + (uint64_t)now.tv_nsec;
}

static uint32_t draw(void *arg __rte_unused)
{
	return unpredictable_number();
}

static void set_timer(struct cma_device *device)
{
	const uint64_t deadline = cm_deadline(device->cm);

	/* A timer that fires too early costs less than moving it for every message. */
	if (deadline >= device->deadline)
		return;

	const uint64_t now = cm_now();
	const uint64_t us = deadline > now ? (deadline - now) / 1000 + 1 : 0;
	const struct timeval wait = {(time_t)(us / US_A_SECOND), (suseconds_t)(us % US_A_SECOND)};

	if (evtimer_add(device->timer, &wait) == 0)
		device->deadline = deadline;
}

void cma_set_timers(struct cma *service)
{
	for (unsigned int i = 0; i < service->engine->device_count; i++)
		set_timer(&service->devices[i]);
}

static void on_timer(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	struct cma_device *device = arg;

	device->deadline = CM_NEVER;
	cm_expire(device->cm, cm_now());
	set_timer(device);
}

static void send_mad(void *arg, const struct abi_address *to, const uint8_t mad[CM_MAD_LEN])
{
	struct cma_device *device = arg;

	if (device_send_mad(device->device, to, mad))
		device->tx_dropped++;
}

/* Answers go back to the MAC that the message came from, which may be a router's. */
static void on_datagram(void *arg, const struct gsi_datagram *datagram)
{
	struct cma_device *device = arg;
	struct cm_path origin = {
		.local = cma_gid(device, datagram->gid_index)->addr,
		.remote.sgid_index = datagram->gid_index,
		.remote.hop_limit = CMA_HOP_LIMIT,
		.remote.traffic_class = datagram->traffic_class & ~IPTOS_ECN_MASK,
		.remote.sl = datagram->sl,
		.mtu = device_mtu(device->device),
	};

	memcpy(origin.remote.dgid, &datagram->src, sizeof(datagram->src));
	memcpy(origin.remote.dmac, datagram->src_mac, MAC_LEN);
	cm_receive(device->cm, cm_now(), &origin, datagram->mad, sizeof(datagram->mad));
	set_timer(device);
}

static bool start_device(struct cma *service, struct device *from)
{
	struct cma_device *device = &service->devices[from->index];
	const struct cm_hooks hooks = {
		.arg = device,
		.random = draw,
		.send = send_mad,
		.find_listener = cma_find_listener,
		.requested = cma_id_requested,
		.event = cma_id_event,
	};
	struct abi_device description;

	device_describe(from, &description);
	*device = (struct cma_device){
		.service = service,
		.device = from,
		.cm = cm_create(&hooks, description.guid),
		.timer = evtimer_new(service->engine->events, on_timer, device),
		.deadline = CM_NEVER,
	};
	gsi_set_handler(from->dp.gsi, on_datagram, device);
	return device->cm && device->timer;
}

int cma_start(struct engine *engine, struct error *error)
{
	struct cma *service = calloc(1, sizeof(*service));
	bool started = service && cm_index_init(&service->ports, unpredictable_number()) == 0;

	engine->cm = service;
	if (service)
		service->engine = engine;
	for (unsigned int i = 0; started && i < engine->device_count; i++)
		started = start_device(service, engine->devices[i]);
	return started ? 0 : error_set(error, ENOMEM, "out of memory");
}

void cma_stop(struct engine *engine)
{
	struct cma *service = engine->cm;

	if (!service)
		return;
	for (unsigned int i = 0; i < engine->device_count; i++) {
		gsi_set_handler(engine->devices[i]->dp.gsi, NULL, NULL);
		if (service->devices[i].timer)
			event_free(service->devices[i].timer);
		if (service->devices[i].cm)
			cm_destroy(service->devices[i].cm);
	}
	cm_index_free(&service->ports);
	free(service);
	engine->cm = NULL;

	/* A whole round sends the goodbyes of the clients that were just closed. */
	engine_quiesce(engine);
	engine_quiesce(engine);
}
