/* SPDX-License-Identifier: BSD-3-Clause */
/* The whole engine: its devices, its workers, and the control thread that handles requests. */
#pragma once

#include "engine/listener.h"

struct engine {
	struct control control;
	struct listener listener;
	struct metrics *metrics;
	bool eal_started;
};

/* Checks a device's settings without starting anything. Returns 0 or a negative errno. */
int engine_check_device(struct engine_config *config, unsigned int index, struct error *error);

/* Checks that there are enough huge pages. Every device must have been checked first. */
int engine_check_memory(const struct engine_config *config, struct error *error);

/*
 * Starts DPDK, the ports and the workers, then listens. The caller becomes the control thread.
 * Returns 0 or a negative errno.
 */
int engine_start(const struct engine_config *config, struct engine **engine, struct error *error);

/* Runs the event loop until `stop_fd` is readable. Returns 0 or a negative errno. */
int engine_run(struct engine *engine, int stop_fd);

void engine_stop(struct engine *engine);
