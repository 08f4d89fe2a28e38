/* SPDX-License-Identifier: BSD-3-Clause */
/* A log that passes only a few lines each second, because clients and peers can cause them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LOG_LINE_MAX 768

struct event;
struct event_base;

enum log_level {
	LOG_LEVEL_ERROR = 1, /* the daemon can't do part of its job */
	LOG_LEVEL_WARNING,   /* a program's QP or request has failed */
	LOG_LEVEL_INFO,	     /* the default: a device has changed, or a program has probed it */
	LOG_LEVEL_DEBUG,     /* clients come and go */
};

/* A line starts with its level, as in "warning: ", unless that is info. */
typedef void log_sink(const char *line);

/* Only the thread that runs the event loop may use it. */
struct log {
	log_sink *sink;
	int socket; /* takes the lines if there is no sink */
	enum log_level level;
	struct event *interval;
	unsigned int lines[LOG_LEVEL_DEBUG + 1]; /* Each level has its own limit in an interval. */
	uint64_t suppressed;
};

/* Takes "error", "warning" or "warn", "info" or "debug", in any letter case. */
bool log_level_parse(const char *name, enum log_level *level);

/* `sink` may be NULL, and a `level` of 0 means info. Returns 0 or -ENOMEM. */
int log_open(struct log *log, struct event_base *events, log_sink *sink, enum log_level level);

/* A line is a message, and is dropped if the socket is full. The caller keeps the socket. */
int log_open_socket(struct log *log, struct event_base *events, int socket, enum log_level level);

void log_close(struct log *log);

void log_write(struct log *log, enum log_level level, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Counts lines that were lost before they reached the log. */
void log_suppress(struct log *log, enum log_level level, uint64_t count);

#define log_error(log, ...) log_write(log, LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(log, ...) log_write(log, LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(log, ...) log_write(log, LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(log, ...) log_write(log, LOG_LEVEL_DEBUG, __VA_ARGS__)
