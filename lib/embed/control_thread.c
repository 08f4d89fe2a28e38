/* SPDX-License-Identifier: BSD-3-Clause */
#include "embed/control_thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

int control_thread_parse(struct control_thread *self, char *const *words)
{
	const int result = options_parse(&self->options, words, NULL, &self->error);

	if (!result && self->options.action != ACTION_RUN)
		return error_set(&self->error, EINVAL,
				 "only uroced takes --check, --help and --version");
	return result;
}

static void *run(void *arg)
{
	struct control_thread *self = arg;
	const int result = engine_start(&self->options.engine, &self->engine, &self->error);

	pthread_setname_np(pthread_self(), "uroce-control");
	self->result = result;
	sem_post(&self->started);
	if (result)
		return NULL;
	engine_run(self->engine, self->stop_fd);
	/*
	 * A thread of the program that saw the engine's sockets close would report an error, and
	 * change the exit status. With a private descriptor table, they stay open for it.
	 */
	if (self->process_exiting)
		close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE);
	engine_stop(self->engine);
	return NULL;
}

/* The engine's other threads inherit the mask. Returns 0 or an errno. */
static int create_thread(struct control_thread *self)
{
	pthread_attr_t attributes;
	sigset_t all;
	int code;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	code = pthread_attr_setsigmask_np(&attributes, &all);
	if (!code)
		code = pthread_create(&self->thread, &attributes, run, self);
	pthread_attr_destroy(&attributes);
	return code;
}

int control_thread_start(struct control_thread *self)
{
	int code;

	sem_init(&self->started, 0, 0);
	self->stop_fd = eventfd(0, EFD_CLOEXEC);
	code = self->stop_fd < 0 ? errno : create_thread(self);
	if (code) {
		close(self->stop_fd);
		return error_set(&self->error, code, "can't start the engine's thread: %s",
				 strerror(code));
	}
	while (sem_wait(&self->started) < 0)
		continue;
	if (self->result)
		control_thread_stop(self, NULL);
	return self->result;
}

void control_thread_stop(struct control_thread *self, const struct timespec *deadline)
{
	eventfd_write(self->stop_fd, 1);
	if (pthread_timedjoin_np(self->thread, NULL, deadline) == 0)
		close(self->stop_fd);
}
