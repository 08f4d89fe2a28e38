/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Wrappers take their symbols' names through asm labels, which keeps them clear of the headers'
 * fortified and large-file variants.
 */
#pragma once

#include <dlfcn.h>
#include <stdatomic.h>

/* The definition that ours hides. Other libraries' constructors may call before ours could run. */
#define NEXT(name, wrapper)                                                       \
	({                                                                        \
		static void *_Atomic cached;                                      \
		void *next = atomic_load_explicit(&cached, memory_order_relaxed); \
		if (!next)                                                        \
			cached = next = dlsym(RTLD_NEXT, name);                   \
		(typeof(&(wrapper)))next;                                         \
	})

/* NOLINTBEGIN(bugprone-macro-parentheses): types and lists of parameters take none. */
#define DEFINE(type, name, parameters)                                                     \
	__attribute__((visibility("default"))) type shim_##name parameters __asm__(#name); \
	type shim_##name parameters
/* NOLINTEND(bugprone-macro-parentheses) */
