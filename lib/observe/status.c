/* SPDX-License-Identifier: BSD-3-Clause */
#include "observe/status.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/status.h"
#include "base/text.h"
#include "control/cma/id.h"
#include "control/impair.h"
#include "control/qp_object.h"
#include "control/queues.h"
#include "datapath/port_queue.h"
#include "observe/failures.h"
#include "observe/stats.h"

/* QPs that a worker describes between two rounds. Each batch costs a round trip to the worker. */
#define QP_BATCH 512

struct qp_batch {
	struct worker *worker;
	FILE *file;
	unsigned int count;
	const struct dp_qp *qps[QP_BATCH];
	struct abi_qp_status described[QP_BATCH];
};

/* A user who knew another's QP numbers and PSNs could inject packets into those connections. */
static bool may_see(const struct client *reader, uid_t owner)
{
	return client_is_owner(reader) || reader->uid == owner;
}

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
	char *copy = strdup(text);
	json_t *string;

	if (copy)
		text_make_utf8(copy);
	string = json_string(copy);
	free(copy);
	return string;
}

static void describe_qp(const struct dp_qp *dqp, uint64_t now, struct abi_qp_status *status)
{
	const struct qp *qp = &dqp->qp;
	const struct traffic rate = meter_rate(dqp->meter, now);

	*status = (struct abi_qp_status){
		.qpn = qp->qpn,
		.pid = dqp->client->pid,
		.device = (uint8_t)dqp->pq->device->index,
		.worker = (uint8_t)dqp->pq->index,
		.type = (uint8_t)qp->type,
		.state = (uint8_t)qp->state,
		.has_peer = qp_has_peer(qp),
		.peer_qpn = qp->attr.dest_qp_num,
		.mtu = qp->type == IBV_QPT_UD ? qp->transport->link.roce_mtu : qp->mtu,
		.send_psn = qp->requester.next_psn,
		.receive_psn = qp->responder.expected_psn,
		.replay_entries = replay_count(&qp->requester.replay),
		.replay_size = REPLAY_ENTRIES_MAX,
		.receives_available = qp->xrcd ? 0 : recv_queue_available(qp->rq),
		.srq = qp_has_srq(qp) && !qp->xrcd ? qp->rq->events.handle : 0,
		.retransmits = qp->retransmits,
		.rnr_waits = qp->rnr_waits,
		.rnr_refusals = qp->rnr_refusals,
		.tx_payload_bytes = dqp->meter.bytes.sent,
		.rx_payload_bytes = dqp->meter.bytes.received,
		.tx_bits_per_second = rate.sent,
		.rx_bits_per_second = rate.received,
		.paced_bits_per_second = qp->congestion.rate,
	};
	memcpy(status->peer, &qp->path.dst, sizeof(status->peer));
	if (qp->share.peer) {
		status->window_bytes = qp->share.peer->has_window ? qp->share.peer->cwnd.size : 0;
		status->round_trip_ns = qp->share.peer->cwnd.srtt;
	}
}

static void describe_batch(void *arg)
{
	struct qp_batch *batch = arg;
	const uint64_t now = monotonic_ns();

	for (unsigned int i = 0; i < batch->count; i++)
		describe_qp(batch->qps[i], now, &batch->described[i]);
}

static void write_batch(struct qp_batch *batch)
{
	worker_inspect(batch->worker, describe_batch, batch);
	fwrite(batch->described, sizeof(batch->described[0]), batch->count, batch->file);
	batch->count = 0;
}

static void add_qps(struct qp_batch *batch, const struct client *client)
{
	const struct object *object;

	LIST_FOREACH(object, &client->objects[OBJECT_QP], link) {
		const struct qp_object *handle = (const void *)object;

		if (handle->dqp->pq->worker == batch->worker && !handle->is_alias)
			batch->qps[batch->count++] = handle->dqp;
		if (batch->count == QP_BATCH)
			write_batch(batch);
	}
}

