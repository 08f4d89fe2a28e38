/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/log.h"

#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>

#include "control/control.h"

#define LINES_A_SECOND 20
#define LINE_BYTES 640

static const char *const level_names[] = {
	[LOG_LEVEL_ERROR] = "error",
	[LOG_LEVEL_WARNING] = "warning",
	[LOG_LEVEL_INFO] = "info",
	[LOG_LEVEL_DEBUG] = "debug",
};

bool log_level_parse(const char *name, enum log_level *level)
{
	for (enum log_level i = LOG_LEVEL_ERROR; i <= LOG_LEVEL_DEBUG; i++) {
		if (strcasecmp(name, level_names[i]) == 0) {
			*level = i;
			return true;
		}
	}
	return false;
}

static bool is_wanted(const struct engine_config *config, enum log_level level)
{
	return config->log && level <= (config->log_level ? config->log_level : LOG_LEVEL_INFO);
}

static void start_second(struct log *log)
{
	static const struct timeval second = {.tv_sec = 1};

	if (!evtimer_pending(log->second_ends, NULL))
		evtimer_add(log->second_ends, &second);
}

static void end_second(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	struct engine *engine = arg;
	struct log *log = &engine->log;
	char line[LINE_BYTES];

	if (log->held_back) {
		snprintf(line, sizeof(line),
			 "warning: lines held back in the last second: %" PRIu64, log->held_back);
		engine->config.log(line);
	}
	*log = (struct log){.second_ends = log->second_ends};
}

void log_hold_back(struct engine *engine, enum log_level level, uint64_t count)
{
	if (count && is_wanted(&engine->config, level)) {
		start_second(&engine->log);
		engine->log.held_back += count;
	}
}

void log_write(struct engine *engine, enum log_level level, const char *format, ...)
{
	char line[LINE_BYTES];
	va_list arguments;
	int used = 0;

	if (!is_wanted(&engine->config, level))
		return;
	start_second(&engine->log);
	if (engine->log.lines[level]++ >= LINES_A_SECOND) {
		engine->log.held_back++;
		return;
	}
	if (level != LOG_LEVEL_INFO)
		used = snprintf(line, sizeof(line), "%s: ", level_names[level]);
	va_start(arguments, format);
	vsnprintf(line + used, sizeof(line) - (size_t)used, format, arguments);
	va_end(arguments);
	engine->config.log(line);
}

int log_open(struct engine *engine)
{
	engine->log.second_ends = evtimer_new(engine->events, end_second, engine);
	return engine->log.second_ends ? 0 : -ENOMEM;
}

void log_close(struct engine *engine)
{
	if (!engine->log.second_ends)
		return;
	end_second(-1, 0, engine);
	event_free(engine->log.second_ends);
}
