/* SPDX-License-Identifier: BSD-3-Clause */
#include "observe/failures.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "observe/pairing.h"
#include "observe/runs.h"

#define READ_BURST 128

struct report {
	struct failure failure;
	bool is_stall;
	bool is_unanswered;
	struct pairing_end end;
};

_Static_assert(sizeof(struct report) <= PIPE_BUF, "each write is atomic");

struct failures {
	int read_end;
	int write_end;
	struct event *readable;
	_Atomic uint64_t lost; /* because the pipe was full */
	uint64_t count;
	struct failure recent[FAILURES_KEPT];
};

static void post(const struct qp *qp, const char *why, bool is_stall)
{
	const struct dp_qp *dqp = container_of(qp, const struct dp_qp, qp);
	const struct client *client = dqp->client;
	struct failures *failures = client->control->failures;
	struct report report = {
		.is_stall = is_stall,
		.is_unanswered = is_stall || qp->requester.retry.retries_spent > qp->attr.retry_cnt,
		.end = pairing_end_of(dqp),
	};

	report.failure = (struct failure){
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
	snprintf(report.failure.name, sizeof(report.failure.name), "%s", client->name);
	snprintf(report.failure.why, sizeof(report.failure.why), "%s", why);
	if (write(failures->write_end, &report, sizeof(report)) < 0)
		failures->lost++;
}

static void post_failure(const struct qp *qp, const char *why)
{
	post(qp, why, false);
}

static void post_stall(const struct qp *qp, const char *why)
{
	post(qp, why, true);
}

static void add_other_end(struct report *report)
{
	char *why = report->failure.why;
	const size_t len = strlen(why);
	char found[ABI_REASON_MAX];

	if (report->is_unanswered &&
	    pairing_explain(report->failure.device, &report->end, found, sizeof(found)))
		snprintf(why + len, sizeof(report->failure.why) - len,
			 ". The peer's address is ours, and shows why: %s", found);
}

static void log_failure(struct control *control, const struct failure *failure, bool is_stall)
{
	char address[IP_TEXT_MAX];
	char peer[IP_TEXT_MAX + 32] = "";
	char line[LOG_LINE_MAX];

	if (failure->has_peer)
		snprintf(peer, sizeof(peer), " to QP %u at %s", failure->peer_qpn,
			 ip_format(&failure->peer, address));
	snprintf(line, sizeof(line), "%s (pid %d): %s QP %u%s %s: %s", failure->name, failure->pid,
		 failure->device->config->name, failure->qpn, peer,
		 is_stall ? "is stuck" : "failed", failure->why);
	run_warn(control, failure->run, line);
}

static void collect(evutil_socket_t fd, short what __rte_unused, void *arg)
{
	struct control *control = arg;
	struct failures *failures = control->failures;
	struct report report;

	for (unsigned int i = 0; i < READ_BURST && read(fd, &report, sizeof(report)) > 0; i++) {
		add_other_end(&report);
		if (!report.is_stall)
			failures->recent[failures->count++ % FAILURES_KEPT] = report.failure;
		log_failure(control, &report.failure, report.is_stall);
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
	control->on_qp_failure = post_failure;
	control->on_qp_stall = post_stall;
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
