/* SPDX-License-Identifier: BSD-3-Clause */
/* A stall is a sender's silence in the middle of a message, or for as long as a pause lasts. */
#pragma once

#include "trace/pauses.h"

/* Takes each of a flow's packets. */
void stalls_add(struct flow *flow, const struct trace_frame *frame, const struct pauses *pauses,
		struct timeline *stalls);

/* Reports the stalls that pauses explain. After pauses_finish(). */
void stalls_finish(struct flow *flow, struct findings *findings);
