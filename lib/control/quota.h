/* SPDX-License-Identifier: BSD-3-Clause */
/* What one process holds of one device, however many times it has opened it. */
#pragma once

#include "abi/control.h"
#include "control/object.h"

struct device;

struct account {
	LIST_ENTRY(account) link;
	pid_t pid; /* 0 for all of a user's processes that our PID namespace hides */
	uid_t uid;
	unsigned int opens;
	uint64_t held[ABI_RESOURCES];
	unsigned int object_counts[OBJECT_KINDS];
};

/* Gives each limit that is 0 its default. */
void quota_fill_defaults(uint64_t quota[ABI_RESOURCES]);

/* Returns NULL when out of memory. */
struct account *account_open(struct device *device, pid_t pid, uid_t uid);

/* Accepts NULL. */
void account_close(struct account *account);

/* Past the process's limit it refuses the call and returns false. */
bool account_charge(struct call *call, enum abi_resource resource, uint64_t amount);

static inline void account_refund(struct account *account, enum abi_resource resource,
				  uint64_t amount)
{
	account->held[resource] -= amount;
}
