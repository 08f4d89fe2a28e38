/* SPDX-License-Identifier: BSD-3-Clause */
/* The faults that a user asked for, as in "loss=1%,seed=7". uroce-impair(1) has the syntax. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"

#define IMPAIRMENT_RULES 8
#define IMPAIRMENT_TEXT_MAX 512

enum effect {
	EFFECT_LOSS,
	EFFECT_DUPLICATE,
	EFFECT_REORDER,
	EFFECT_CORRUPT,
	EFFECT_MARK,
	EFFECT_COUNT,
};

enum direction {
	DIRECTION_TX = 1,
	DIRECTION_RX = 2,
	DIRECTION_BOTH = DIRECTION_TX | DIRECTION_RX,
};

/* Both ends are included. */
struct range {
	uint64_t first;
	uint64_t last;
};

struct impairment_rule {
	enum direction direction;
	struct range opcode;
	struct range qpn; /* the destination */
	struct range psn;
	struct range nth;	  /* of the frames that match all the above, from 1 */
	_Atomic uint64_t matches; /* on all workers; counted only where `nth` is bounded */

	double chances[EFFECT_COUNT];
	uint64_t delay_ns;
};

struct impairment {
	char text[IMPAIRMENT_TEXT_MAX];
	uint64_t seed;
	unsigned int rule_count; /* 0 for "off" */
	struct impairment_rule rules[IMPAIRMENT_RULES];
};

/* Returns 0 or -EINVAL. */
int impairment_parse(struct impairment *impairment, const char *text, struct error *error);
