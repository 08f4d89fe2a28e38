/* SPDX-License-Identifier: BSD-3-Clause */
/* Packets into a live QP, between posts and the passing of time. */
#include "fuzz/rig.h"

bool fuzz_one(struct input *input)
{
	static rig_step_fn *const steps[] = {
		rig_transmit,	       rig_receive_requests,
		rig_receive_responses, rig_post_send,
		rig_transmit,	       rig_receive_requests,
		rig_receive_responses, rig_post_receive,
		rig_pass_time,	       rig_poll,
		rig_disturb,	       rig_receive_repair,
	};

	return rig_run(input, steps, COUNT_OF(steps));
}
