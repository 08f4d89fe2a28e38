/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A library whose soname is libibverbs.so. While it is loaded, a dlopen() of that name, which is
 * NCCL's first try, gives it whatever the caller's run path, and dlsym() goes on to what it needs.
 */
#include <infiniband/verbs.h>

/* The linker records only a library that is used. */
static __attribute__((used)) int (*const needed)(void) = ibv_fork_init;
