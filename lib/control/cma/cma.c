/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cma/cma.h"

#include <event2/event.h>
#include <netinet/ip.h>
#include <stdlib.h>

#include "control/cma/connect.h"
#include "control/cma/ports.h"
#include "datapath/gsi.h"

#define US_A_SECOND 1000000ULL

_Static_assert(GSI_MAD_LEN == CM_MAD_LEN, "QP 1 carries whole MADs");

static uint32_t random_number(void *arg __rte_unused)
{
	return arc4random();
}

static void set_timer(struct cma_device *device)
{
	const uint64_t deadline = cm_deadline(device->cm);

	/* A timer that fires too early costs less than moving it for every message. */
	if (deadline >= device->deadline)
		return;

	const uint64_t now = monotonic_ns();
	const uint64_t us = deadline > now ? (deadline - now) / 1000 + 1 : 0;
	const struct timeval wait = {(time_t)(us / US_A_SECOND), (suseconds_t)(us % US_A_SECOND)};

	if (evtimer_add(device->timer, &wait) == 0)
		device->deadline = deadline;
}

void cma_set_timers(struct cma *cma)
{
	for (unsigned int i = 0; i < cma->control->device_count; i++)
		set_timer(&cma->devices[i]);
}

static void on_timer(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	struct cma_device *device = arg;

	device->deadline = CM_NEVER;
	cm_expire(device->cm, monotonic_ns());
	set_timer(device);
}

static void send_mad(void *arg, const struct abi_address *to, const uint8_t mad[CM_MAD_LEN])
{
	struct cma_device *device = arg;

	if (device_send_mad(device->device, to, mad))
		device->tx_dropped++;
}

/* Replies go back to the MAC that the message came from, which may be a router's. */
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
	cm_receive(device->cm, monotonic_ns(), &origin, datagram->mad, sizeof(datagram->mad));
	set_timer(device);
}

static bool start_device(struct cma *cma, struct device *from)
{
	struct cma_device *device = &cma->devices[from->index];
	const struct cm_hooks hooks = {
		.arg = device,
		.random = random_number,
		.send = send_mad,
		.find_listener = cma_find_listener,
		.requested = cma_id_requested,
		.event = cma_id_event,
	};
	struct abi_device description;

	device_describe(from, &description);
	*device = (struct cma_device){
		.cma = cma,
		.device = from,
		.cm = cm_create(&hooks, description.guid),
		.timer = evtimer_new(cma->control->events, on_timer, device),
		.deadline = CM_NEVER,
	};
	gsi_set_handler(from->dp.gsi, on_datagram, device);
	return device->cm && device->timer;
}

int cma_start(struct control *control, struct error *error)
{
	struct cma *cma = calloc(1, sizeof(*cma));
	bool started = cma != NULL;

	control->cma = cma;
	if (cma)
		cma->control = control;
	for (unsigned int i = 0; started && i < control->device_count; i++)
		started = start_device(cma, control->devices[i]);
	return started ? 0 : error_set(error, ENOMEM, "out of memory");
}

void cma_stop(struct control *control)
{
	struct cma *cma = control->cma;

	if (!cma)
		return;
	for (unsigned int i = 0; i < control->device_count; i++) {
		gsi_set_handler(control->devices[i]->dp.gsi, NULL, NULL);
		if (cma->devices[i].timer)
			event_free(cma->devices[i].timer);
		if (cma->devices[i].cm)
			cm_destroy(cma->devices[i].cm);
	}
	free(cma);
	control->cma = NULL;

	/* Wait for one whole round, which sends the DREQs and REJs of the closed clients. */
	control_quiesce(control);
	control_quiesce(control);
}
