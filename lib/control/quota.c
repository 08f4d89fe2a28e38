/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/quota.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "control/client.h"
#include "control/device.h"

static const struct {
	const char *what;
	const char *flag;
} resources[ABI_RESOURCES] = {
	[ABI_RESOURCE_QPS] = {"QPs", "--client-qps"},
	[ABI_RESOURCE_REGIONS] = {"regions", "--client-regions"},
	[ABI_RESOURCE_REGISTERED] = {"registered bytes", "--client-registered"},
	[ABI_RESOURCE_SHARED] = {"shared bytes", "--client-memory"},
};

void quota_fill_defaults(uint64_t quota[ABI_RESOURCES])
{
	const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
	const uint64_t defaults[ABI_RESOURCES] = {
		[ABI_RESOURCE_QPS] = PROCESS_SHARE(LIMIT_QP),
		[ABI_RESOURCE_REGIONS] = PROCESS_SHARE(LIMIT_MR),
		[ABI_RESOURCE_REGISTERED] = UINT64_MAX,
		/* As Linux sizes a tmpfs. */
		[ABI_RESOURCE_SHARED] = RTE_MIN(memory / 2, LIMIT_SEGMENT_BYTES),
	};

	for (enum abi_resource i = 0; i < ABI_RESOURCES; i++) {
		if (!quota[i])
			quota[i] = defaults[i];
	}
}

static struct usage *find(const struct device *device, pid_t pid, uid_t uid)
{
	struct usage *usage;

	LIST_FOREACH(usage, &device->usages, link) {
		if (usage->pid == pid && usage->uid == uid)
			break;
	}
	return usage;
}

struct usage *usage_get(struct device *device, pid_t pid, uid_t uid)
{
	struct usage *usage = find(device, pid, uid);

	if (!usage) {
		usage = malloc(sizeof(*usage));
		if (!usage)
			return NULL;
		*usage = (struct usage){.pid = pid, .uid = uid};
		LIST_INSERT_HEAD(&device->usages, usage, link);
	}
	usage->opens++;
	return usage;
}

void usage_put(struct usage *usage)
{
	if (!usage || --usage->opens)
		return;
	LIST_REMOVE(usage, link);
	free(usage);
}

bool request_charge(struct request *req, enum abi_resource resource, uint64_t amount)
{
	const struct client *client = req->client;
	const uint64_t limit = client->engine->config.quota[resource];
	uint64_t *held = &client->usage->held[resource];

	if (amount <= limit - *held) {
		*held += amount;
		return true;
	}
	request_fail(req, ENOMEM, "a process may have %" PRIu64 " %s (%s)", limit,
		    resources[resource].what, resources[resource].flag);
	/* The program gets only the errno. */
	engine_warn(client->engine, "%s (pid %d): %s", client->name, client->pid,
		    req->reply.reason);
	return false;
}
