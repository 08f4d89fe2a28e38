/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce bench: its report, for people. */
#include <stdio.h>

#include "tests.h"

static double number(const json_t *object, const char *name)
{
	return json_number_value(json_object_get(object, name));
}

static void print_row(const struct bench_test *test, const json_t *figures)
{
	printf("%-10s %-9s %10.0f  ", test->name, test->operation, number(figures, "bytes"));
	if (json_object_get(figures, "gbps"))
		printf("%8.2f Gb/s  %.0f messages/s\n", number(figures, "gbps"),
		       number(figures, "messages_per_second"));
	else
		printf("%8.2f us    %s; mean %.2f, 99%% within %.2f\n",
		       number(figures, "median_us"),
		       test->type == UROCE_SEND ? "median, one way" : "median, round trip",
		       number(figures, "mean_us"), number(figures, "p99_us"));
}

void bench_print_table(json_t *report)
{
	const json_t *phases = json_object_get(report, "phases");

	printf("%-10s %-9s %10s  %8s\n", "Test", "Operation", "Bytes", "Result");
	for (size_t i = 0; i < BENCH_TESTS; i++) {
		const struct bench_test *test = &bench_tests[i];
		const json_t *figures =
			json_object_get(json_object_get(report, test->name), test->operation);

		if (figures)
			print_row(test, figures);
	}
	printf("\nRegistration %.2f ms (%s memory), connection %.2f ms, teardown %.2f ms.\n"
	       "The data was verified after each test.\n",
	       number(phases, "registration_ms"),
	       json_string_value(json_object_get(report, "memory")),
	       number(phases, "connection_ms"), number(phases, "teardown_ms"));
}
