/* SPDX-License-Identifier: BSD-3-Clause */
/* DPDK starts threads too, so the linker's --wrap sends this whole object's pthread_create here. */
#include "embed/last_thread.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/threads.h"

struct start {
	void *(*function)(void *arg);
	void *arg;
};

/* Each thread counts itself as it runs, so the difference never exceeds the engine's threads. */
static atomic_int threads_started, threads_ended;

static void count_end(void *unused)
{
	(void)unused;
	threads_ended++;
}

static void *run_counted(void *arg)
{
	const struct start start = *(struct start *)arg;
	void *result;

	free(arg);
	threads_started++;
	pthread_cleanup_push(count_end, NULL);
	result = start.function(start.arg);
	pthread_cleanup_pop(1);
	return result;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*function)(void *arg), void *arg)
{
	struct start *start = malloc(sizeof(*start));
	int code;

	if (!start)
		return EAGAIN;
	*start = (struct start){function, arg};
	code = __real_pthread_create(thread, attributes, run_counted, start);
	if (code)
		free(start);
	return code;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static bool program_has_ended(void)
{
	const int started = threads_started;
	const int surviving = abi_count_surviving_threads();

	return surviving > 0 && surviving == started - threads_ended;
}

static void *watch(void *unused)
{
	(void)unused;
	while (!program_has_ended())
		usleep(ABI_THREADS_LOOK_US);
	exit(EXIT_SUCCESS);
}

void last_thread_watch(void)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, watch, NULL) == 0)
		pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
