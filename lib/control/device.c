/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/device.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "datapath/dma.h"
#include "datapath/gsi.h"
#include "datapath/migration.h"
#include "port/drivers.h"
#include "transport/core/frame.h"
#include "transport/modify_qp.h"

#define QP_SLOT_BITS 19
_Static_assert(LIMIT_QP <= 1 << (QP_SLOT_BITS - 1), "free slots stay easy to find");
_Static_assert(PORT_GIDS == LIMIT_GIDS, "GIDs keep the port's indices");

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* The name becomes part of paths, and of lists such as UCX_NET_DEVICES. */
int device_check_name(const char *name, struct error *error)
{
	char clean[ABI_NAME_MAX];
	bool valid = *name;

	snprintf(clean, sizeof(clean), "%s", name);
	text_clean_name(clean);
	for (const char *c = name; *c; c++)
		valid &= (*c & 0x80) || strchr(NAME_CHARACTERS, *c);
	if (!valid || strcmp(clean, name) != 0)
		return error_set(
			error, EINVAL,
			"--device takes 1 to %d bytes of letters, digits, '_' or '-', such as uroce0",
			ABI_NAME_MAX - 1);
	return 0;
}

size_t device_memory(unsigned int workers)
{
	return workers * port_queue_memory() + gsi_memory() + migration_memory();
}

enum ibv_mtu device_mtu(const struct device *device)
{
	const uint32_t bytes = port_roce_mtu(port_state(device->port)->mtu);
	enum ibv_mtu mtu = IBV_MTU_4096;

	while (mtu_bytes(mtu) > bytes)
		mtu--;
	return mtu;
}

static void read_link(const struct device *device, struct link *link)
{
	const struct port_abilities *abilities = port_abilities(device->port);
	const struct port_state *state = port_state(device->port);

	memset(link, 0, sizeof(*link));
	memcpy(link->mac, state->mac, MAC_LEN);
	link->roce_mtu = mtu_bytes(device_mtu(device));
	link->lacks_xrceth_room = link->roce_mtu + ROCE_OVERHEAD + XRCETH_LEN > state->mtu;
	link->bits_per_second = state->speed_mbps * 1000000ULL;
	link->icrc_good_flag = abilities->icrc_good_flag;
	link->tx_burst = abilities->tx_burst;
	link->chains = abilities->chains;
	link->reaches_mapped = abilities->reaches_mapped;
	link->fills_checksum = abilities->fills_checksum;
	for (unsigned int i = 0; i < PORT_GIDS; i++) {
		if (state->gids[i].valid) {
			link->gids[i] = (struct link_gid){true, state->gids[i].vlan_id,
							  state->gids[i].addr};
			link->gid_count = i + 1;
		}
	}
}

static void copy_link(void *arg)
{
	struct port_queue *pq = arg;

	pq->transport.link = container_of(pq->device, struct device, dp)->link;
}

static void publish_link(struct job *job)
{
	const struct device *device = container_of(job, struct device, link_job);

	for (unsigned int i = 0; i < device->dp.queue_count; i++)
		worker_call(device->dp.queues[i]->worker, copy_link, device->dp.queues[i]);
}

static void update_link(struct device *device)
{
	read_link(device, &device->link);
	device->link_awaited &= !port_state(device->port)->link_up;
	device->link_up = port_state(device->port)->link_up || device->link_awaited;
	control_defer(device->control, &device->link_job);
}

static void post_async_event(const struct device *device, enum ibv_event_type type)
{
	struct channel *channel;

	LIST_FOREACH(channel, &device->async_channels, link)
		event_post(&(struct event_target){&channel->sink, 0}, type);
}

static bool same_gids(const struct link *a, const struct link *b)
{
	for (unsigned int i = 0; i < LIMIT_GIDS; i++) {
		if (a->gids[i].valid != b->gids[i].valid ||
		    a->gids[i].vlan_id != b->gids[i].vlan_id ||
		    !ip_equal(&a->gids[i].addr, &b->gids[i].addr))
			return false;
	}
	return true;
}

static void port_changed(void *arg)
{
	struct device *device = arg;
	const struct link before = device->link;
	const bool was_up = device->link_up;

	update_link(device);
	if (device->control->on_port_change)
		device->control->on_port_change(device);
	if (!same_gids(&before, &device->link))
		post_async_event(device, IBV_EVENT_GID_CHANGE);
	if (was_up != device->link_up) {
		log_info(&device->control->log, "%s: link %s", device->config->name,
			 was_up ? "down" : "up");
		post_async_event(device, was_up ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE);
	}
}

static void quiesce(void *arg)
{
	const struct device *device = arg;

	for (unsigned int i = 0; i < device->dp.queue_count; i++)
		worker_quiesce_port(device->dp.queues[i]);
}

static void port_warns(void *arg, const char *text)
{
	const struct device *device = arg;

	log_warn(&device->control->log, "%s: %s", device->config->name, text);
}

