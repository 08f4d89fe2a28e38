/* SPDX-License-Identifier: BSD-3-Clause */
/* What a capture holds beside RoCE. */
#pragma once

#include "trace/read/unwrap.h"
#include "trace/words/phrase.h"

#define CONTENTS_KINDS_MAX 64

/* Starts as zeros. */
struct contents {
	struct content_kind {
		uint64_t frames;
		enum content content;
		enum wrapper wrapper;
		uint16_t number;
	} kinds[CONTENTS_KINDS_MAX]; /* the commonest first */
	unsigned int count;
	uint64_t unlisted; /* frames */
};

void contents_add(struct contents *contents, const struct envelope *envelope);

/* "TCP port 22 in VXLAN" */
struct phrase phrase_content(const struct content_kind *kind);

/* "9 ARP, 2 TCP port 22", of the commonest. Empty if there is nothing. */
struct phrase phrase_contents(const struct contents *contents);

const char *wrapper_name(enum wrapper wrapper);
