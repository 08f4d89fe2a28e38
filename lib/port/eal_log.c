/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/eal_log.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_log.h>

static struct {
	bool verbose;
	bool mutes;
	FILE *log, *errors, *nowhere;
	FILE *real_stdout, *real_stderr;
	pthread_mutex_t lock; /* any thread may log */
	char cause[160];
} capture = {.lock = PTHREAD_MUTEX_INITIALIZER};

static ssize_t remember(void *cookie, const char *text, size_t len)
{
	const char *newline = memchr(text, '\n', len);
	size_t line = newline ? (size_t)(newline - text) : len;

	(void)cookie;
	while (line > 0 && text[line - 1] == '.')
		line--;
	pthread_mutex_lock(&capture.lock);
	if (!capture.cause[0])
		(void)snprintf(capture.cause, sizeof(capture.cause), "%.*s", (int)line, text);
	pthread_mutex_unlock(&capture.lock);
	return (ssize_t)len;
}

static ssize_t take_log(void *cookie, const char *text, size_t len)
{
	const int level = rte_log_cur_msg_loglevel();

	if (level <= (int)RTE_LOG_ERR)
		remember(cookie, text, len);
	/* A critical message is DPDK's last word before it aborts. */
	if (capture.verbose || level <= (int)RTE_LOG_CRIT)
		return write(STDERR_FILENO, text, len);
	return (ssize_t)len;
}

static FILE *open_stream(cookie_write_function_t *write_function)
{
	FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_function});

	if (stream)
		setlinebuf(stream);
	return stream;
}

int eal_log_capture(bool verbose, bool owns_stdio)
{
	capture.verbose = verbose;
	capture.mutes = owns_stdio && !verbose;
	capture.log = open_stream(take_log);
	capture.errors = open_stream(remember);
	capture.nowhere = open_stream(NULL);
	if (!capture.log || !capture.errors || !capture.nowhere)
		return -ENOMEM;
	return rte_openlog_stream(capture.log);
}

void eal_log_mute(void)
{
	pthread_mutex_lock(&capture.lock);
	capture.cause[0] = '\0';
	pthread_mutex_unlock(&capture.lock);

	if (!capture.mutes)
		return;
	capture.real_stdout = stdout;
	capture.real_stderr = stderr;
	stdout = capture.nowhere;
	stderr = capture.errors;
}

void eal_log_unmute(void)
{
	if (!capture.mutes)
		return;
	stdout = capture.real_stdout;
	stderr = capture.real_stderr;
}

const char *eal_log_cause(int code)
{
	return capture.cause[0] ? capture.cause : strerror(code);
}
