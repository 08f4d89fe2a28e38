/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/memory/hooks.h"
#include "client/memory/patch.h"
#include "support/unit.h"

#ifdef __aarch64__
#define PROT_CODE (PROT_READ | PROT_EXEC | (getauxval(AT_HWCAP2) & HWCAP2_BTI ? PROT_BTI : 0))
static const uint32_t identities[][4] = {
	{0xd65f03c0},			      /* ret */
	{0xd503245f, 0xd65f03c0},	      /* bti c; ret */
	{0xd503233f, 0xd50323bf, 0xd65f03c0}, /* paciasp; autiasp; ret */
};
#else
#define PROT_CODE (PROT_READ | PROT_EXEC)
static const uint8_t identities[][16] = {
	{0x48, 0x89, 0xf8, 0xc3},			  /* mov %rdi, %rax; ret */
	{0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x89, 0xf8, 0xc3}, /* endbr64, and the same */
};
#endif

static long twice(long value)
{
	return 2 * value;
}

static void replaces_a_function_with_any_prologue(void **state)
{
	const size_t page = (size_t)getpagesize();

	(void)state;
	for (size_t i = 0; i < sizeof(identities) / sizeof(identities[0]); i++) {
		char *text = mmap(NULL, page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		char *code = text + page - 64;
		long (*volatile function)(long) = (void *)code;

		memcpy(code, identities[i], sizeof(identities[i]));
		assert_int_equal(mprotect(text, page, PROT_CODE), 0);
		__builtin___clear_cache(code, code + sizeof(identities[i]));
		/* Without a landing pad, only a direct branch may enter a guarded page. */
		if (i > 0)
			assert_int_equal(function(21), 21);
		assert_false(patch_is_present(code));

		patch_apply(code, twice);
		assert_true(patch_is_present(code));
		assert_int_equal(function(21), 42);
		function = patch_target(code);
		assert_int_equal(function(4), 8);
		munmap(text, page);
	}
}

static void the_c_library_works_with_its_hooks(void **state)
{
	const size_t page = (size_t)getpagesize();
	char *memory;

	(void)state;
	memory_hooks_install();
	assert_non_null(patch_target(syscall));
	assert_int_equal(syscall(SYS_getpid), getpid());

	memory = mmap(NULL, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_int_equal(mprotect(memory, page, PROT_READ | PROT_WRITE), 0);
	memory[0] = 7;
	memory = mremap(memory, page, 4 * page, MREMAP_MAYMOVE);
	assert_int_equal(memory[0], 7);
	assert_int_equal(munmap(memory + 1, page), -1);
	assert_int_equal(errno, EINVAL);
	assert_int_equal(munmap(memory, 4 * page), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(replaces_a_function_with_any_prologue),
		cmocka_unit_test(the_c_library_works_with_its_hooks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
