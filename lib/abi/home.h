/* SPDX-License-Identifier: BSD-3-Clause */
/* A shell leaves ~ alone in a file, in quotes and in `--flag=~/x`, where people write it too. */
#pragma once

#include <stddef.h>

/*
 * Copies a path, with the home folder in place of a leading ~ or ~USER. Returns 0, -ENAMETOOLONG,
 * or -ENOENT if there is no such folder.
 */
int abi_expand_home(const char *path, char *expanded, size_t size);
