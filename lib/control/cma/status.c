/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's part of the status. */
#include "control/cma/state.h"

static json_t *describe_listener(const struct cma_id *id)
{
	char text[IP_TEXT_MAX];

	return json_pack("{s:s, s:i, s:s, s:i, s:i, s:i}", "address",
			 ip_format(&id->src.addr, text), "port", id->src.port, "type",
			 id->qp_type == IBV_QPT_UD   ? "UD"
			 : id->qp_type == IBV_QPT_UC ? "UC"
						     : "RC",
			 "pid", id->session->client->pid, "backlog", (int)id->listener.backlog,
			 "waiting", (int)id->listener.waiting);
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

void cm_status_describe(const struct engine *engine, json_t *status)
{
	json_t *listeners = json_array();
	const struct client *client;
	json_int_t ids = 0;
	json_int_t connections = 0;

	TAILQ_FOREACH(client, &engine->clients, link) {
		if (client->cm) {
			list_listeners(listeners, client->cm);
			ids += client->cm->id_count;
		}
	}
	for (unsigned int i = 0; i < engine->device_count; i++)
		connections += (json_int_t)cm_connection_count(engine->cm->devices[i].cm);
	json_object_set_new(status, "listeners", listeners);
	json_object_set_new(status, "cm_ids", json_integer(ids));
	json_object_set_new(status, "cm_connections", json_integer(connections));
}

void cm_status_add_counters(const struct device *device, struct stats *stats)
{
	const struct cma_device *own = &device->engine->cm->devices[device->index];
	const struct cm_counters *counts = cm_counters(own->cm);

#define X(name, meaning) stats_add(stats, "cm_" #name, "CM: " meaning, counts->name);
	CM_COUNTERS(X)
#undef X
	stats_add(stats, "cm_tx_dropped", "CM: MADs dropped before they reached the port",
		     own->tx_dropped);
}
