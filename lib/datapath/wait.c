/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/wait.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>

#define NS_PER_SECOND 1000000000ULL

uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void waiter_wake(struct waiter *waiter)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (atomic_load_explicit(&waiter->asleep, memory_order_relaxed) &&
	    atomic_exchange(&waiter->asleep, false))
		eventfd_write(waiter->wake_fd, 1);
}

int waiter_watch(struct waiter *waiter, int fd)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};

	return epoll_ctl(waiter->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}
