/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/core/counters.h"

static const struct {
	const char *name;
	const char *meaning;
} counters[] = {
#define X(name, meaning) {#name, meaning},
	COUNTERS(X)
#undef X
};

const char *counter_name(enum counter counter)
{
	return counters[counter].name;
}

const char *counter_meaning(enum counter counter)
{
	return counters[counter].meaning;
}
