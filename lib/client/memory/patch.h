/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Replacing a function of another library by writing a jump over its first instruction. Unlike
 * interposing a symbol, this also catches the library's own calls, such as those of free().
 */
#pragma once

#include <stdbool.h>

/* True if the function starts with a jump, be it ours, UCX's, libfabric's or Open MPI's. */
bool patch_is_present(const void *function);

/* Where a jump that patch_apply() wrote leads, or NULL if there is none. */
void *patch_target(void *function);

/* Does nothing where code can't be changed, and on processors other than x86-64 and AArch64. */
void patch_apply(void *function, void *replacement);

/* syscall(2), whether or not that has been replaced. */
long patch_raw_syscall(long number, const long args[6]);
