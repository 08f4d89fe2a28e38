/* SPDX-License-Identifier: BSD-3-Clause */
/* A daemon's state at one moment. */
#pragma once

#include "abi/status.h"
#include "cli/cli.h"

#define ANY_DEVICE SIZE_MAX
#define ANY_PID 0

struct snapshot {
	json_t *status; /* all but the QPs */
	size_t qp_count;
	struct abi_qp_status *qps; /* the busiest first, then those that have failed */
};

/* Returns 0, or a negative errno for cli_call_failed(). */
int snapshot_take(struct snapshot *snapshot, const char *socket, struct abi_reply *reply);
void snapshot_free(struct snapshot *snapshot);

/* Forgets what belongs to other processes. ANY_PID keeps all. */
void snapshot_keep_pid(struct snapshot *snapshot, pid_t pid);

/* A new array of the device's first `limit` QPs. `total`, unless NULL, gets how many it has. */
json_t *snapshot_list_qps(const struct snapshot *snapshot, size_t device, size_t limit,
			  size_t *total);
