/* SPDX-License-Identifier: BSD-3-Clause */
/* The syntax of uroced.conf(5). What a value means is left to its option. */
#pragma once

#include "engine/setting.h"

#define CONFIG_FILE_MAX 65536
#define CONFIG_LINE_MAX 1024

/* Fills `settings`, whose values point into `text`. Returns 0 or a negative errno. */
int config_file_read(const char *path, char text[CONFIG_FILE_MAX + 1], struct settings *settings,
		     struct error *error);

/* Puts "PATH:LINE: " before the error's text, unless `line` is 0. */
void config_file_locate(struct error *error, const char *path, unsigned int line);
