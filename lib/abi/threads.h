/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A process ends with its last thread, and the library's threads must not keep it alive. Nothing
 * announces that the program's threads have ended, so ours check at this interval.
 */
#pragma once

#define ABI_THREADS_LOOK_US 250000

/* Each library in a program has its own pagers, so they are known by name. */
#define ABI_PAGER_NAME "uroce-pager"

/*
 * Once the first thread has ended: how many threads there are beside the pagers. Before that, or if
 * it can't be told just now, -1.
 */
int abi_count_surviving_threads(void);
