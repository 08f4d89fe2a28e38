/* SPDX-License-Identifier: BSD-3-Clause */
/* The frames of a pcap file, for cmocka tests. A file that can't be read fails the test. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Each frame is allocated at its exact length, so that a sanitizer sees any read past it. */
struct recorded_frame {
	uint8_t *bytes;
	size_t len;
};

struct recording {
	struct recorded_frame *frames;
	size_t count;
};

/* The folder pcaps/softroce. */
const char *softroce_captures(void);

/* The folder in UROCE_PUBLIC_CAPTURES, of other people's captures. Without it, skips the test. */
const char *public_captures(void);

struct recording recording_load(const char *folder, const char *file);
void recording_free(struct recording *recording);
