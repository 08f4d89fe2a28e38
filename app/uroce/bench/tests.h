/* SPDX-License-Identifier: BSD-3-Clause */
/* The measurements that the client of `uroce bench` can make. */
#pragma once

#include "end.h"

struct bench_test;

/* A test under way. The end's memory holds the source of `size` bytes, and then the destination. */
struct bench_trial {
	const struct bench_test *test;
	struct bench_end *end;
	uint32_t size;
	uint64_t remote_address;
	uint32_t remote_key;
};

struct bench_test {
	const char *name;
	const char *operation;
	enum uroce_type type;
	uint32_t size; /* by default */
	int (*measure)(const struct bench_trial *trial, double seconds, json_t *figures);
};

#define BENCH_TESTS 5
#define BENCH_QUEUE_DEPTH 4096

extern const struct bench_test bench_tests[BENCH_TESTS];

/* The size of a test's messages, or 0 if the options leave the test out. */
uint32_t bench_test_size(const struct bench_test *test, const struct bench_options *options);

/* How long a test lasts, with its warm-up. */
double bench_test_seconds(const struct bench_options *options);

/* Warms up, measures and verifies. Returns 0, -EILSEQ for wrong data, or another negative errno. */
int bench_test_run(const struct bench_trial *trial, json_t *figures);

/* Passes over events until one of `type` comes. Returns its status, or that of one that failed. */
int bench_await(struct bench_end *end, enum uroce_type type, double seconds);
