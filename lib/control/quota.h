/* SPDX-License-Identifier: BSD-3-Clause */
/* What one process holds of one device, however many times it has opened it. */
#pragma once

#include "abi/control.h"
#include "control/object.h"

struct device;

struct usage {
	LIST_ENTRY(usage) link;
	pid_t pid; /* 0 for all of a user's processes that our PID namespace hides */
	uid_t uid;
	unsigned int opens;
	uint64_t held[ABI_RESOURCES];
	unsigned int object_counts[OBJECT_KINDS];
};

/* Gives each limit that is 0 its default. */
void quota_fill_defaults(uint64_t quota[ABI_RESOURCES]);

/* Returns NULL when out of memory. */
struct usage *usage_get(struct device *device, pid_t pid, uid_t uid);

/* Accepts NULL. */
void usage_put(struct usage *usage);

/* Past the process's limit it fails the request and returns false. */
bool request_charge(struct request *req, enum abi_resource resource, uint64_t amount);

static inline void usage_refund(struct usage *usage, enum abi_resource resource,
				  uint64_t amount)
{
	usage->held[resource] -= amount;
}
