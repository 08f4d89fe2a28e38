/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * XRC domains, the only objects that clients share. A file names one, and a client proves that it
 * may join by passing a descriptor for that file.
 */
#pragma once

#include "control/object.h"
#include "transport/queue/xrc_srq.h"

struct xrcd {
	struct xrc_domain domain;
	LIST_ENTRY(xrcd) link;
	unsigned int handles;
	int file; /* keeps the inode's number from being reused; -1 for a private domain */
	dev_t filesystem;
	ino_t inode;
	LIST_HEAD(, xrc_target) targets;
};

/* One client's handle. The SRQs and the targets' handles that are made with it use it. */
struct xrcd_object {
	struct object object;
	struct xrcd *xrcd;
};

void xrcd_cmd_open(struct request *req);
