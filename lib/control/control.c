/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/control.h"

#include <errno.h>
#include <event2/event.h>

#include "datapath/worker.h"

void control_defer(struct control *control, struct job *job)
{
	if (!control->running) {
		job->run(job);
	} else if (!job->queued) {
		job->queued = true;
		STAILQ_INSERT_TAIL(&control->jobs, job, link);
	}
}

void control_serve_meanwhile(void *arg)
{
	const struct timeval duration = {.tv_usec = WORKER_LATE_NS / 1000};
	struct control *control = arg;

	if (!control->in_job || event_base_loopexit(control->events, &duration) < 0)
		return;
	control->in_job = false;
	event_base_dispatch(control->events);
	control->in_job = true;
}

static void stop(evutil_socket_t fd __rte_unused, short what __rte_unused, void *control)
{
	((struct control *)control)->stopping = true;
}

int control_run(struct control *control, int stop_fd)
{
	struct job *job;
	int result = 0;

	if (event_base_once(control->events, stop_fd, EV_READ, stop, control, NULL) < 0)
		return -ENOMEM;
	STAILQ_INIT(&control->jobs);
	control->running = true;
	while (!control->stopping && result >= 0) {
		result = event_base_loop(control->events, EVLOOP_ONCE);
		control->in_job = true;
		while ((job = STAILQ_FIRST(&control->jobs))) {
			STAILQ_REMOVE_HEAD(&control->jobs, link);
			job->queued = false;
			job->run(job);
		}
		control->in_job = false;
	}
	control->running = control->stopping = false;
	return result < 0 ? -EIO : 0;
}

void control_quiesce(struct control *control)
{
	for (unsigned int i = 0; i < control->worker_count; i++)
		worker_quiesce(control->workers[i]);
}

/* Ports that are on no node in particular share any other's. */
struct pools *control_claim_pools(struct control *control, const struct port_abilities *abilities)
{
	const int node = abilities->node;
	struct node_pools *each = control->nodes, *end = &control->nodes[control->node_count];

	while (each < end && each->node != node && each->node != SOCKET_ID_ANY &&
	       node != SOCKET_ID_ANY)
		each++;
	if (each == end || each->node == SOCKET_ID_ANY)
		each->node = node;
	control->node_count += each == end;
	each->descriptors += abilities->queues * abilities->tx_descriptors;
	return &each->pools;
}

unsigned int control_buffers_in_use(const struct control *control)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < control->node_count; i++)
		count += pools_in_use(&control->nodes[i].pools);
	return count;
}
