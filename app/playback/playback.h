/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Plays a capture back: the real transport and CM take the place of one of its hosts.
 *
 * learn/ reads the frames, groups them into conversations, and works out what happened in each.
 * host.c runs a QP and a CM, play.c steps through the frames, and the as_*.c files do what the
 * recorded program must have done. compare.c and responses.c check what comes out.
 */
#pragma once

#include "playback/host.h"
#include "playback/learn/recording.h"
#include "playback/verdict.h"

/* Starts as zeros. */
struct playback {
	struct recording recording;
	struct conversations conversations;
	struct ip_addr *hosts; /* in the order in which they appear */
	size_t host_count;
	struct machine machine;
	struct trace_progress played;

	/* The caller may set these. */
	struct trace_watcher *watcher;
	bool transcribes;	   /* what the hosts send, for playback_write() */
	bool transcribes_arrivals; /* and what they are given */
	struct records transcript;
};

/* What the capture holds of a host that can't be compared. */
struct omissions {
	const struct conversation *blocked; /* the first with an obstacle, or NULL */
	uint64_t stale;			    /* frames of messages that began before the capture */
	uint64_t unanswered;		    /* messages still open at its end */
	bool msn;			    /* the host's own, which never moves */
};

/* Each returns 0 or a negative errno. Only one playback in a process can play. */
int playback_open(struct playback *playback, const char *path, struct error *error);
int playback_play(struct playback *playback, const struct ip_addr *host, struct verdict *verdict,
		  struct omissions *omissions, struct error *error);
int playback_write(struct playback *playback, const char *path, struct error *error);

void playback_close(struct playback *playback);
