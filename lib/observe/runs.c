/* SPDX-License-Identifier: BSD-3-Clause */
#include "observe/runs.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "abi/run/run.h"
#include "abi/shared_memory.h"
#include "datapath/qp.h"

/* It lasts while its follower or any of its clients is connected. */
struct run {
	LIST_ENTRY(run) link;
	uint64_t number; /* 0 for that of an engine inside a program */
	unsigned int users;
	struct abi_run *shared;
	size_t shared_size;
	bool is_followed; /* and so `log` is open */
	bool is_exclusive;
	struct log log;
};

static struct run *find(const struct control *control, uint64_t number)
{
	struct run *run;

	LIST_FOREACH(run, &control->runs, link) {
		if (run->number == number)
			break;
	}
	return run;
}

static void put(struct run *run)
{
	if (!run || --run->users)
		return;
	LIST_REMOVE(run, link);
	if (run->shared_size)
		munmap(run->shared, run->shared_size);
	free(run);
}

static void reach(const struct client *client, uint32_t milestones)
{
	if (client->run)
		atomic_fetch_or(&client->run->shared->reached, milestones);
}

static void on_first_traffic(const struct dp_qp *dqp)
{
	reach(dqp->client, 1U << ABI_MOVED_DATA);
}

int runs_open(struct control *control, struct error *error)
{
	struct run *run;

	control->on_first_traffic = on_first_traffic;
	if (!control->config.run)
		return 0;
	run = malloc(sizeof(*run));
	if (!run)
		return error_set(error, ENOMEM, "out of memory");
	*run = (struct run){.users = 1, .shared = control->config.run, .is_exclusive = true};
	LIST_INSERT_HEAD(&control->runs, run, link);
	return 0;
}

void runs_close(struct control *control)
{
	put(find(control, 0));
}

static bool map_shared(struct run *run, const struct abi_fds *fds)
{
	void *base;

	if (fds->count != 1 || abi_memory_map(fds->list[0], &base, &run->shared_size))
		return false;
	run->shared = base;
	if (run->shared_size == sizeof(*run->shared))
		return true;
	munmap(base, run->shared_size);
	return false;
}

void run_cmd_follow(struct request *req)
{
	const struct abi_follow *wanted = &req->cmd.follow;
	struct client *client = req->client;
	struct control *control = client->control;
	struct run *run;

	if (client->followed || !wanted->run || find(control, wanted->run)) {
		request_fail(req, EBUSY, "a run has one follower, and a follower one run");
		return;
	}
	run = calloc(1, sizeof(*run));
	if (!run || !map_shared(run, &req->cmd_fds)) {
		request_fail(req, run ? EINVAL : ENOMEM, "can't map the run's memory");
		free(run);
		return;
	}
	run->number = wanted->run;
	run->users = 1;
	run->is_followed = log_open_socket(&run->log, control->events, client->socket,
					   control->log.level) == 0;
	run->is_exclusive = run->is_followed && wanted->exclusive && client_is_owner(client);
	LIST_INSERT_HEAD(&control->runs, run, link);
	client->followed = run;
}

void run_cmd_add(struct request *req)
{
	reach(req->client, req->cmd.reached);
}

/* Workers read the pointer, so it stays as it is once the client can have QPs. */
void run_join(struct request *req)
{
	struct client *client = req->client;

	if (client->run || client->device)
		return;
	client->run = req->cmd.run ? find(client->control, req->cmd.run) : NULL;
	if (!client->run && client->control->config.run)
		client->run = find(client->control, 0);
	if (client->run)
		client->run->users++;
}

void run_note_request(const struct request *req)
{
	const uint32_t op = req->cmd.op;

	if (op == ABI_LIST_DEVICES)
		reach(req->client, 1U << ABI_LISTED_DEVICES);
	else if (op == ABI_OPEN)
		reach(req->client, 1U << ABI_OPENED_DEVICE);
	else if (op == ABI_CREATE_QP || op == ABI_OPEN_XRC_TARGET)
		reach(req->client, 1U << ABI_CREATED_QP);
	else if (op == ABI_MODIFY_QP && (req->cmd.modify.mask & IBV_QP_STATE) &&
		 req->cmd.modify.attr.qp_state == IBV_QPS_RTR)
		reach(req->client, 1U << ABI_CONNECTED_QP);
}

void run_leave(struct client *client)
{
	struct run *followed = client->followed;

	if (followed) {
		/* A worker may have delivered the run's only message, and not yet have said so. */
		if (followed->shared->reached >> ABI_CONNECTED_QP == 1)
			control_quiesce(client->control);
		log_close(&followed->log);
		followed->is_followed = followed->is_exclusive = false;
	}
	put(followed);
	put(client->run);
}

uint64_t run_number(const struct client *client)
{
	return client->run ? client->run->number : 0;
}

void run_warn(struct control *control, uint64_t number, const char *line)
{
	struct run *run = number ? find(control, number) : NULL;

	if (run && run->is_followed)
		log_warn(&run->log, "%s", line);
	if (!run || !run->is_exclusive)
		log_warn(&control->log, "%s", line);
}

void run_note_probe(const struct client *client, const char *line)
{
	const struct run *run = client->run;

	if (run)
		snprintf(run->shared->probes[run->shared->probe_count++ % ABI_RUN_PROBES],
			 ABI_RUN_LINE_MAX, "%.*s", ABI_RUN_LINE_MAX - 1, line);
	log_write(&client->control->log,
		  run && run->is_exclusive ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO, "%s", line);
}
