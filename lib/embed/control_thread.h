/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine in someone else's program: on a thread of its own, which takes none of the signals. */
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
	/* For exit: a thread that learnt of the engine's end would report it, and change the
	 * status. */
	_Atomic bool stops_unnoticed;
	sem_t started;
	pthread_t thread;
};

/* As options_parse(), with no default file. */
int control_thread_parse(struct control_thread *self, char *const *words);

/* Returns 0 once the engine listens, or a negative errno with `error` set. */
int control_thread_start(struct control_thread *self);

/* Waits for the engine's end until `deadline` on CLOCK_REALTIME, or without limit if it is NULL. */
void control_thread_stop(struct control_thread *self, const struct timespec *deadline);
