/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "engine/options.h"

#define EXIT_USAGE 2

static void log_line(const char *line)
{
	options_report("uroced", line);
}

/* Before any thread starts, so that all inherit the mask. */
static int catch_stop_signals(void)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Each client takes a few descriptors, and the usual soft limit is there only for select(). */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int serve(struct engine_config *config, struct error *error)
{
	const int stop_fd = catch_stop_signals();
	struct engine *engine;
	int result;

	if (stop_fd < 0)
		return error_set(error, errno, "can't catch signals: %s", strerror(errno));
	raise_descriptor_limit();
	config->log = log_line;
	result = engine_start(config, &engine, error);
	if (result)
		return result;

	result = engine_run(engine, stop_fd);
	engine_stop(engine);
	return result ? error_set(error, -result, "the event loop failed: %s", strerror(-result))
		      : 0;
}

int main(int argc, char **argv)
{
	struct options options;
	struct error error;

	if (options_parse(&options, argc, argv, &error)) {
		log_line(error.text);
		return EXIT_USAGE;
	}
	if (options.action == ACTION_HELP) {
		fputs(options_help, stdout);
	} else if (options.action == ACTION_VERSION) {
		puts("uroced " UROCE_VERSION);
	} else if (serve(&options.engine, &error)) {
		log_line(error.text);
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
