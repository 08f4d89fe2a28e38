/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce bench: latency, bandwidth and message rate between two hosts. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests.h"
#include "uroce/commands.h"

#define SIZE_MAX_BYTES (1U << 30)
#define SECONDS_MIN 0.001
#define SECONDS_MAX 86400

static const char usage[] =
	"Usage: uroce bench [OPTIONS]           waits for one peer\n"
	"       uroce bench ADDRESS [OPTIONS]   measures against the peer that waits there\n\n"
	"Measures latency, bandwidth and message rate, and verifies the data.\n\n"
	"With an ADDRESS:\n"
	"  --test latency|bandwidth|rate, --operation send|write|read\n"
	"                     Only the rows of the table that match\n"
	"  --size BYTES       Of a message, as in 512, 64K or 1M (default: 8, 64K and 64)\n"
	"  --seconds N        For each row of the table (default: 1)\n"
	"  --heap             Ordinary memory at both ends, instead of uroce_alloc()'s\n"
	"  --json             The results as one JSON object\n"
	"Without:\n"
	"  --max-size BYTES   The largest message that a peer may ask for (default: 64M)\n"
	"  --max-seconds N    The longest run that a peer may ask for (default: 600)\n"
	"At either end:\n"
	"  --cm-port N        Where the two meet (default: 7470)\n"
	"  --wait SECONDS     For the other end to start (default: 300, or 2 with an ADDRESS)\n"
	"  --timeout SECONDS  For a silent peer (default: 5)\n"
	"  --device NAME      (default: the first)\n"
	"  --socket PATH      The daemon's socket (default: as for `uroce status`)\n\n"
	"Examples:\n"
	"  uroce bench                  # on 192.0.2.1\n"
	"  uroce bench 192.0.2.1        # on another host\n"
	"  uroce bench 192.0.2.1 --test bandwidth --size 1M --seconds 5 --json\n";

#define CLIENT_OPTIONS "tozsHj"
#define SERVER_OPTIONS "ZS"

static const struct option known[] = {
	{"test", required_argument, NULL, 't'},
	{"operation", required_argument, NULL, 'o'},
	{"size", required_argument, NULL, 'z'},
	{"seconds", required_argument, NULL, 's'},
	{"heap", no_argument, NULL, 'H'},
	{"json", no_argument, NULL, 'j'},
	{"max-size", required_argument, NULL, 'Z'},
	{"max-seconds", required_argument, NULL, 'S'},
	{"cm-port", required_argument, NULL, 'p'},
	{"wait", required_argument, NULL, 'w'},
	{"timeout", required_argument, NULL, 'T'},
	{"device", required_argument, NULL, 'd'},
	{"socket", required_argument, NULL, 'k'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

/* These two parse `optarg`, and exit if it is bad. */
static double read_seconds(const char *name)
{
	char *end;
	const double value = strtod(optarg, &end);

	if (!*end && value >= SECONDS_MIN && value <= SECONDS_MAX)
		return value;
	exit(cli_fail(EXIT_USAGE, "--%s takes seconds from %g to %d, not '%s'", name, SECONDS_MIN,
		      SECONDS_MAX, optarg));
}

static uint32_t read_size(const char *name)
{
	static const char suffixes[] = "KMG";
	char *end;
	const unsigned long long value = strtoull(optarg, &end, 10);
	const char *suffix = *end ? strchr(suffixes, toupper((unsigned char)*end)) : NULL;
	const unsigned int shift = suffix ? 10 * (suffix - suffixes + 1) : 0;

	if (isdigit((unsigned char)*optarg) && !end[suffix != NULL] && value &&
	    value <= SIZE_MAX_BYTES >> shift)
		return (uint32_t)value << shift;
	exit(cli_fail(EXIT_USAGE, "--%s takes a size from 1 to 1G, as in 512 or 64K, not '%s'",
		      name, optarg));
}

static void set_option(struct bench_options *options, const struct option *option)
{
	switch (option->val) {
	case 'z':
		options->size = read_size(option->name);
		break;
	case 'Z':
		options->max_size = read_size(option->name);
		break;
	case 'S':
		options->max_seconds = cli_count(option, UINT32_MAX);
		break;
	case 'p':
		options->port = cli_count(option, UINT16_MAX);
		break;
	case 's':
		options->seconds = read_seconds(option->name);
		break;
	case 'w':
		options->wait = read_seconds(option->name);
		break;
	case 'T':
		options->timeout = read_seconds(option->name);
		break;
	case 't':
		options->test = optarg;
		break;
	case 'o':
		options->operation = optarg;
		break;
	case 'd':
		options->device.device = optarg;
		break;
	case 'k':
		options->device.socket = optarg;
		break;
	case 'H':
		options->use_heap = true;
		break;
	case 'j':
		options->as_json = true;
		break;
	}
}

static bool selects_a_test(const struct bench_options *options)
{
	for (size_t i = 0; i < BENCH_TESTS; i++)
		if (bench_test_size(&bench_tests[i], options))
			return true;
	return false;
}

static int open_and_run(const struct bench_options *options)
{
	struct bench_end end = {.options = options};
	struct sockaddr_un socket;
	int error, status;

	if (!cli_socket(options->device.socket, &socket))
		return EXIT_FAILURE;
	/* The library would wait for a stopped daemon without a word. */
	error = cli_call(socket.sun_path, &(struct abi_request){.op = ABI_LIST_DEVICES},
			 &(struct abi_reply){0}, NULL);
	/* With `uroce run --in-process` there is none until the library starts it. */
	if (!error || cli_is_absent(error))
		error = uroce_open(&options->device, &end.uroce);
	if (error == -ENODEV)
		return cli_fail(EXIT_FAILURE, "there is no such device: `uroce status` lists them");
	if (error)
		return cli_call_failed(socket.sun_path, error, &(struct abi_reply){0});
	status = options->peer ? bench_run_client(&end) : bench_run_server(&end);
	uroce_close(end.uroce);
	if (end.on_heap)
		free(end.memory);
	return status;
}

int bench_main(int argc, char **argv)
{
	struct bench_options options = {
		.port = 7470, .timeout = 5, .seconds = 1, .max_size = 64 << 20, .max_seconds = 600};
	const char *client_option = NULL, *server_option = NULL;
	const struct option *option;

	while ((option = cli_next_option(argc, argv, ":h", known, usage))) {
		set_option(&options, option);
		if (strchr(CLIENT_OPTIONS, option->val))
			client_option = option->name;
		if (strchr(SERVER_OPTIONS, option->val))
			server_option = option->name;
	}
	cli_limit_arguments(argc, argv, 1);
	options.peer = argv[optind];
	if (options.peer ? server_option : client_option)
		return cli_fail(EXIT_USAGE, "--%s is for the end %s an ADDRESS",
				options.peer ? server_option : client_option,
				options.peer ? "without" : "with");
	if (!selects_a_test(&options))
		return cli_fail(EXIT_USAGE, "there is no such test: see `uroce bench --help`");
	if (options.wait == 0)
		options.wait = options.peer ? 2 : 300;
	return open_and_run(&options);
}
