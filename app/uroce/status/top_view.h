/* SPDX-License-Identifier: BSD-3-Clause */
/* One screen of `uroce top`, as plain text. */
#pragma once

#include <stdio.h>

#include "snapshot.h"

/* Shows what has happened in the `seconds` between two snapshots, with up to `qp_limit` QPs. */
void top_view_print(FILE *out, const struct snapshot *before, const struct snapshot *now,
		    double seconds, size_t qp_limit);
