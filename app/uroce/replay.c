/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce replay: becomes the program that does it, so that no other command has to load DPDK. */
#include <errno.h>
#include <unistd.h>

#include "cli.h"
#include "dropins.h"

/* 1 would say that the capture differs. */
#define EXIT_UNPLAYABLE 2

int replay_main(int argc __attribute__((unused)), char **argv)
{
	char path[PATH_MAX];

	if (!dropins_find_replayer(path))
		return cli_fail(
			EXIT_UNPLAYABLE,
			"cannot find uroce-replay in %s, seen from this program: install uroce again",
			BIN_TO_HELPERS);
	dropins_disable();
	argv[0] = path;
	execv(path, argv);
	return cli_fail(EXIT_UNPLAYABLE, "cannot run %s: %s", path, strerror(errno));
}
