/* SPDX-License-Identifier: BSD-3-Clause */
/* The control socket. It appears only when the daemon is ready, so that others can wait for it. */
#pragma once

#include "control/control.h"

struct listener;

/* Looks at nothing but the text. Returns 0 or a negative errno. */
int listener_check_path(const char *path, struct error *error);

/* Makes sure that no other daemon has the path, and removes a socket that a dead one left. */
int listener_claim(struct control *control, struct listener **listener, struct error *error);

int listener_open(struct listener *listener, struct error *error);
void listener_close(struct listener *listener);
