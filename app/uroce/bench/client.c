/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce bench: the client, which connects and runs the tests. */
#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/cli.h"
#include "tests.h"

#define RETRY_US 100000

struct run {
	struct bench_end *end;
	const struct bench_options *options;
	uint32_t size;	  /* of the largest message */
	uint32_t seconds; /* of all the tests, rounded up */
	struct bench_reply reply;
	json_t *report;
	double phase_start;
};

static void plan(struct run *run)
{
	double seconds = 0;

	for (size_t i = 0; i < BENCH_TESTS; i++) {
		const uint32_t size = bench_test_size(&bench_tests[i], run->options);

		run->size = MAX(run->size, size);
		seconds += size ? bench_test_seconds(run->options) : 0;
	}
	run->seconds = (uint32_t)seconds + 1;
}

/* The member `name` of the report, which is made if need be. */
static json_t *section(json_t *parent, const char *name)
{
	if (!json_object_get(parent, name))
		json_object_set_new(parent, name, json_object());
	return json_object_get(parent, name);
}

static void end_phase(struct run *run, const char *name)
{
	json_object_set_new(section(run->report, "phases"), name,
			    json_real((cli_now() - run->phase_start) * 1e3));
}

static int register_memory(struct run *run)
{
	const size_t size = 2 * (size_t)run->size;
	int error;

	run->phase_start = cli_now();
	error = bench_take_memory(run->end, size, run->options->use_heap, UROCE_LOCAL_WRITE);
	if (error)
		return cli_fail(EXIT_FAILURE, "cannot register %zu bytes: %s", size,
				strerror(-error));
	end_phase(run, "registration_ms");
	return EXIT_SUCCESS;
}

static int try_connect(struct run *run)
{
	const struct bench_options *options = run->options;
	const struct bench_request request = {htobe64(BENCH_MAGIC), htobe32(run->size),
					      htobe32(run->seconds), htobe64(options->use_heap)};
	const struct uroce_conn_options conn_options = {
		.greeting = &request,
		.greeting_size = sizeof(request),
		.send_depth = BENCH_QUEUE_DEPTH,
		.timeout_ms = (uint32_t)(options->timeout * 1e3),
	};
	int error;

	run->phase_start = cli_now();
	error = uroce_connect(run->end->uroce, options->peer, options->port, &conn_options,
			      &run->end->conn);
	return error ? error : bench_await(run->end, UROCE_CONNECTED, options->timeout);
}

static int connect_failed(const struct bench_options *options, int error)
{
	const char *peer = options->peer;

	switch (error) {
	case -ECONNREFUSED:
		return cli_fail(EXIT_FAILURE,
				"nobody waits on port %" PRIu64 " of %s: start `uroce bench` there",
				options->port, peer);
	case -EADDRNOTAVAIL:
		return cli_fail(EXIT_FAILURE, "'%s' is neither an address nor a known name", peer);
	case -ENETUNREACH:
	case -ENODEV:
		return cli_fail(EXIT_FAILURE,
				"no route to %s leaves by this device: try `uroce doctor %s`", peer,
				peer);
	case -ETIME:
	case -ETIMEDOUT:
		return cli_fail(EXIT_FAILURE, "%s does not answer: try `uroce doctor %s`", peer,
				peer);
	default:
		return bench_broke(peer, error);
	}
}

static int connect_to_server(struct run *run)
{
	const struct bench_options *options = run->options;
	const double deadline = cli_now() + options->wait;
	int error;

	while ((error = try_connect(run)) == -ECONNREFUSED && cli_now() < deadline)
		usleep(RETRY_US);
	if (error)
		return connect_failed(options, error);
	end_phase(run, "connection_ms");

	memcpy(&run->reply, uroce_greeting(run->end->conn), sizeof(run->reply));
	if (be64toh(run->reply.magic) != BENCH_MAGIC)
		return cli_fail(EXIT_FAILURE,
				"what listens on port %" PRIu64
				" of %s is no `uroce bench` of this version",
				options->port, options->peer);
	if (!run->reply.address)
		return cli_fail(
			EXIT_FAILURE,
			"this run needs %u bytes and %u s, but %s allows %u bytes and %u s: "
			"raise --max-size or --max-seconds there",
			run->size, run->seconds, options->peer, be32toh(run->reply.max_size),
			be32toh(run->reply.max_seconds));
	return EXIT_SUCCESS;
}

static int run_tests(struct run *run)
{
	for (const struct bench_test *test = bench_tests; test < bench_tests + BENCH_TESTS;
	     test++) {
		const struct bench_trial trial = {
			.test = test,
			.end = run->end,
			.size = bench_test_size(test, run->options),
			.remote_address = be64toh(run->reply.address),
			.remote_key = (uint32_t)be64toh(run->reply.key),
		};
		int error;

		if (!trial.size)
			continue;
		error = bench_test_run(&trial,
				       section(section(run->report, test->name), test->operation));
		if (error == -EILSEQ)
			return cli_fail(EXIT_FAILURE, "the %s test's %s delivered wrong data",
					test->name, test->operation);
		if (error)
			return bench_broke(run->options->peer, error);
	}
	json_object_set_new(run->report, "verified", json_true());
	return EXIT_SUCCESS;
}

static int tear_down(struct run *run)
{
	/* A WRITE, so that its event can't be taken for that of an earlier SEND. */
	static const struct uroce_request last_write = {.type = UROCE_WRITE,
							.flags = UROCE_IMMEDIATE};
	struct bench_end *end = run->end;
	int error = bench_post(end, &last_write);

	if (!error)
		error = bench_await(end, UROCE_WRITE, run->options->timeout);
	run->phase_start = cli_now();
	if (!error) {
		uroce_disconnect(end->conn);
		error = bench_await(end, UROCE_CLOSED, run->options->timeout);
	}
	if (!error)
		error = bench_release_memory(end);
	if (error)
		return bench_broke(run->options->peer, error);
	end_phase(run, "teardown_ms");
	return EXIT_SUCCESS;
}

static void print_report(const struct run *run)
{
	if (run->options->as_json) {
		json_dumpf(run->report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
		putchar('\n');
	} else {
		bench_print_table(run->report);
	}
}

int bench_run_client(struct bench_end *end)
{
	struct run run = {
		.end = end,
		.options = end->options,
		.report = json_pack("{s:s}", "memory", end->options->use_heap ? "heap" : "mapped"),
	};
	bool failed;

	plan(&run);
	failed = register_memory(&run) || connect_to_server(&run) || run_tests(&run) ||
		 tear_down(&run);
	if (!failed)
		print_report(&run);
	json_decref(run.report);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
