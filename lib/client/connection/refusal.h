/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A library may not print, so it tells the engine why it refuses a verb, and the engine logs that.
 * Each place does so once in a process, and after that costs a lookup.
 *
 * Both macros give -`error`, leave errno alone, and may be used under any lock but that of
 * client_hold_forks(). `verb` and the format must be constants.
 */
#pragma once

#include <stdbool.h>

#define client_refuse(verb, error, ...) \
	(client_log_refusal(verb, error, false, __VA_ARGS__), -(error))

/*
 * For what programs often try on purpose, such as finding a limit. `uroce run` shows it only if the
 * program fails. EOPNOTSUPP and ENOSYS always count as such.
 */
#define client_refuse_probe(verb, error, ...) \
	(client_log_refusal(verb, error, true, __VA_ARGS__), -(error))

/* For -CLIENT_GONE. If an engine is there to hear it, the handle was an older one's or a parent's.
 */
__attribute__((cold)) void client_log_gone(void);

__attribute__((cold, format(printf, 4, 5))) void
client_log_refusal(const char *verb, int error, bool is_probe, const char *format, ...);
