/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs an engine inside another program, on a thread that blocks all signals. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "engine/options.h"

struct control_thread {
	struct options options; /* filled in by the caller */
	struct engine *engine;
	struct error error;
	int result;
	int stop_fd;
	_Atomic bool process_exiting;
	sem_t started;
	pthread_t thread;
};

/* As options_parse(), with no default file. */
int control_thread_parse(struct control_thread *self, char *const *words);

/* Returns 0 once the engine listens, or a negative errno with `error` set. */
int control_thread_start(struct control_thread *self);

/* Waits for the engine's end until `deadline` on CLOCK_REALTIME, or without limit if it is NULL. */
void control_thread_stop(struct control_thread *self, const struct timespec *deadline);
