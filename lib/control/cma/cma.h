/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a connection manager on each device: gives it its MADs, its clock and its timer. */
#pragma once

#include "control/cma/session.h"

/* Once the devices are open. Returns 0 or -ENOMEM; call cma_stop() either way. */
int cma_start(struct control *control, struct error *error);

/* After the clients have closed, and before the workers stop. */
void cma_stop(struct control *control);

/* Call this after anything that may have moved a deadline. */
void cma_set_timers(struct cma *cma);
