/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce replay: becomes the program that does it, so that no other command has to load DPDK. */
#include "cli/cli.h"
#include "uroce/dropins.h"

/* 1 would say that the capture differs. */
#define EXIT_UNPLAYABLE 2

int replay_main(int argc __attribute__((unused)), char **argv)
{
	dropins_become_helper("replay", argv);
	return EXIT_UNPLAYABLE;
}
