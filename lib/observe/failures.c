/* SPDX-License-Identifier: BSD-3-Clause */
#include "observe/failures.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "observe/runs.h"

#define READ_BURST 128

_Static_assert(sizeof(struct failure) <= PIPE_BUF, "each write is atomic");

struct failures {
	int read_end;
	int write_end;
	struct event *readable;
	_Atomic uint64_t lost; /* because the pipe was full */
	uint64_t count;
	struct failure recent[FAILURES_KEPT];
};

static void post(const struct qp *qp, const char *why)
{
	const struct client *client = container_of(qp, const struct dp_qp, qp)->client;
	struct failures *failures = client->control->failures;
	struct failure failure = {
		.device = client->device,
		.time = time(NULL),
		.pid = client->pid,
		.uid = client->uid,
		.run = run_number(client),
		.qpn = qp->qpn,
		.has_peer = qp_has_peer(qp),
		.peer_qpn = qp->attr.dest_qp_num,
		.peer = qp->path.dst,
	};

	snprintf(failure.name, sizeof(failure.name), "%s", client->name);
	snprintf(failure.why, sizeof(failure.why), "%s", why);
	if (write(failures->write_end, &failure, sizeof(failure)) < 0)
		failures->lost++;
}

static void log_failure(struct control *control, const struct failure *failure)
{
	char address[IP_TEXT_MAX];
	char peer[IP_TEXT_MAX + 32] = "";
	char line[LOG_LINE_MAX];

	if (failure->has_peer)
		snprintf(peer, sizeof(peer), " to QP %u at %s", failure->peer_qpn,
			 ip_format(&failure->peer, address));
	snprintf(line, sizeof(line), "%s (pid %d): %s QP %u%s failed: %s", failure->name,
		 failure->pid, failure->device->config->name, failure->qpn, peer, failure->why);
	run_warn(control, failure->run, line);
}

static void collect(evutil_socket_t fd, short what __rte_unused, void *arg)
{
	struct control *control = arg;
	struct failures *failures = control->failures;
	struct failure failure;

	for (unsigned int i = 0; i < READ_BURST && read(fd, &failure, sizeof(failure)) > 0; i++) {
		failures->recent[failures->count++ % FAILURES_KEPT] = failure;
		log_failure(control, &failure);
	}
	log_suppress(&control->log, LOG_LEVEL_WARNING, atomic_exchange(&failures->lost, 0));
}

const struct failure *failures_recent(const struct control *control, unsigned int age)
{
	const struct failures *failures = control->failures;

	if (age >= FAILURES_KEPT || age >= failures->count)
		return NULL;
	return &failures->recent[(failures->count - 1 - age) % FAILURES_KEPT];
}

int failures_open(struct control *control, struct error *error)
{
	struct failures *failures = calloc(1, sizeof(*failures));
	int ends[2];

	if (!failures || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) {
		free(failures);
		return error_set(error, errno, "can't make a pipe: %s", strerror(errno));
	}
	control->failures = failures;
	control->on_qp_failure = post;
	failures->read_end = ends[0];
	failures->write_end = ends[1];
	failures->readable =
		event_new(control->events, ends[0], EV_READ | EV_PERSIST, collect, control);
	if (!failures->readable || event_add(failures->readable, NULL) < 0)
		return error_set(error, ENOMEM, "out of memory");
	return 0;
}

void failures_close(struct control *control)
{
	struct failures *failures = control->failures;

	if (!failures)
		return;
	collect(failures->read_end, EV_READ, control);
	if (failures->readable)
		event_free(failures->readable);
	close(failures->read_end);
	close(failures->write_end);
	free(failures);
}
