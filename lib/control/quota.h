/* SPDX-License-Identifier: BSD-3-Clause */
/* What one process holds of one device, however many times it has opened it. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "abi/limits.h"

/* An object uses only those of later kinds, so this is the order in which a client's are freed. */
enum object_kind {
	OBJECT_QP,
	OBJECT_SRQ,
	OBJECT_XRCD,
	OBJECT_CQ,
	OBJECT_CHANNEL,
	OBJECT_AH,
	OBJECT_MW,
	OBJECT_MR,
	OBJECT_PD,
	OBJECT_SEGMENT,
	OBJECT_KINDS,
};

struct usage {
	LIST_ENTRY(usage) link;
	pid_t pid; /* 0 for all of a user's processes that our PID namespace hides */
	uid_t uid;
	unsigned int references;
	uint64_t object_bytes[OBJECT_KINDS];
	unsigned int object_counts[OBJECT_KINDS];
};

LIST_HEAD(usage_list, usage);

/* Gives each limit that is 0 its default. */
void quota_fill_defaults(uint64_t quota[ABI_RESOURCES]);

/* Finds or adds the process's entry. Returns NULL when out of memory. */
struct usage *usage_get(struct usage_list *list, pid_t pid, uid_t uid);

/* Accepts NULL. */
void usage_put(struct usage *usage);
