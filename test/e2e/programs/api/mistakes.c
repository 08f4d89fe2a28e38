/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program that goes only so far, or makes the mistake that its argument names. It checks what the
 * verbs return, and its caller checks the log. It never cleans up.
 */
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

static void do_nothing(void)
{
}

static void list_devices(void)
{
	ibv_free_device_list(ibv_get_device_list(NULL));
}

static void open_only(void)
{
	rig.context = open_device();
	assert_non_null(rig.context);
}

static void create_only(void)
{
	open_only();
	rig.pd = ibv_alloc_pd(rig.context);
	create_qp(ibv_create_cq(rig.context, 1, NULL, NULL, 0));
}

static void connect_only(void)
{
	rig_open(NULL);
}

static void send_one(void)
{
	rig_open(NULL);
	deliver(rig.sender, rig.receiver, 1);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{"nothing", do_nothing}, {"list", list_devices},    {"open", open_only},
		{"create", create_only}, {"connect", connect_only}, {"send", send_one},
	};

	for (size_t i = 0; argc > 1 && i < COUNT_OF(cases); i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			_exit(argc > 2 ? EXIT_FAILURE : EXIT_SUCCESS);
		}
	}
	fputs("usage: verbs_mistakes CASE [fail]\n", stderr);
	return 2;
}