static bool write_qps(const struct client *reader, FILE *file)
{
	const struct control *control = reader->control;
	struct qp_batch batch = {.file = file};
	const struct client *client;

	for (unsigned int i = 0; i < control->worker_count; i++) {
		batch.worker = control->workers[i];
		TAILQ_FOREACH(client, &control->clients, link) {
			if (may_see(reader, client->uid))
				add_qps(&batch, client);
		}
		if (batch.count)
			write_batch(&batch);
	}
	return !ferror(file);
}

static void list_srqs(json_t *list, const struct client *client, bool with_numbers)
{
	const struct object *object;

	LIST_FOREACH(object, &client->objects[OBJECT_SRQ], link) {
		const struct srq_object *srq = (const void *)object;

		json_array_append_new(
			list,
			json_pack("{s:o, s:o, s:i, s:o}", "handle", json_count(object->handle),
				  "xrc_srqn",
				  srq->srqn && with_numbers ? json_count(srq->srqn) : json_null(),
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

static json_t *describe_counters(struct device *device, json_t *meanings)
{
	json_t *object = json_object();
	struct stats stats;

	stats_read_device(&stats, device);
	for (unsigned int i = 0; i < stats.count; i++) {
		const struct stats_entry *entry = &stats.list[i];

		json_object_set_new(object, entry->name, json_count(entry->value));
		json_object_set_new(meanings, entry->name, json_string(entry->meaning));
	}
	return object;
}

static void add_nic_counter(void *object, const char *name, uint64_t value)
{
	json_object_set_new(object, name, json_count(value));
}

static json_t *describe_nic_counters(struct port *port)
{
	json_t *object = json_object();

	port_read_counters(port, add_nic_counter, object);
	return object;
}

static json_t *describe_device(const struct client *reader, struct device *device, json_t *meanings)
{
	const struct port_state *state = port_state(device->port);
	const uint8_t *mac = state->mac;
	const bool impaired = device->impairment && device->impairment->rule_count;
	json_t *srqs = json_array();
	const struct client *client;

	TAILQ_FOREACH(client, &device->control->clients, link) {
		if (client->device == device)
			list_srqs(srqs, client, may_see(reader, client->uid));
	}
	return json_pack("{s:s, s:o, s:b, s:o, s:i, s:i, s:o, s:o, s:o, s:o, s:o, s:i}", "name",
			 device->config->name, "port", json_text(device->config->port.spec),
			 "link_up", state->link_up, "mac",
			 json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
				      mac[3], mac[4], mac[5]),
			 "mtu", (int)state->mtu, "roce_mtu", (int)device->link.roce_mtu,
			 "impairment", impaired ? json_text(device->impairment->text) : json_null(),
			 "gids", describe_gids(state), "counters",
			 describe_counters(device, meanings), "nic_counters",
			 describe_nic_counters(device->port), "srqs", srqs, "qp_count",
			 (int)device->object_counts[OBJECT_QP]);
}

static json_t *describe_workers(const struct control *control)
{
	json_t *list = json_array();

	for (unsigned int i = 0; i < control->worker_count; i++) {
		const int cpu = control->workers[i]->cpu;
		const struct worker_load load = stats_read_worker(control->workers[i]);

		json_array_append_new(
			list,
			json_pack("{s:i, s:o, s:o, s:o, s:o, s:o, s:o}", "index", (int)i, "cpu",
				  cpu < 0 ? json_null() : json_integer(cpu), "busy_ns",
				  json_count(load.busy_ns), "idle_ns", json_count(load.idle_ns),
				  "rounds", json_count(load.rounds), "sleeps",
				  json_count(load.sleeps), "loans", json_count(load.loans)));
	}
	return list;
}

static json_t *count_objects(const struct client *client, enum object_kind kind)
{
	const struct object *object;
	uint64_t count = 0;

	LIST_FOREACH(object, &client->objects[kind], link)
		count++;
	return json_count(count);
}

static json_t *describe_client(const struct client *client)
{
	return json_pack("{s:i, s:s, s:o, s:s, s:s, s:o, s:o}", "pid", client->pid, "name",
			 client->name, "uid", json_count(client->uid), "device",
			 client->device->config->name, "memory_access",
			 client->in_process ? "direct" : address_space_access_name(&client->space),
			 "qp_count", count_objects(client, OBJECT_QP), "region_count",
			 count_objects(client, OBJECT_MR));
}

static json_t *describe_failures(const struct client *reader)
{
	json_t *list = json_array();
	const struct failure *failure;

	for (unsigned int age = 0; (failure = failures_recent(reader->control, age)); age++) {
		if (may_see(reader, failure->uid))
			json_array_append_new(
				list,
				json_pack("{s:I, s:s, s:i, s:i, s:s, s:o, s:s}", "time",
					  (json_int_t)failure->time, "device",
					  failure->device->config->name, "qpn", (int)failure->qpn,
					  "pid", failure->pid, "name", failure->name, "peer",
					  failure->has_peer ? json_address(&failure->peer)
							    : json_null(),
					  "reason", failure->why));
	}
	return list;
}

static json_t *describe_listener(const struct cma_id *id)
{
	char text[IP_TEXT_MAX];

	return json_pack("{s:s, s:i, s:s, s:i, s:i, s:i}", "address",
			 ip_format(&id->src.addr, text), "port", id->src.port, "type",
			 abi_qp_type_name(id->qp_type), "pid", id->session->client->pid, "backlog",
			 (int)id->listener.backlog, "waiting", (int)id->listener.waiting);
}

static void list_listeners(json_t *list, const struct cma_session *session)
{
	const struct cma_channel *channel;
	const struct cma_id *id;

	LIST_FOREACH(channel, &session->channels, link) {
		LIST_FOREACH(id, &channel->ids, link) {
			if (id->state == CMA_ID_LISTENING)
				json_array_append_new(list, describe_listener(id));
		}
	}
}

static void describe_cma(const struct control *control, json_t *status)
{
	json_t *listeners = json_array();
	const struct client *client;
	json_int_t ids = 0;
	json_int_t connections = 0;

	TAILQ_FOREACH(client, &control->clients, link) {
		if (client->cma) {
			list_listeners(listeners, client->cma);
			ids += client->cma->id_count;
		}
	}
	for (unsigned int i = 0; i < control->device_count; i++)
		connections += (json_int_t)cm_connection_count(control->cma->devices[i].cm);
	json_object_set_new(status, "listeners", listeners);
	json_object_set_new(status, "cm_ids", json_integer(ids));
	json_object_set_new(status, "cm_connections", json_integer(connections));
}

static bool write_overview(const struct client *reader, FILE *file)
{
	struct control *control = reader->control;
	json_t *clients = json_array();
	json_t *devices = json_array();
	json_t *meanings = json_object();
	const struct client *client;
	json_t *status;
	bool written;

	TAILQ_FOREACH(client, &control->clients, link) {
		if (client->device)
			json_array_append_new(clients, describe_client(client));
	}
	for (unsigned int i = 0; i < control->device_count; i++)
		json_array_append_new(devices,
				      describe_device(reader, control->devices[i], meanings));
	status = json_pack("{s:s, s:i, s:o, s:o, s:o, s:o}", "version", UROCE_VERSION, "pid",
			   getpid(), "workers", describe_workers(control), "clients", clients,
			   "devices", devices, "failures", describe_failures(reader));
	json_object_set_new(status, "buffers_in_use", json_count(control_buffers_in_use(control)));
	describe_cma(control, status);
	json_object_set_new(status, "counter_meanings", meanings);
	written = json_dumpf(status, file, JSON_COMPACT) == 0;
	json_decref(status);
	return written;
}

static void attach_file(struct request *req, bool (*fill)(const struct client *reader, FILE *file))
{
	const int fd = memfd_create("uroce-status", MFD_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (file && fill(req->client, file) && fflush(file) == 0) {
		const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

		request_attach_fd(req, copy < 0 ? -errno : copy);
	} else {
		request_fail(req, ENOMEM, "the daemon is out of memory or descriptors");
	}
	if (file)
		fclose(file);
	else if (fd >= 0)
		close(fd);
}

void status_cmd_get(struct request *req)
{
	attach_file(req, write_overview);
	attach_file(req, write_qps);
}
