/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/quota.h"

#include <rte_common.h>
#include <stdlib.h>
#include <unistd.h>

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

struct usage *usage_get(struct usage_list *list, pid_t pid, uid_t uid)
{
	struct usage *usage;

	LIST_FOREACH(usage, list, link) {
		if (usage->pid == pid && usage->uid == uid)
			break;
	}
	if (!usage) {
		usage = malloc(sizeof(*usage));
		if (!usage)
			return NULL;
		*usage = (struct usage){.pid = pid, .uid = uid};
		LIST_INSERT_HEAD(list, usage, link);
	}
	usage->references++;
	return usage;
}

void usage_put(struct usage *usage)
{
	if (!usage || --usage->references)
		return;
	LIST_REMOVE(usage, link);
	free(usage);
}
