/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking a range of this process's memory, as the kernel does when it pins one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Faults the range in. Returns 0, -EINVAL if it wraps, or -EFAULT if part of it is not mapped with
 * the right to read, or to write if `writable`.
 */
int client_populate(uintptr_t address, size_t length, bool writable);

/* The same check from /proc/self/maps, with no page touched, for Linux before 5.14. */
int client_check_mapped(uintptr_t address, size_t length, bool writable);
