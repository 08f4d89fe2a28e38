/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker's side of abi/doorbell.h. Rounds poll only the doorbells that have rung lately. The
 * others are parked, and epoll says which of them have rung, so that no client can touch another's
 * state.
 */
#pragma once

#include "abi/doorbell.h"
#include "datapath/port_queue.h"

/* Polling so few costs less than asking epoll, so they are not parked however idle they are. */
#define DOORBELLS_ALWAYS_POLLED 4

struct doorbell {
	struct abi_doorbell *shared;
	int wake_fd;
	const struct client *client;
	struct port_queue *pq;
	struct doorbell_set *set;

	LIST_ENTRY(doorbell) link; /* unless it is parked */
	bool parked;
	uint32_t index;
	uint64_t rung_at;
	uint64_t results; /* port_queue_results() at the last poll */
	bool has_news;	  /* There has been a result since the last ring or loan. */
	uint64_t lent_at; /* 0 while the client has not lent its CPU */
};

struct doorbell_set {
	struct waiter *waiter; /* The data of its events is a doorbell, or NULL. */
	LIST_HEAD(, doorbell) polled;
	unsigned int polled_count;
	unsigned int parked_count;
	uint64_t next_epoll_at;
	bool may_park;
	bool wants_loans;
};

/* Each takes a doorbell whose `set` is filled in, and suits worker_call(). */
void doorbell_add(void *doorbell);
void doorbell_remove(void *doorbell);

/* Schedules the QPs that have rung, and serves loans. Returns true if there was anything new. */
bool doorbells_poll(struct doorbell_set *set, uint64_t now);

/* Polls again the doorbells that a sleep's events name. */
void doorbells_unpark(struct doorbell_set *set, const struct epoll_event *events, int count);

/* Asks the clients to signal when they ring. */
void doorbells_announce_sleep(struct doorbell_set *set);
