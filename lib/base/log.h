/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's log. Clients and peers can cause its lines, so only a few pass each second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct engine;
struct event;

enum log_level {
	LOG_LEVEL_ERROR = 1, /* the daemon can't do part of its job */
	LOG_LEVEL_WARNING,   /* a program's QP or request has failed */
	LOG_LEVEL_INFO,	     /* the default: a device has changed */
	LOG_LEVEL_DEBUG,     /* clients come and go */
};

struct log {
	struct event *second_ends;
	unsigned int lines[LOG_LEVEL_DEBUG + 1]; /* in this second; no level crowds out another */
	uint64_t held_back;
};

/* Takes "error", "warning", "info" or "debug", in any letter case. */
bool log_level_parse(const char *name, enum log_level *level);

/* The rest is for the control thread. */

/* Returns 0 or -ENOMEM; log_close() is due either way. */
int log_open(struct engine *engine);
void log_close(struct engine *engine);

void log_write(struct engine *engine, enum log_level level, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Counts lines that were lost before they got here. */
void log_hold_back(struct engine *engine, enum log_level level, uint64_t count);

#define engine_error(engine, ...) log_write(engine, LOG_LEVEL_ERROR, __VA_ARGS__)
#define engine_warn(engine, ...) log_write(engine, LOG_LEVEL_WARNING, __VA_ARGS__)
#define engine_log(engine, ...) log_write(engine, LOG_LEVEL_INFO, __VA_ARGS__)
#define engine_debug(engine, ...) log_write(engine, LOG_LEVEL_DEBUG, __VA_ARGS__)
