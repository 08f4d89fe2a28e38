/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce: the command line. */
#include <stdio.h>
#include <stdlib.h>

#include "uroce/commands.h"
#include "uroce/dropins.h"

/* Not 1, which would say that the capture differs. */
#define EXIT_UNPLAYABLE 2

/* These two are programs of their own, so that no other command has to load DPDK. */

static int doctor_main(int argc __attribute__((unused)), char **argv)
{
	static char uroced[PATH_MAX];

	dropins_find_daemon(uroced);
	argv[0] = uroced;
	dropins_become_helper("doctor", argv);
	return EXIT_FAILURE;
}

static int replay_main(int argc __attribute__((unused)), char **argv)
{
	dropins_become_helper("replay", argv);
	return EXIT_UNPLAYABLE;
}

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
	const char *summary;
	bool watches; /* a daemon that is there already */
} commands[] = {
	{"run", run_main, "Run a verbs program on a uroce device", false},
	{"status", status_main, "Show a daemon's devices, clients, queue pairs and counters", true},
	{"top", top_main, "Watch a daemon's traffic, drops and busiest queue pairs", true},
	{"doctor", doctor_main, "Check this host and the path to a peer, and print the cures",
	 false},
	{"bench", bench_main, "Measure latency, bandwidth and message rate between two hosts",
	 false},
	{"capture", capture_main, "Record a daemon's frames in a pcap file", true},
	{"impair", impair_main, "Lose, delay or damage a running daemon's frames on purpose", true},
	{"inspect", inspect_main, "Show the connections in a capture, and what went wrong in them",
	 false},
	{"replay", replay_main, "Let uroce play the hosts of a capture, and compare what it sends",
	 false},
};

static int help(FILE *out, int status)
{
	fputs("Usage: uroce COMMAND [ARGUMENTS]\n"
	      "       uroce --help | --version\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
	fputs("\n`uroce COMMAND --help` tells more.\n", out);
	return status;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 1)
		return help(stderr, EXIT_USAGE);
	if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
		return help(stdout, EXIT_SUCCESS);
	if (strcmp(argv[0], "--version") == 0) {
		puts("uroce " UROCE_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (strcmp(argv[0], commands[i].name) != 0)
			continue;
		if (commands[i].watches)
			run_default_to_shared_loop();
		return commands[i].main(argc, argv);
	}
	return cli_fail(EXIT_USAGE, "unknown command '%s': see `uroce --help`", argv[0]);
}

int main(int argc, char **argv)
{
	abi_reserve_standard_fds();
	cli_exit(dispatch(argc - 1, argv + 1));
}
