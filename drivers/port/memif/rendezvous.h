/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the two ends of a memif path find each other. PATH.lock has a lock for each of the two, and
 * one for the end that listens on PATH. Functions return 0 or a negative errno.
 */
#pragma once

#include <sys/un.h>

#include "base/error.h"

struct rendezvous {
	struct sockaddr_un address;
	char lock_path[sizeof(struct sockaddr_un) + sizeof(".lock")];
	int lock;
	int listener;	  /* -1 unless we listen */
	unsigned int end; /* 0 or 1 */
};

int rendezvous_check(const char *path, struct error *error);

/* Claims one of the two ends. Call rendezvous_leave() whatever the result. */
int rendezvous_join(struct rendezvous *rendezvous, const char *path, struct error *error);
void rendezvous_leave(struct rendezvous *rendezvous);

/* Sets `peer` to a socket that does not block, or to -1 while no peer that we trust is there. */
int rendezvous_connect(struct rendezvous *rendezvous, int *peer, struct error *error);
