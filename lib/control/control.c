/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/control.h"

#include "datapath/worker.h"

static void do_nothing(void *arg __rte_unused)
{
}

void control_quiesce(struct control *control)
{
	for (unsigned int i = 0; i < control->worker_count; i++)
		worker_call(control->workers[i], do_nothing, NULL);
}
