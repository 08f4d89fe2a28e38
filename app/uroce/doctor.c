/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce doctor: becomes the program that does it, and tells that where uroced is. */
#include <stdlib.h>

#include "cli/cli.h"
#include "uroce/dropins.h"

int doctor_main(int argc __attribute__((unused)), char **argv)
{
	static char uroced[PATH_MAX];

	dropins_find_daemon(uroced);
	argv[0] = uroced;
	dropins_become_helper("doctor", argv);
	return EXIT_FAILURE;
}
