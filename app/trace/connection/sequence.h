/* SPDX-License-Identifier: BSD-3-Clause */
/* Follows a flow's PSNs: which packets are new, which are sent again, and which are missing. */
#pragma once

#include "trace/connection/flow.h"

void sequence_add(struct flow *flow, const struct trace_frame *frame, struct findings *findings);

/* Reports what only the end of the capture can settle. */
void sequence_finish(struct flow *flow, struct findings *findings);
