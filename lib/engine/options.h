/* SPDX-License-Identifier: BSD-3-Clause */
/* uroced's flags and configuration file, which also set up an engine inside a program. */
#pragma once

#include <limits.h>
#include <sys/un.h>

#include "abi/control.h"
#include "engine/config_file.h"
#include "engine/engine.h"

struct options {
	enum action action;
	struct engine_config engine;
	const char *file;	  /* the one that was read, or NULL */
	struct settings settings; /* those in force: the file's, then the flags' */

	/* What `engine` points to. */
	char text[CONFIG_FILE_MAX + 1];
	char expanded[2 * PATH_MAX]; /* values that had a ~, one after another */
	size_t expanded_len;
	struct sockaddr_un default_socket;
	char default_names[LIMIT_DEVICES][ABI_NAME_MAX];
};

/*
 * `words` are the flags, and end in NULL. The options point into their strings. Without --config,
 * `default_file` is read unless it is NULL or does not exist. Returns 0 or a negative errno.
 */
int options_parse(struct options *options, char *const *words, const char *default_file,
		  struct error *error);

/* As engine_check_device(), for one device or for all. An error names the line of the port. */
int options_check_device(struct options *options, unsigned int index, struct error *error);
int options_check(struct options *options, struct error *error);

/* Prints one line to stderr, with any control characters replaced. */
void options_report(const char *prefix, const char *line);
