/* SPDX-License-Identifier: BSD-3-Clause */
#include "tests.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cli/cli.h"

/*
 * A stream keeps a few batches in the queue, and only the last request of each gives an event. So
 * the program wakes about once in a millisecond, and leaves the cores to the engines.
 */
#define BATCHES 4
#define BATCH_MAX (BENCH_QUEUE_DEPTH / BATCHES)
#define BATCH_BYTES (4U << 20)

#define WARM_UP_SHARE 0.1
#define SAMPLES (1U << 20)

/* A WRITE or READ may be slow, and the transport notices for itself if the peer is silent. */
#define TRANSFER_SECONDS 3600

int bench_await(struct bench_end *end, enum uroce_type type, double seconds)
{
	struct uroce_event event;
	int error;

	do
		error = bench_next_event(end, &event, seconds);
	while (!error && !event.status && event.type != type);
	return error ? error : event.status;
}

static uint8_t *destination(const struct bench_trial *trial)
{
	return trial->end->memory + trial->size;
}

static struct uroce_request request_for(const struct bench_trial *trial, enum uroce_type type)
{
	const bool is_outgoing = type == UROCE_WRITE;

	return (struct uroce_request){
		.type = type,
		.flags = is_outgoing && trial->size <= UROCE_INLINE_MAX ? UROCE_INLINE : 0,
		.buffer = is_outgoing ? trial->end->memory : destination(trial),
		.region = trial->end->region,
		.length = trial->size,
		.remote_address = trial->remote_address,
		.remote_key = trial->remote_key,
	};
}

static int transfer(const struct bench_trial *trial, enum uroce_type type)
{
	const struct uroce_request request = request_for(trial, type);
	const int error = bench_post(trial->end, &request);

	return error ? error : bench_await(trial->end, type, TRANSFER_SECONDS);
}

static int echo(const struct bench_trial *trial)
{
	const struct uroce_request receive = request_for(trial, UROCE_RECEIVE);
	struct bench_end *end = trial->end;
	int error = bench_post(end, &receive);

	if (!error)
		error = bench_send(end, trial->size);
	return error ? error : bench_await(end, UROCE_RECEIVE, end->options->timeout);
}

static void record(json_t *figures, const char *name, double value)
{
	json_object_set_new(figures, name, json_real(value));
}

static void record_totals(json_t *figures, uint32_t size, uint64_t messages, double seconds)
{
	json_object_set_new(figures, "bytes", json_integer(size));
	json_object_set_new(figures, "messages", json_integer((json_int_t)messages));
	record(figures, "seconds", seconds);
}

static int compare_samples(const void *left, const void *right)
{
	const float a = *(const float *)left, b = *(const float *)right;

	return (a > b) - (a < b);
}

/* As in perftest, a SEND counts for half of its round trip and a READ for all of it. */
static int measure_latency(const struct bench_trial *trial, double seconds, json_t *figures)
{
	static float latest[SAMPLES];
	const bool is_echo = trial->test->type == UROCE_SEND;
	const double to_us = is_echo ? 1e6 / 2 : 1e6;
	const double start = cli_now();
	double now = start;
	uint64_t count = 0;

	do {
		const double before = now;
		const int error = is_echo ? echo(trial) : transfer(trial, trial->test->type);

		if (error)
			return error;
		now = cli_now();
		latest[count++ % SAMPLES] = (float)((now - before) * to_us);
	} while (now - start < seconds);

	const size_t kept = MIN(count, SAMPLES);

	qsort(latest, kept, sizeof(*latest), compare_samples);
	record_totals(figures, trial->size, count, now - start);
	record(figures, "mean_us", (now - start) * to_us / (double)count);
	record(figures, "median_us", latest[kept / 2]);
	record(figures, "p99_us", latest[kept * 99 / 100]);
	return 0;
}

static int post_all(struct uroce_conn *conn, const struct uroce_request *requests, int count)
{
	while (count > 0) {
		const int posted = uroce_post(conn, requests, count);

		if (posted < 0)
			return posted;
		requests += posted;
		count -= posted;
	}
	return 0;
}

/* The clock runs from the first post to the last completion. */
static int measure_stream(const struct bench_trial *trial, double seconds, json_t *figures)
{
	static struct uroce_request batch[BATCH_MAX];
	const uint32_t length = MIN(howmany(BATCH_BYTES, trial->size), BATCH_MAX);
	uint64_t posted = 0, completed = 0;

	for (uint32_t i = 0; i < length; i++) {
		batch[i] = request_for(trial, trial->test->type);
		batch[i].flags |= i + 1 < length ? UROCE_QUIET : 0;
	}

	const double start = cli_now();

	do {
		int error;

		if (!posted || (posted - completed < BATCHES && cli_now() - start < seconds)) {
			error = post_all(trial->end->conn, batch, (int)length);
			posted++;
		} else {
			error = bench_await(trial->end, trial->test->type, TRANSFER_SECONDS);
			completed++;
		}
		if (error)
			return error;
	} while (completed < posted);

	const double elapsed = cli_now() - start;
	const double per_second = (double)(completed * length) / elapsed;

	record_totals(figures, trial->size, completed * length, elapsed);
	record(figures, "gbps", per_second * trial->size * 8 / 1e9);
	record(figures, "messages_per_second", per_second);
	return 0;
}

const struct bench_test bench_tests[BENCH_TESTS] = {
	{"latency", "send", UROCE_SEND, 8, measure_latency},
	{"latency", "read", UROCE_READ, 8, measure_latency},
	{"bandwidth", "write", UROCE_WRITE, 64 << 10, measure_stream},
	{"bandwidth", "read", UROCE_READ, 64 << 10, measure_stream},
	{"rate", "write", UROCE_WRITE, 64, measure_stream},
};

uint32_t bench_test_size(const struct bench_test *test, const struct bench_options *options)
{
	if ((options->test && strcmp(options->test, test->name) != 0) ||
	    (options->operation && strcmp(options->operation, test->operation) != 0))
		return 0;
	return options->size ? options->size : test->size;
}

double bench_test_seconds(const struct bench_options *options)
{
	return options->seconds * (1 + WARM_UP_SHARE);
}

/* Makes every byte of the source one that only the timed part can bring to the destination. */
static int prepare_data(const struct bench_trial *trial)
{
	uint8_t *source = trial->end->memory;
	int error;

	for (uint32_t i = 0; i < trial->size; i++)
		source[i] = (uint8_t)random();
	error = transfer(trial, UROCE_WRITE);
	for (uint32_t i = 0; i < trial->size; i++) {
		/* All but a READ must also replace what the peer's buffer now holds. */
		if (trial->test->type != UROCE_READ)
			source[i] = ~source[i];
		destination(trial)[i] = ~source[i];
	}
	return error;
}

static int verify_data(const struct bench_trial *trial)
{
	const int error = trial->test->type == UROCE_WRITE ? transfer(trial, UROCE_READ) : 0;

	if (error)
		return error;
	return memcmp(trial->end->memory, destination(trial), trial->size) == 0 ? 0 : -EILSEQ;
}

int bench_test_run(const struct bench_trial *trial, json_t *figures)
{
	const double seconds = trial->end->options->seconds;
	int error = trial->test->measure(trial, seconds * WARM_UP_SHARE, figures);

	if (!error)
		error = prepare_data(trial);
	if (!error)
		error = trial->test->measure(trial, seconds, figures);
	return error ? error : verify_data(trial);
}
