/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce run --in-process */
#pragma once

#include <sys/un.h>

/*
 * Sets the environment so that a program starts an engine of its own on `socket`, which becomes a
 * full path, with uroced's `options`, which end in NULL. Returns 0, or a status to exit with after
 * the cause has been reported.
 */
int in_process_enable(struct sockaddr_un *socket, char *const *options);
