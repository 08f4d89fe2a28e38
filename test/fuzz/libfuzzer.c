/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives a target to libFuzzer. */
#include <stdlib.h>

#include "fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	/* Outside a test, cmocka would exit without saying what failed. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	fuzz_start();
	return atexit(fuzz_stop);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
	fuzz_one(&(struct input){bytes, len});
	return 0;
}
