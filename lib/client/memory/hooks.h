/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells client/memory/watch.h of the system calls that unmap or protect memory.
 *
 * UCX, libfabric and Open MPI replace munmap() and its like in the C library, and have theirs call
 * syscall(). We do the same where nobody has, and watch in syscall() itself. So everyone sees every
 * call, whoever came first.
 */
#pragma once

/* Installs the hooks that are missing: another library may have removed its own. This is cheap. */
void memory_hooks_install(void);

/* Hooks the one function in which UCX bypasses syscall(). This searches the loaded libraries. */
void memory_hooks_install_in_ucx(void);
