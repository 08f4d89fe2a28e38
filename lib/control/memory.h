/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's segments, protection domains, regions and windows. */
#pragma once

#include "control/object.h"
#include "mem/keys.h"

struct pd_object {
	struct object object;
	struct domain domain;
};

/* Part of a segment. An object that keeps `at` must have `segment` among its uses. */
struct shared_range {
	struct object *segment;
	void *at;
};

/* Finds the memory of a queue, or fails the request. */
bool segment_find_queue(struct request *req, const struct abi_place *place, uint64_t size,
			struct shared_range *range);

void segment_cmd_add(struct request *req);
void pd_cmd_alloc(struct request *req);
void mr_cmd_register(struct request *req);
void mr_cmd_reregister(struct request *req);
void rounds_cmd_map(struct request *req);
void pager_cmd_open(struct request *req);
void mw_cmd_alloc(struct request *req);
