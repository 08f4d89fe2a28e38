/* SPDX-License-Identifier: BSD-3-Clause */
/* uroced's command line, which also sets up an engine inside a program. */
#pragma once

#include <sys/un.h>

#include "abi/control.h"
#include "engine/engine.h"

enum action {
	ACTION_SERVE,
	ACTION_HELP,
	ACTION_VERSION,
};

struct options {
	enum action action;
	struct engine_config engine;
	/* What `engine` points to where the user chose nothing. */
	struct sockaddr_un default_socket;
	char default_names[LIMIT_DEVICES][ABI_NAME_MAX];
};

extern const char options_help[];

/* Returns 0 or a negative errno. The options point into `argv`. */
int options_parse(struct options *options, int argc, char **argv, struct error *error);

/* Prints "WHO: LINE" to stderr as one line, whatever text of the user's it quotes. */
void options_report(const char *who, const char *line);
