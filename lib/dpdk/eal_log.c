/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk/eal_log.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_log.h>

static struct {
	bool verbose;
	pthread_mutex_t lock; /* any thread may log */
	char cause[160];
} capture = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void remember(const char *text, size_t len)
{
	const char *newline = memchr(text, '\n', len);
	size_t line = newline ? (size_t)(newline - text) : len;

	while (line > 0 && text[line - 1] == '.')
		line--;
	pthread_mutex_lock(&capture.lock);
	if (!capture.cause[0])
		(void)snprintf(capture.cause, sizeof(capture.cause), "%.*s", (int)line, text);
	pthread_mutex_unlock(&capture.lock);
}

static ssize_t take_log(void *cookie, const char *text, size_t len)
{
	const int level = rte_log_cur_msg_loglevel();

	(void)cookie;
	if (level <= (int)RTE_LOG_ERR)
		remember(text, len);
	/* A critical message is DPDK's last word before it aborts. */
	if (capture.verbose || level <= (int)RTE_LOG_CRIT)
		return write(STDERR_FILENO, text, len);
	return (ssize_t)len;
}

int eal_log_capture(bool verbose)
{
	FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = take_log});

	if (!stream)
		return -ENOMEM;
	capture.verbose = verbose;
	setlinebuf(stream);
	return rte_openlog_stream(stream);
}

void eal_log_clear(void)
{
	pthread_mutex_lock(&capture.lock);
	capture.cause[0] = '\0';
	pthread_mutex_unlock(&capture.lock);
}

const char *eal_log_cause(int code)
{
	return capture.cause[0] ? capture.cause : strerror(code);
}

int eal_error(struct error *error, int result, const char *action)
{
	const int code = result < 0 ? -result : EINVAL;

	return error_set(error, code, "DPDK could not %s (%s); " SEE_DPDK_LOG, action,
			 eal_log_cause(code));
}
