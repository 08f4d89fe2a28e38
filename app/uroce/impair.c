/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce impair: shows or changes the faults that a running daemon injects. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "uroce/commands.h"

static const char usage[] =
	"Usage: uroce impair [--device NAME] [--socket PATH] [SPEC | off]\n\n"
	"Replaces a device's impairment, or with no SPEC shows it. A SPEC is up to 8 rules with ';'\n"
	"between them, and a rule is effects and conditions with ',' between them.\n\n"
	"  --device NAME   The device (default: the daemon's first)\n"
	"  --socket PATH   The daemon's socket (default: as for `uroce status`)\n\n"
	"Effects (a bare name means 100%):\n"
	"  loss=1%  duplicate=1%  reorder=1%  corrupt=1%  mark=1% (ECN)  delay=2ms\n"
	"Conditions (a number may be a range, as in 10-19):\n"
	"  dir=tx|rx|both  Transmitted frames (the default), received ones, or both\n"
	"  opcode=RC_ACK   By name or number\n"
	"  qp=N  psn=N     The destination QP, and the PSN\n"
	"  nth=N           Only the Nth frame that meets the other conditions\n"
	"And anywhere, seed=N (default: 1).\n\n"
	"Examples:\n"
	"  uroce impair loss=1%,seed=7\n"
	"  uroce impair 'loss,psn=1000,nth=1; delay=5ms,opcode=RC_ACK,dir=rx'\n";

static int impair(const char *path, const char *device, const char *text)
{
	struct abi_request request = {.op = ABI_IMPAIR, .impair.change = text != NULL};
	struct sockaddr_un socket;
	struct abi_reply reply;
	int error;

	if (!cli_socket(path, &socket))
		return EXIT_FAILURE;
	/* A string that is too long is sent unterminated, and the daemon reports it. */
	memcpy(request.impair.device, device, strnlen(device, ABI_NAME_MAX));
	if (text)
		memcpy(request.impair.text, text, strnlen(text, ABI_IMPAIRMENT_MAX));
	error = cli_call(socket.sun_path, &request, &reply, NULL);
	if (error == -EINVAL)
		return cli_fail(EXIT_USAGE, "%s", reply.reason);
	if (error)
		return cli_call_failed(socket.sun_path, error, &reply);
	reply.impairment[ABI_IMPAIRMENT_MAX - 1] = '\0';
	abi_make_printable(reply.impairment);
	if (!text)
		puts(reply.impairment);
	return EXIT_SUCCESS;
}

int impair_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"device", required_argument, NULL, 'd'},
		{"socket", required_argument, NULL, 's'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	const char *socket = NULL;
	const char *device = "";
	const struct option *option;

	while ((option = cli_next_option(argc, argv, ":h", options, usage))) {
		if (option->val == 'd')
			device = optarg;
		else
			socket = optarg;
	}
	if (argc - optind > 1)
		return cli_fail(EXIT_USAGE,
				"unexpected argument '%s': join the parts of a SPEC with ','",
				argv[optind + 1]);
	return impair(socket, device, argv[optind]);
}
