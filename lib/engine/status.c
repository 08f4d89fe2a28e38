/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/status.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/cm.h"
#include "engine/device.h"
#include "engine/impair.h"
#include "engine/queues.h"
#include "engine/station.h"

/* How many QPs a worker describes between two rounds. */
#define QP_BATCH 64

struct qp_batch {
	json_t *list;
	unsigned int count;
	const struct hosted_qp *qps[QP_BATCH];
};

static json_t *json_count(uint64_t count)
{
	return json_integer((json_int_t)count);
}

static json_t *json_address(const struct ip_addr *addr)
{
	char text[IP_TEXT_MAX];

	return json_string(ip_format(addr, text));
}

/* Paths and interface names need not be UTF-8, which JSON must be. */
static json_t *json_text(const char *text)
{
	json_t *string = json_string(text);
	char *ascii = string ? NULL : strdup(text);

	for (char *c = ascii; c && *c; c++)
		*c = (char)(*c & 0x80 ? '?' : *c);
	if (ascii)
		string = json_string(ascii);
	free(ascii);
	return string;
}

static json_t *describe_qp(const struct hosted_qp *hosted)
{
	static const char *const types[] = {
		[IBV_QPT_RC] = "RC", [IBV_QPT_UC] = "UC", [IBV_QPT_UD] = "UD"};
	static const char *const states[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
	const struct qp *qp = &hosted->qp;
	json_t *object = json_object();

	json_object_set_new(object, "qpn", json_count(qp->qpn));
	json_object_set_new(object, "type", json_string(types[qp->type]));
	json_object_set_new(object, "state", json_string(states[qp->state]));
	json_object_set_new(object, "pid", json_integer(hosted->object.client->pid));
	json_object_set_new(object, "worker", json_count(hosted->station->worker->index));
	json_object_set_new(object, "peer",
			    qp->path.underlay.len ? json_address(&qp->path.dst) : json_null());
	json_object_set_new(object, "peer_qpn", json_count(qp->attr.dest_qp_num));
	json_object_set_new(object, "mtu",
			    json_count(qp->type == IBV_QPT_UD ? qp->lane->link.roce_mtu : qp->mtu));
	json_object_set_new(object, "send_psn", json_count(qp->requester.next_psn));
	json_object_set_new(object, "receive_psn", json_count(qp->responder.expected_psn));
	json_object_set_new(object, "replay_entries",
			    json_count(replay_count(&qp->requester.replay)));
	json_object_set_new(object, "receives_available", json_count(recv_queue_available(qp->rq)));
	json_object_set_new(object, "srq",
			    qp_has_srq(qp) ? json_count(qp->rq->events.handle) : json_null());
	json_object_set_new(object, "retransmits", json_count(qp->retransmits));
	json_object_set_new(object, "paced_bits_per_second",
			    qp->congestion.rate ? json_count(qp->congestion.rate) : json_null());
	json_object_set_new(object, "rnr_waits", json_count(qp->rnr_waits));
	return object;
}

static void describe_batch(void *arg)
{
	struct qp_batch *batch = arg;

	for (unsigned int i = 0; i < batch->count; i++)
		json_array_append_new(batch->list, describe_qp(batch->qps[i]));
	batch->count = 0;
}

static void list_qps(json_t *list, const struct client *client, const struct station *station)
{
	struct qp_batch batch = {.list = list};
	const struct object *object;

	LIST_FOREACH(object, &client->objects[OBJECT_QP], link) {
		const struct hosted_qp *hosted = (const void *)object;

		if (hosted->station == station)
			batch.qps[batch.count++] = hosted;
		if (batch.count == QP_BATCH || (batch.count && !LIST_NEXT(object, link)))
			worker_call(station->worker, describe_batch, &batch);
	}
}

static void list_srqs(json_t *list, const struct client *client)
{
	const struct object *object;

	LIST_FOREACH(object, &client->objects[OBJECT_SRQ], link) {
		const struct hosted_srq *srq = (const void *)object;

		json_array_append_new(
			list, json_pack("{s:o, s:i, s:o}", "handle", json_count(object->handle),
					"pid", client->pid, "receives_available",
					json_count(recv_queue_available(&srq->queue))));
	}
}

static json_t *describe_gids(const struct port_state *state)
{
	json_t *list = json_array();

	for (int i = 0; i < PORT_GIDS; i++) {
		const struct port_gid *gid = &state->gids[i];

		if (gid->valid)
			json_array_append_new(
				list,
				json_pack("{s:i, s:o, s:o, s:o}", "index", i, "address",
					  json_address(&gid->addr), "interface",
					  gid->ifindex ? json_text(gid->ifname) : json_null(),
					  "vlan",
					  gid->vlan_id ? json_count(gid->vlan_id) : json_null()));
	}
	return list;
}

static json_t *describe_counters(struct device *device)
{
	json_t *object = json_object();
	uint64_t counters[COUNTER_COUNT];
	uint64_t impaired[IMPAIR_COUNTERS];
	struct port_drops drops;

	device_read_counters(device, counters);
	for (enum counter i = 0; i < COUNTER_COUNT; i++)
		json_object_set_new(object, counter_name(i), json_count(counters[i]));
	json_object_set_new(object, "events_lost", json_count(device->events_lost));
	cm_status_add_counters(device, object);

	impair_read_counters(device, impaired);
	for (enum impair_counter i = 0; i < IMPAIR_COUNTERS; i++)
		json_object_set_new(object, impair_counter_names[i], json_count(impaired[i]));

	port_read_drops(device->port, &drops);
	json_object_set_new(object, "port_rx_missed", json_count(drops.rx_missed));
	json_object_set_new(object, "port_rx_no_mbuf", json_count(drops.rx_no_mbuf));
	json_object_set_new(object, "port_tx_link_down", json_count(drops.tx_link_down));
	json_object_set_new(object, "port_tx_errors", json_count(drops.tx_errors));
	json_object_set_new(object, "port_host_if_drops", json_count(drops.host_if));
	return object;
}

static json_t *describe_device(struct device *device)
{
	const struct port_state *state = port_state(device->port);
	const uint8_t *mac = state->mac;
	json_t *object = json_object();
	json_t *qps = json_array();
	json_t *srqs = json_array();
	const struct client *client;

	TAILQ_FOREACH(client, &device->engine->clients, link) {
		if (client->device != device)
			continue;
		list_srqs(srqs, client);
		for (unsigned int i = 0; i < device->station_count; i++)
			list_qps(qps, client, device->stations[i]);
	}
	json_object_set_new(object, "name", json_string(device->config->name));
	json_object_set_new(object, "port", json_text(device->config->port.spec));
	json_object_set_new(object, "link_up", json_boolean(state->link_up));
	json_object_set_new(object, "mac",
			    json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
					 mac[3], mac[4], mac[5]));
	json_object_set_new(object, "mtu", json_count(state->mtu));
	json_object_set_new(object, "roce_mtu", json_count(device->link.roce_mtu));
	json_object_set_new(object, "impairment",
			    device->impairment && device->impairment->rule_count
				    ? json_text(device->impairment->text)
				    : json_null());
	json_object_set_new(object, "gids", describe_gids(state));
	json_object_set_new(object, "counters", describe_counters(device));
	json_object_set_new(object, "srqs", srqs);
	json_object_set_new(object, "qps", qps);
	return object;
}

