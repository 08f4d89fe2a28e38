/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a path of an RDMA device's really leads. All of these preserve errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define REDIRECT_MAX 512
#define REDIRECTED_AT(dir) redirect(dir, path, (char[REDIRECT_MAX]){0})
#define REDIRECTED REDIRECTED_AT(AT_FDCWD)

#define CLASS_FOLDER "/sys/class"

/* Returns `path`, which is seen from `dir` as by openat(), or its real name in `buffer`. */
const char *redirect(int dir, const char *path, char buffer[REDIRECT_MAX]);

/* For a path that starts with what redirect() gave, how much precedes the program's name. Else 0.
 */
size_t redirect_prefix(const char *path);

bool is_class_folder(int dir);

/* Whether the daemon has this absolute path, and the kernel has not. */
bool is_only_ours(const char *path);
