/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce bench: its report, for people. */
#include <stdio.h>

#include "cli/cli.h"
#include "tests.h"

static void print_row(const struct bench_test *test, const json_t *figures)
{
	printf("%-10s %-9s %10.0f  ", test->name, test->operation, member_real(figures, "bytes"));
	if (json_object_get(figures, "gbps"))
		printf("%8.2f Gb/s  %.0f messages/s\n", member_real(figures, "gbps"),
		       member_real(figures, "messages_per_second"));
	else
		printf("%8.2f us    %s; mean %.2f, 99%% within %.2f\n",
		       member_real(figures, "median_us"),
		       test->type == UROCE_SEND ? "median, one way" : "median, round trip",
		       member_real(figures, "mean_us"), member_real(figures, "p99_us"));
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
	       member_real(phases, "registration_ms"), member_text(report, "memory"),
	       member_real(phases, "connection_ms"), member_real(phases, "teardown_ms"));
}
