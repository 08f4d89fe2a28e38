/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's segments, protection domains, regions and windows. */
#pragma once

#include "control/client.h"
#include "mem/keys.h"

struct hosted_pd {
	struct object object;
	struct domain domain;
};

/* Part of a segment. Whoever keeps `at` must hold `segment`. */
struct shared_range {
	struct object *segment;
	void *at;
};

/* Finds the memory of a queue, or refuses the call. */
bool segment_find_queue(struct call *call, const struct abi_place *place, uint64_t size,
			struct shared_range *range);

void segment_serve_add(struct call *call);
void pd_serve_alloc(struct call *call);
void mr_serve_register(struct call *call);
void mr_serve_reregister(struct call *call);
void rounds_serve_map(struct call *call);
void pager_serve_open(struct call *call);
void mw_serve_alloc(struct call *call);
