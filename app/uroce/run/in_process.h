/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce run --in-process */
#pragma once

#include "daemon.h"

/*
 * Sets the environment so that a program starts an engine of its own on the socket, which gets a
 * full path, with uroced's `options`, which end in NULL. Returns 0, or a status to exit with after
 * the cause has been reported.
 */
int in_process_enable(struct daemon_paths *paths, char *const *options);
