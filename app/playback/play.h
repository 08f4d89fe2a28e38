/* SPDX-License-Identifier: BSD-3-Clause */
/* Plays one end of one conversation, frame by frame, until it ends or something differs. */
#pragma once

#include "playback/host.h"
#include "playback/verdict.h"
#include "trace/read/progress.h"

struct play_config {
	struct machine *machine;
	const struct conversation *conversation;
	struct ip_addr address;
	uint8_t end;
	struct trace_watcher *watcher; /* or NULL */
	struct trace_progress *played;
	struct records *transcript; /* gets a copy of what the host sends, or is NULL */
	bool transcribes_arrivals;
};

/* Each returns 0 or -ENOMEM. `verdict` starts empty. */
int play(const struct play_config *config, struct verdict *verdict);

/* In place of play(), for the receivers of a UD QP's datagrams. */
int play_datagram_receiver(const struct play_config *config, struct verdict *verdict);

/* For both: counts a frame as played. */
void play_count(const struct play_config *config);

/* For both: adds a frame to the transcript, if that wants it. */
int play_transcribe(const struct play_config *config, const struct record *record, bool sent);

/* For both: moves a QP to RTS with these attributes. Returns NULL, or why it refuses. */
const char *play_ready_qp(struct host *host, const struct ibv_qp_attr *attr);
