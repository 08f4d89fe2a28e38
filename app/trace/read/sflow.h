/* SPDX-License-Identifier: BSD-3-Clause */
/* The packet headers that an sFlow version 5 datagram has sampled. */
#pragma once

#include "trace/read/unwrap.h"

/* Starts as zeros, with no samples. */
struct sflow {
	struct envelope outer; /* its `rest` is the samples that are still to come */
};

/* Takes an envelope whose content is CONTENT_SFLOW. */
void sflow_start(struct sflow *sflow, const struct envelope *envelope);

/* Unwraps the next sampled packet, or returns false and leaves the envelope alone. */
bool sflow_next(struct sflow *sflow, struct envelope *envelope);
