/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The folder of a daemon that root starts for a program. The program may become any user before it
 * connects, so the folder and the socket are open to all, and the folder's name keeps others out.
 * That name is in the program's environment, and must not appear in /proc/net/unix or on a command
 * line, which everyone can read.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define SECRET_DIR_SOCKET_MODE "--socket-mode=666"

/* Makes such a folder in `parent`, which others can then pass through but not list. Sets errno. */
bool secret_dir_make(const char *parent, char path[PATH_MAX]);

/* Removes a tree, and nothing outside it even if another user changes it meanwhile. */
void secret_dir_remove(int parent_fd, const char *name);
