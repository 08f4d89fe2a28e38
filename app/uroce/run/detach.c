/* SPDX-License-Identifier: BSD-3-Clause */
#include "detach.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

void detach_session(void)
{
	const int null = open("/dev/null", O_RDWR);

	setsid();
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	close(null);
}

void detach_descriptors(int one, int other)
{
	const unsigned int low = (unsigned int)MAX(MIN(one, other), STDERR_FILENO);
	const unsigned int high = (unsigned int)MAX(MAX(one, other), STDERR_FILENO);

	close_range(STDERR_FILENO + 1, low - 1, 0);
	close_range(low + 1, high - 1, 0);
	close_range(high + 1, ~0U, 0);
}
