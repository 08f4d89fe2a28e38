/* SPDX-License-Identifier: BSD-3-Clause */
/* What lies behind a range of this process's memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct backing {
	bool shared;   /* all of it is in shared mappings */
	bool pageable; /* some is in a file that is not in memory, so a fault can take any time */
};

/* For a range that has just been faulted in, for writing if `written`. */
struct backing backing_of(uintptr_t address, size_t length, bool written);
