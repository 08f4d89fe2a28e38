/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "abi/message.h"
#include "engine/options.h"
#include "help.h"
#include "output.h"

#define EXIT_USAGE 2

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

/* Whoever may connect to the socket must also be able to read the sysfs files beside it. */
static void let_others_read(void)
{
	umask(umask(0) & (S_IWGRP | S_IWOTH));
}

static int run_engine(struct options *options, struct error *error)
{
	const int stop_fd = catch_stop_signals();
	struct engine *engine;
	int result;

	if (stop_fd < 0)
		return error_set(error, errno, "can't catch signals: %s", strerror(errno));
	raise_descriptor_limit();
	let_others_read();
	options->engine.log = output_log;
	result = engine_start(&options->engine, &engine, error);
	if (result)
		return result;

	sd_notifyf(0, "READY=1\nSTATUS=Listening on %s", options->engine.socket_path);
	result = engine_run(engine, stop_fd);
	sd_notify(0, "STOPPING=1");
	engine_stop(engine);
	return result ? error_set(error, -result, "the event loop failed: %s", strerror(-result))
		      : 0;
}

static int fail(int status, const struct error *error)
{
	output_error(error->text);
	return status;
}

/* True if the settings are wrong, rather than the machine or the user lacking something. */
static bool is_usage_error(int result)
{
	return result == -EINVAL || result == -ENAMETOOLONG;
}

static int run(struct options *options, struct error *error)
{
	const int result = options_check(options, error);

	if (result)
		return fail(is_usage_error(result) ? EXIT_USAGE : EXIT_FAILURE, error);
	return run_engine(options, error) ? fail(EXIT_FAILURE, error) : EXIT_SUCCESS;
}

static void print_setting(const struct setting *setting)
{
	const char *value = setting->value;
	const char *quote = "";

	if (strpbrk(value, " \t#'\""))
		quote = strchr(value, '"') ? "'" : "\"";
	printf("%s%s = %s%s%s\n", setting->option->traits & OPTION_OF_DEVICE ? "  " : "",
	       setting->option->name, quote, value, quote);
}

/*
 * The daemon may run as another user, and later. So a lack of rights is no fault, and what this
 * machine lacks just now is only a warning.
 */
static int check(struct options *options, struct error *error)
{
	for (unsigned int i = 0; i < options->engine.device_count; i++) {
		const int result = options_check_device(options, i, error);

		if (is_usage_error(result))
			return fail(EXIT_USAGE, error);
		if (result && result != -EPERM && result != -EACCES)
			options_report("uroced: warning: ", error->text);
	}
	printf("# Valid. The settings of %s%sthe flags:\n", options->file ? options->file : "",
	       options->file ? " and " : "");
	for (unsigned int i = 0; i < options->settings.count; i++)
		print_setting(&options->settings.list[i]);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	static struct options options;
	struct error error;

	abi_reserve_standard_fds();
	if (options_parse(&options, argc ? argv + 1 : argv, DEFAULT_CONFIG, &error))
		return fail(EXIT_USAGE, &error);
	switch (options.action) {
	case ACTION_RUN:
		return run(&options, &error);
	case ACTION_CHECK:
		return check(&options, &error);
	case ACTION_VERSION:
		puts("uroced " UROCE_VERSION);
		break;
	case ACTION_HELP:
		help_print();
		break;
	}
	return EXIT_SUCCESS;
}
