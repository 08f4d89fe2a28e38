/* SPDX-License-Identifier: BSD-3-Clause */
/* A process ends with its last thread. The engine's threads must not keep it alive. */
#pragma once

/* Starts a thread that calls exit(0), as glibc would, once only the engine's threads are left. */
void last_thread_watch(void);
