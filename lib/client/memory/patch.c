/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Other threads may be inside the function, most likely asleep in its system call. So the patch is
 * one short jump, written with one store, and leads to a stub nearby that makes the long one.
 */
#include "client/memory/patch.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ERRNO_MAX 4095

#if defined(__x86_64__)

#define REACH ((intptr_t)INT32_MAX - 16)
#define JMP_REL32 0xe9
#define JMP_REL32_LEN 5
#define STUB_CODE 0x90900000000225ffULL /* jmp *2(%rip) */

bool patch_is_present(const void *function)
{
	const uint8_t *code = function;

	/* A short jump, an indirect one, or the movabs before a jump through a register. */
	return code[0] == JMP_REL32 || (code[0] == 0xff && code[1] == 0x25) ||
	       ((code[0] & 0xfe) == 0x48 && (code[1] & 0xf8) == 0xb8);
}

void *patch_target(void *function)
{
	uint8_t *code = function;
	int32_t distance;

	memcpy(&distance, code + 1, sizeof(distance));
	return code[0] == JMP_REL32 ? code + JMP_REL32_LEN + distance : NULL;
}

static void write_jump(void *function, intptr_t distance)
{
	volatile uint64_t *word = function;

	*word = (*word & ~0ULL << 8 * JMP_REL32_LEN) |
		(uint64_t)(uint32_t)(distance - JMP_REL32_LEN) << 8 | JMP_REL32;
}

static long enter_kernel(long number, const long args[6])
{
	register long r10 __asm__("r10") = args[3];
	register long r8 __asm__("r8") = args[4];
	register long r9 __asm__("r9") = args[5];

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

#elif defined(__aarch64__)

#define REACH (((intptr_t)1 << 27) - 16)
#define B_OPCODE 0x14000000U
#define B_OFFSET 0x03ffffffU
#define STUB_CODE 0xd61f020058000050ULL /* ldr x16, .+8; br x16 */

bool patch_is_present(const void *function)
{
	const uint32_t *code = function;

	/* A branch, or a br after any landing pad and the moves or the load of its address. */
	for (int i = 1; i <= 5; i++) {
		if ((code[i] & 0xfffffc1f) == 0xd61f0000)
			return true;
	}
	return (code[0] & ~B_OFFSET) == B_OPCODE;
}

void *patch_target(void *function)
{
	uint32_t *code = function;

	return (code[0] & ~B_OFFSET) == B_OPCODE ? code + ((int32_t)(code[0] << 6) >> 6) : NULL;
}

/*
 * This replaces any paciasp, so the return address arrives unsigned, as the replacement expects. It
 * also replaces any landing pad, which is safe because mprotect() has taken BTI off this page.
 */
static void write_jump(void *function, intptr_t distance)
{
	*(volatile uint32_t *)function = B_OPCODE | ((uint32_t)(distance / 4) & B_OFFSET);
}

static long enter_kernel(long number, const long args[6])
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = args[0];
	register long x1 __asm__("x1") = args[1];
	register long x2 __asm__("x2") = args[2];
	register long x3 __asm__("x3") = args[3];
	register long x4 __asm__("x4") = args[4];
	register long x5 __asm__("x5") = args[5];

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}

#else

#define REACH 0
#define STUB_CODE 0
#define write_jump(function, distance) ((void)0)
#define enter_kernel(number, args) ((void)(number), (void)(args), -ENOSYS)

bool patch_is_present(const void *function __attribute__((unused)))
{
	return false;
}

void *patch_target(void *function __attribute__((unused)))
{
	return NULL;
}

#endif

long patch_raw_syscall(long number, const long args[6])
{
	const long result = enter_kernel(number, args);

	if (result >= 0 || result < -ERRNO_MAX)
		return result;
	errno = (int)-result;
	return -1;
}

/* Tries below and above the function in turn, further away each time. */
static uint64_t *map_page_near(intptr_t function, size_t page)
{
	for (intptr_t away = REACH / 64; labs(away) < REACH;
	     away = away > 0 ? -away : REACH / 64 - away) {
		void *stub = mmap((void *)(function - away), page, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (stub == MAP_FAILED)
			break;
		if (labs((intptr_t)stub - function) < REACH)
			return stub;
		munmap(stub, page);
	}
	return NULL;
}

void patch_apply(void *function, void *replacement)
{
	const size_t page = (size_t)getpagesize();
	void *text = (void *)((uintptr_t)function & -page);
	const size_t len = (uintptr_t)function % page + sizeof(uint64_t);
	uint64_t *stub = map_page_near((intptr_t)function, page);

	if (!stub)
		return;
	stub[0] = STUB_CODE;
	stub[1] = (uintptr_t)replacement;
	__builtin___clear_cache((char *)stub, (char *)(stub + 2));
	if (mprotect(stub, page, PROT_READ | PROT_EXEC) < 0 ||
	    mprotect(text, len, PROT_READ | PROT_WRITE | PROT_EXEC) < 0) {
		munmap(stub, page);
		return;
	}
	write_jump(function, (intptr_t)stub - (intptr_t)function);
	__builtin___clear_cache(function, (char *)function + sizeof(uint64_t));
	mprotect(text, len, PROT_READ | PROT_EXEC);
}
