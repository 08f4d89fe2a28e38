/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/pager.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <rte_common.h>
#include <rte_time.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "abi/control.h"

/* A thread that finds its pages resident replies within this time. */
#define PROMPT_NS 50000ULL
/* Longer waits come out of a token bucket, which holds enough to ride out a wait for a CPU. */
#define CREDIT_MAX_NS 20000000ULL
#define CREDIT_SHARE 8

struct pager {
	pthread_mutex_t lock;
	int socket;
	bool overdue; /* the last request has had no reply yet */
	uint64_t credit_ns;
	uint64_t credited_at;
};

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return rte_timespec_to_ns(&now);
}

int pager_create(struct pager **result)
{
	struct pager *pager = malloc(sizeof(*pager));
	int ends[2];

	if (!pager || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
		free(pager);
		return -errno;
	}
	*pager = (struct pager){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.socket = ends[0],
		.credit_ns = CREDIT_MAX_NS,
	};
	*result = pager;
	return ends[1];
}

void pager_destroy(struct pager *pager)
{
	if (pager)
		close(pager->socket);
	free(pager);
}

static int take_reply(struct pager *pager)
{
	int32_t error;
	const ssize_t len = recv(pager->socket, &error, sizeof(error), MSG_DONTWAIT);

	pager->overdue = len < 0 && errno == EAGAIN;
	if (pager->overdue)
		return -EAGAIN;
	return len == sizeof(error) && !error ? 0 : -EFAULT;
}

static void await_reply(struct pager *pager)
{
	const uint64_t start = now_ns();
	const uint64_t earned = (start - pager->credited_at) / CREDIT_SHARE;
	const uint64_t credit = RTE_MIN(pager->credit_ns + earned, CREDIT_MAX_NS);
	const uint64_t deadline = start + PROMPT_NS + credit;
	struct pollfd reply = {.fd = pager->socket, .events = POLLIN};
	uint64_t now = start;

	while (!reply.revents && now < deadline) {
		ppoll(&reply, 1, &(struct timespec){.tv_nsec = (long)(deadline - now)}, NULL);
		now = now_ns();
	}
	pager->credit_ns = now < deadline ? RTE_MIN(credit, deadline - now) : 0;
	pager->credited_at = now;
}

static int request(struct pager *pager, const struct abi_fault *fault)
{
	if (send(pager->socket, fault, sizeof(*fault), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return -EFAULT;
	await_reply(pager);
	return take_reply(pager);
}

/* A late reply is not used: the pages may have left again, and asking anew is quick if not. */
int pager_fault_in(struct pager *pager, uint64_t address, uint32_t len, bool write)
{
	int result;

	pthread_mutex_lock(&pager->lock);
	if (pager->overdue)
		take_reply(pager);
	result =
		pager->overdue ? -EAGAIN : request(pager, &(struct abi_fault){address, len, write});
	pthread_mutex_unlock(&pager->lock);
	return result;
}
