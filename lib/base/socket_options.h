/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <sys/socket.h>

static inline int set_option(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof(value));
}

/* Only the host's root may pass the system's limit. The kernel doubles `bytes` for its overhead. */
static inline void set_buffer_size(int fd, int forced_option, int option, int bytes)
{
	if (set_option(fd, SOL_SOCKET, forced_option, bytes) < 0)
		(void)set_option(fd, SOL_SOCKET, option, bytes);
}