struct worker_report {
	const struct worker *worker;
	json_t *list;
};

static void describe_worker(void *arg)
{
	const struct worker_report *report = arg;
	const struct worker *worker = report->worker;

	json_array_append_new(report->list,
			      json_pack("{s:i, s:o, s:o, s:o}", "index", (int)worker->index, "cpu",
					worker->cpu < 0 ? json_null() : json_integer(worker->cpu),
					"rounds", json_count(worker->rounds), "sleeps",
					json_count(worker->sleeps)));
}

static json_t *describe_engine(struct engine *engine)
{
	json_t *workers = json_array();
	json_t *clients = json_array();
	json_t *devices = json_array();
	json_t *status;
	const struct client *client;

	for (unsigned int i = 0; i < engine->worker_count; i++)
		worker_call(engine->workers[i], describe_worker,
			    &(struct worker_report){engine->workers[i], workers});
	TAILQ_FOREACH(client, &engine->clients, link) {
		if (client->device)
			json_array_append_new(
				clients,
				json_pack("{s:i, s:s, s:s, s:s}", "pid", client->pid, "name",
					  client->name, "device", client->device->config->name,
					  "memory_access",
					  client->is_host ? "direct"
							  : space_access_name(&client->space)));
	}
	for (unsigned int i = 0; i < engine->device_count; i++)
		json_array_append_new(devices, describe_device(engine->devices[i]));
	status = json_pack("{s:s, s:i, s:o, s:o, s:o}", "version", UROCE_VERSION, "pid", getpid(),
			   "workers", workers, "clients", clients, "devices", devices);
	json_object_set_new(status, "buffers_in_use", json_count(pools_in_use(&engine->pools)));
	cm_status_describe(engine, status);
	return status;
}

void status_serve(struct call *call)
{
	json_t *status = describe_engine(call->client->engine);
	char *text = status ? json_dumps(status, JSON_COMPACT) : NULL;
	const int fd = memfd_create("uroce-status", MFD_CLOEXEC);

	if (call_attach(call, fd < 0 ? -errno : fd) &&
	    (!text || pwrite(fd, text, strlen(text), 0) != (ssize_t)strlen(text)))
		call_refuse(call, ENOMEM, "the daemon is out of memory");
	free(text);
	json_decref(status);
}