static void move_qps(struct job *job)
{
	migration_run(&container_of(job, struct device, migration_job)->dp);
}

static void defer_moves(void *arg)
{
	struct device *device = arg;

	control_defer(device->control, &device->migration_job);
}

static void configure_congestion(struct congestion_settings *settings,
				 const struct engine_config *config)
{
	if (config->ignores_cnps)
		settings->algorithm = NULL;
	if (config->cnp_interval_us)
		settings->cnp_interval_ns = config->cnp_interval_us * 1000ULL;
}

static int add_port_queues(struct device *device)
{
	struct control *control = device->control;

	device->pools = control_claim_pools(control, port_abilities(device->port));
	while (device->dp.queue_count < control->worker_count) {
		struct port_queue *pq = worker_add_queue(control->workers[device->dp.queue_count],
							 &device->dp, device->pools);

		if (!pq)
			return -ENOMEM;
		configure_congestion(&pq->transport.congestion, &control->config);
		pq->transport.on_failure = control->on_qp_failure;
		pq->transport.on_stall = control->on_qp_stall;
		pq->on_first_traffic = control->on_first_traffic;
	}
	return 0;
}

int device_open(struct control *control, unsigned int index, struct device **opened,
		struct error *error)
{
	struct device *device = calloc(1, sizeof(*device));
	const struct port_hooks hooks = {control->events, device, port_changed, quiesce,
					 port_warns};
	int result;

	if (!device)
		return error_set(error, ENOMEM, "out of memory");
	device->control = control;
	device->link_job.run = publish_link;
	device->migration_job.run = move_qps;
	device->index = device->dp.index = index;
	device->config = &control->config.devices[index];

	result = port_probe(&device->config->port, &hooks, &device->port, error);
	device->dp.port = device->port;
	if (!result &&
	    (key_table_init(&device->keys) || id_table_init(&device->dp.qps, QP_SLOT_BITS) ||
	     add_port_queues(device) || gsi_open(control->events, index, &device->dp.gsi) ||
	     migration_open(&device->dp, control->events, defer_moves, device)))
		result = error_set(error, ENOMEM, "out of memory or descriptors for %s",
				   device->config->name);
	if (result) {
		device_close(device);
		return result;
	}
	device->link_awaited = control->config.mode == ENGINE_IN_PROCESS &&
			       port_abilities(device->port)->links_late;
	update_link(device);
	*opened = device;
	return 0;
}

void device_close(struct device *device)
{
	migration_close(&device->dp);
	gsi_close(device->dp.gsi);
	while (device->dp.queue_count)
		port_queue_destroy(device->dp.queues[--device->dp.queue_count]);
	id_table_fini(&device->dp.qps);
	id_table_fini(&device->xrc_srqs);
	key_table_fini(&device->keys);
	if (device->port)
		port_close(device->port);
	dma_close(&device->dp);
	free(device);
}

struct counter_sum {
	const struct port_queue *pq;
	uint64_t *sums;
};

static void add_counters(void *arg)
{
	const struct counter_sum *counter_sum = arg;

	for (unsigned int i = 0; i < COUNTER_COUNT; i++)
		counter_sum->sums[i] += counter_sum->pq->transport.counters[i];
}

void device_read_counters(struct device *device, uint64_t counters[COUNTER_COUNT])
{
	memset(counters, 0, COUNTER_COUNT * sizeof(counters[0]));
	for (unsigned int i = 0; i < device->dp.queue_count; i++)
		worker_inspect(device->dp.queues[i]->worker, add_counters,
			       &(struct counter_sum){device->dp.queues[i], counters});
}

int device_send_mad(struct device *device, const struct abi_address *address, const uint8_t *mad)
{
	const struct headers headers = gsi_headers(device->gsi_psn++);
	struct rte_mbuf *frame;
	struct path path;

	if (!path_init(&path, &device->link, address, GSI_QPN, GSI_QPN))
		return -EADDRNOTAVAIL;
	frame = frame_build(device->pools, &path, &headers, mad, GSI_MAD_LEN);
	return frame && port_queue_inject(device->dp.queues[0], frame, path.local) ? 0 : -ENOBUFS;
}

/* The GUID is the MAC as a modified EUI-64, as other RoCE devices make it. */
void device_describe(const struct device *device, struct abi_device *description)
{
	const uint8_t *mac = device->link.mac;
	const uint8_t guid[] = {mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};

	snprintf(description->name, sizeof(description->name), "%s", device->config->name);
	memcpy(description->guid, guid, sizeof(guid));
}

struct device *device_find(const struct control *control, const char name[ABI_NAME_MAX])
{
	for (unsigned int i = 0; i < control->device_count; i++) {
		if (strncmp(control->devices[i]->config->name, name, ABI_NAME_MAX) == 0)
			return control->devices[i];
	}
	return NULL;
}
