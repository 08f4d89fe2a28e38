/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory that changes or stalls. The argument names a group of tests. */
#include <stdio.h>
#include <string.h>

#include "access.h"

int main(int argc, char **argv)
{
	const char *group = argc == 2 ? argv[1] : "";

	if (strcmp(group, "pinning") == 0)
		return test_pinning();
	if (strcmp(group, "churn") == 0)
		return test_churn();
	if (strcmp(group, "stalled_file") == 0)
		return test_stalled_file();
	if (strcmp(group, "hidden_file") == 0)
		return test_hidden_file();
	fputs("usage: verbs_memory pinning|churn|stalled_file|hidden_file\n", stderr);
	return 2;
}
