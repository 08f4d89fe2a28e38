/* SPDX-License-Identifier: BSD-3-Clause */
/* Labels need no escaping: device_check_name() limits device names, and clients supply none. */
#include "observe/exposition.h"

#include <event2/buffer.h>
#include <inttypes.h>

#include "control/device.h"
#include "observe/stats.h"

struct exposition {
	struct control *control;
	struct evbuffer *text;
	bool openmetrics;
	const char *name; /* of the family that is being written */
	const char *suffix;
};

enum family_type {
	GAUGE,
	COUNTER,
};

/* A counter's HELP and TYPE lines have the _total suffix for Prometheus, but not OpenMetrics. */
static void begin(struct exposition *out, enum family_type type, const char *name, const char *help)
{
	const char *suffix;

	out->name = name;
	out->suffix = type == COUNTER ? "_total" : "";
	suffix = out->openmetrics ? "" : out->suffix;
	evbuffer_add_printf(out->text, "# HELP uroce_%s%s %s\n# TYPE uroce_%s%s %s\n", name, suffix,
			    help, name, suffix, type == COUNTER ? "counter" : "gauge");
}

#define SAMPLE(out, format, ...)                                                               \
	evbuffer_add_printf((out)->text, "uroce_%s%s" format "\n", (out)->name, (out)->suffix, \
			    __VA_ARGS__)

static void device_sample(struct exposition *out, unsigned int index, uint64_t value)
{
	SAMPLE(out, "{device=\"%s\"} %" PRIu64, out->control->devices[index]->config->name, value);
}

static void write_workers(struct exposition *out)
{
	const unsigned int count = out->control->worker_count;
	struct worker_load loads[LIMIT_WORKERS];

	for (unsigned int i = 0; i < count; i++)
		loads[i] = stats_read_worker(out->control->workers[i]);
	/* Whole nanoseconds, since a program's locale may put a comma into a fraction. */
	begin(out, COUNTER, "worker_busy_seconds", "Time in rounds that had work");
	for (unsigned int i = 0; i < count; i++)
		SAMPLE(out, "{worker=\"%u\"} %" PRIu64 "e-9", i, loads[i].busy_ns);
	begin(out, COUNTER, "worker_idle_seconds", "Time asleep, or polling in vain");
	for (unsigned int i = 0; i < count; i++)
		SAMPLE(out, "{worker=\"%u\"} %" PRIu64 "e-9", i, loads[i].idle_ns);
}

static void write_device_states(struct exposition *out)
{
	static const struct {
		enum object_kind kind;
		const char *name;
		const char *help;
	} objects[] = {
		{OBJECT_QP, "queue_pairs", "Queue pairs"},
		{OBJECT_CQ, "completion_queues", "Completion queues"},
		{OBJECT_MR, "memory_regions", "Memory regions"},
	};
	const struct control *control = out->control;

	begin(out, GAUGE, "link_up", "1 if the port's link is up");
	for (unsigned int i = 0; i < control->device_count; i++)
		device_sample(out, i, port_state(control->devices[i]->port)->link_up);
	for (size_t k = 0; k < RTE_DIM(objects); k++) {
		begin(out, GAUGE, objects[k].name, objects[k].help);
		for (unsigned int i = 0; i < control->device_count; i++)
			device_sample(out, i, control->devices[i]->object_counts[objects[k].kind]);
	}
}

static void write_counters(struct exposition *out)
{
	const struct control *control = out->control;
	struct stats stats[LIMIT_DEVICES] = {0};

	for (unsigned int i = 0; i < control->device_count; i++)
		stats_read_device(&stats[i], control->devices[i]);
	for (unsigned int k = 0; k < stats[0].count; k++) {
		begin(out, COUNTER, stats[0].list[k].name, stats[0].list[k].meaning);
		for (unsigned int i = 0; i < control->device_count; i++)
			device_sample(out, i, stats[i].list[k].value);
	}
}

void exposition_write(struct control *control, bool openmetrics, struct evbuffer *text)
{
	struct exposition out = {.control = control, .text = text, .openmetrics = openmetrics};

	begin(&out, GAUGE, "version", "Always 1; the label has the daemon's version");
	SAMPLE(&out, "{version=\"%s\"} 1", UROCE_VERSION);
	begin(&out, GAUGE, "clients", "Connections to the control socket");
	SAMPLE(&out, " %u", control->client_count);
	begin(&out, GAUGE, "buffers_in_use", "Packet buffers in use");
	SAMPLE(&out, " %u", control_buffers_in_use(control));
	write_workers(&out);
	write_device_states(&out);
	write_counters(&out);
	if (openmetrics)
		evbuffer_add_printf(text, "# EOF\n");
}
