/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/pager.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <rte_common.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

/* A thread that finds its pages resident replies within this time. */
#define PROMPT_NS 50000ULL
/* Longer waits come out of a token bucket, which holds enough to ride out a wait for a CPU. */
#define CREDIT_MAX_NS 20000000ULL
#define CREDIT_SHARE 8
/* Reclaim leaves pages alone that were touched this recently. */
#define RESIDENT_NS 50000000ULL
#define RESIDENT_RANGES 32
#define PAGE_MIN 4096ULL

/* Whole pages that the client has faulted in. */
struct resident {
	uint64_t start;
	uint64_t end;
	uint64_t until;
	uint32_t generation;
	bool writable;
};

struct pager {
	pthread_mutex_t lock;
	int socket;
	bool overdue; /* the last request has had no reply yet */
	uint64_t credit_ns;
	uint64_t credited_at;
	struct resident asked; /* by the last request */
	unsigned int oldest;
	struct resident resident[RESIDENT_RANGES];
};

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
	if (len != sizeof(error) || error)
		return -EFAULT;
	pager->resident[pager->oldest++ % RESIDENT_RANGES] = pager->asked;
	return 0;
}

static void await_reply(struct pager *pager)
{
	const uint64_t start = monotonic_ns();
	const uint64_t earned = (start - pager->credited_at) / CREDIT_SHARE;
	const uint64_t credit = RTE_MIN(pager->credit_ns + earned, CREDIT_MAX_NS);
	const uint64_t deadline = start + PROMPT_NS + credit;
	struct pollfd reply = {.fd = pager->socket, .events = POLLIN};
	uint64_t now = start;

	while (!reply.revents && now < deadline) {
		ppoll(&reply, 1, &(struct timespec){.tv_nsec = (long)(deadline - now)}, NULL);
		now = monotonic_ns();
	}
	pager->credit_ns = now < deadline ? RTE_MIN(credit, deadline - now) : 0;
	pager->credited_at = now;
}

static int request(struct pager *pager, struct abi_fault fault, uint32_t ahead, uint32_t generation)
{
	fault.length += ahead;
	if (send(pager->socket, &fault, sizeof(fault), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return -EFAULT;
	pager->asked = (struct resident){
		.start = fault.address & -PAGE_MIN,
		.end = (fault.address + fault.length + PAGE_MIN - 1) & -PAGE_MIN,
		.until = monotonic_ns() + RESIDENT_NS,
		.generation = generation,
		.writable = fault.write,
	};
	await_reply(pager);
	return take_reply(pager);
}

static bool is_resident(const struct pager *pager, const struct abi_fault *needed,
			uint32_t generation)
{
	const uint64_t now = monotonic_ns();

	for (unsigned int i = 0; i < RESIDENT_RANGES; i++) {
		const struct resident *range = &pager->resident[i];

		if (needed->address >= range->start && needed->address < range->end &&
		    needed->length <= range->end - needed->address && now < range->until &&
		    range->generation == generation && (range->writable || !needed->write))
			return true;
	}
	return false;
}

static int fault_in(struct pager *pager, struct abi_fault needed, uint32_t ahead,
		    uint32_t generation)
{
	int result;

	if (pager->overdue)
		take_reply(pager);
	if (is_resident(pager, &needed, generation))
		return 0;
	if (pager->overdue)
		return -EAGAIN;
	result = request(pager, needed, ahead, generation);
	/* The message may end before the page that is missing. */
	return result == -EFAULT && ahead ? request(pager, needed, 0, generation) : result;
}

int pager_fault_in(struct pager *pager, struct abi_fault needed, uint32_t ahead,
		   uint32_t generation)
{
	int result;

	pthread_mutex_lock(&pager->lock);
	result = fault_in(pager, needed, ahead, generation);
	pthread_mutex_unlock(&pager->lock);
	return result;
}
