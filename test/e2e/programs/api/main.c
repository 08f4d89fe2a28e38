/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs library as a program sees it. The argument names a group of tests. */
#include <stdio.h>

#include "rig.h"

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(void);
	} groups[] = {
		{"queues", test_queues},	 {"memory", test_memory},
		{"events", test_events},	 {"extended", test_extended},
		{"transfers", test_transfers},	 {"largest", test_largest},
		{"quota", test_quota},		 {"numbers", test_numbers},
		{"scribbling", test_scribbling}, {"being_killed", test_being_killed},
		{"limits", test_limits},	 {"daemon_gone", test_daemon_gone},
		{"in_process", test_in_process}, {"stalled_port", test_stalled_port},
		{"crowd", test_crowd},		 {"sharing", test_sharing},
		{"srq_resize", test_srq_resize}, {"xrc", test_xrc},
		{"newer", test_newer},		 {"staging", test_staging},
	};

	for (size_t i = 0; argc == 2 && i < COUNT_OF(groups); i++)
		if (strcmp(argv[1], groups[i].name) == 0)
			return groups[i].run();
	fputs("usage: verbs_api GROUP\n", stderr);
	return 2;
}
