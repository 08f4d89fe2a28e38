/* SPDX-License-Identifier: BSD-3-Clause */
/* What the workers see of a device. The control thread's `struct device` embeds it. */
#pragma once

#include <sys/queue.h>

#include "abi/limits.h"
#include "mem/id_table.h"

struct dma_range;
struct gsi;
struct migration;
struct port;
struct port_queue;

struct dp_device {
	unsigned int index;
	struct port *port;
	struct id_table qps; /* of struct dp_qp, by QP number */
	struct gsi *gsi;
	struct migration *migration; /* NULL if QPs stay where they are made */
	unsigned int queue_count;
	struct port_queue *queues[LIMIT_WORKERS]; /* by worker */

	/* Only the control thread uses these: see dma.h. */
	LIST_HEAD(, dma_range) retired; /* that frames still refer to */
	uint64_t dma_mapped;
	uint64_t dma_refused;
};
