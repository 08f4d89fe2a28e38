/* SPDX-License-Identifier: BSD-3-Clause */
/* DPDK starts threads too, so the linker's --wrap sends this whole object's pthread_create here. */
#include "embed/last_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOK_EVERY_US 250000
/* In /proc/PID/stat, how many fields num_threads comes after the state. */
#define THREADS_FIELD 17

struct start {
	void *(*function)(void *arg);
	void *arg;
};

/* Each counts itself from within, so the difference is never more than there are. */
static atomic_uint threads_started, threads_ended;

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

/* The first thread stays as a zombie, and is counted, until the process ends. */
static bool program_has_ended(int stat_file)
{
	const unsigned int started = threads_started;
	char text[512] = {0};
	const char *field =
		pread(stat_file, text, sizeof(text) - 1, 0) > 0 ? strrchr(text, ')') : NULL;

	if (!field || strncmp(field, ") Z", strlen(") Z")) != 0)
		return false;
	for (int i = 0; field && i <= THREADS_FIELD; i++)
		field = strchr(field + 1, ' ');
	return field && strtoul(field, NULL, 10) == 1 + started - threads_ended;
}

static void *watch(void *arg)
{
	const int stat_file = (int)(intptr_t)arg;

	while (!program_has_ended(stat_file))
		usleep(LOOK_EVERY_US);
	exit(EXIT_SUCCESS);
}

void last_thread_watch(void)
{
	const int stat_file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
	sigset_t all, before;
	pthread_t thread;

	if (stat_file < 0)
		return;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, watch, (void *)(intptr_t)stat_file) == 0)
		pthread_detach(thread);
	else
		close(stat_file);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
