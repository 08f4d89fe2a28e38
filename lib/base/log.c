/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/log.h"

#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <rte_common.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

#define LINES_A_SECOND 20

static const char *const level_names[] = {
	[LOG_LEVEL_ERROR] = "error",
	[LOG_LEVEL_WARNING] = "warning",
	[LOG_LEVEL_INFO] = "info",
	[LOG_LEVEL_DEBUG] = "debug",
};

bool log_level_parse(const char *name, enum log_level *level)
{
	if (strcasecmp(name, "warn") == 0)
		name = level_names[LOG_LEVEL_WARNING];
	for (enum log_level i = LOG_LEVEL_ERROR; i <= LOG_LEVEL_DEBUG; i++) {
		if (strcasecmp(name, level_names[i]) == 0) {
			*level = i;
			return true;
		}
	}
	return false;
}

/* Returns false if the level is not logged. */
static bool start_interval(struct log *log, enum log_level level)
{
	static const struct timeval second = {.tv_sec = 1};

	if (level > log->level)
		return false;
	if (!evtimer_pending(log->interval, NULL))
		evtimer_add(log->interval, &second);
	return true;
}

static void emit(const struct log *log, const char *line)
{
	if (log->sink)
		log->sink(line);
	else if (log->socket >= 0)
		send(log->socket, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void end_interval(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	struct log *log = arg;
	char line[LOG_LINE_MAX];

	if (log->suppressed) {
		snprintf(line, sizeof(line),
			 "warning: lines held back in the last second: %" PRIu64, log->suppressed);
		emit(log, line);
	}
	log->suppressed = 0;
	memset(log->lines, 0, sizeof(log->lines));
}

void log_suppress(struct log *log, enum log_level level, uint64_t count)
{
	if (count && start_interval(log, level))
		log->suppressed += count;
}

void log_write(struct log *log, enum log_level level, const char *format, ...)
{
	char line[LOG_LINE_MAX];
	va_list arguments;
	int used = 0;

	if (!start_interval(log, level))
		return;
	if (log->lines[level]++ >= LINES_A_SECOND) {
		log->suppressed++;
		return;
	}
	if (level != LOG_LEVEL_INFO)
		used = snprintf(line, sizeof(line), "%s: ", level_names[level]);
	va_start(arguments, format);
	vsnprintf(line + used, sizeof(line) - (size_t)used, format, arguments);
	va_end(arguments);
	emit(log, line);
}

int log_open(struct log *log, struct event_base *events, log_sink *sink, enum log_level level)
{
	*log = (struct log){.sink = sink, .socket = -1, .level = level ? level : LOG_LEVEL_INFO};
	log->interval = evtimer_new(events, end_interval, log);
	return log->interval ? 0 : -ENOMEM;
}

int log_open_socket(struct log *log, struct event_base *events, int socket, enum log_level level)
{
	const int result = log_open(log, events, NULL, level);

	log->socket = socket;
	return result;
}

void log_close(struct log *log)
{
	end_interval(-1, 0, log);
	if (log->interval)
		event_free(log->interval);
}
