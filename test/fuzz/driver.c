/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs a target without libFuzzer: NAME_test COUNT [PATTERN...]
 *
 * First come the files that match, then COUNT seeded inputs: noise and damaged files in turn.
 */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "fuzz/fuzz.h"
#include "sim/random.h"

#define INPUT_MAX (128 * 1024)
#define NOISE_LEN 2048
#define DAMAGED_BYTES 8

static uint8_t bytes[INPUT_MAX];
static unsigned long seed_count;
static glob_t files;

static size_t load(const char *path)
{
	FILE *file = fopen(path, "re");
	size_t len;

	assert_non_null(file);
	len = fread(bytes, 1, sizeof(bytes), file);
	assert_true(feof(file));
	fclose(file);
	return len;
}

static size_t make_input(uint64_t random)
{
	const bool from_file = files.gl_pathc && random % 2;
	const size_t len =
		from_file ? load(files.gl_pathv[random_below(&random, files.gl_pathc)]) : NOISE_LEN;

	for (size_t i = 0; i < (from_file ? DAMAGED_BYTES : len); i++) {
		const size_t at = from_file ? random_below(&random, len) : i;

		bytes[at] = (uint8_t)random_next(&random);
	}
	return len;
}

static void the_files_do_no_harm(void **state)
{
	(void)state;
	for (size_t i = 0; i < files.gl_pathc; i++)
		fuzz_one(&(struct input){bytes, load(files.gl_pathv[i])});
}

static void seeded_inputs_get_deep_and_do_no_harm(void **state)
{
	unsigned long deep = 0;

	(void)state;
	for (unsigned long seed = 0; seed < seed_count; seed++)
		deep += fuzz_one(&(struct input){bytes, make_input(seed)});
	assert_in_range(deep, seed_count / 10, seed_count);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_files_do_no_harm),
		cmocka_unit_test(seeded_inputs_get_deep_and_do_no_harm),
	};
	int failures;

	seed_count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
	for (int i = 2; i < argc; i++)
		glob(argv[i], i > 2 ? GLOB_APPEND : 0, NULL, &files);
	fuzz_start();
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	if (!failures)
		fuzz_stop();
	globfree(&files);
	return failures;
}
