/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/doorbell.h"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/unit.h"

#define CLIENTS 200
#define RACED_RINGS 20000

static struct waiter waiter;
static struct dp_device device;
static struct port_queue pq = {.device = &device, .waiter = &waiter};
static struct doorbell_set set;
static struct doorbell doorbells[CLIENTS];
static uint32_t rung[CLIENTS];
static uint64_t now;

static void ring(unsigned int client)
{
	while (!abi_doorbell_ring(doorbells[client].shared, rung[client], 2))
		sched_yield();
	rung[client]++;
	if (abi_doorbell_must_wake(doorbells[client].shared))
		eventfd_write(doorbells[client].wake_fd, 1);
}

/* A round so late that every doorbell counts as idle. */
static bool late_round(void)
{
	now += 1000 * NS_PER_SECOND;
	return doorbells_poll(&set, now);
}

static int set_up(void **state __rte_unused)
{
	set = (struct doorbell_set){.waiter = &waiter, .may_park = true};
	now = monotonic_ns();
	assert_int_equal(waiter_init(&waiter, false, false) | id_table_init(&device.qps, 4), 0);
	for (unsigned int i = 0; i < CLIENTS; i++) {
		doorbells[i] = (struct doorbell){
			.shared = mmap(NULL, sizeof(struct abi_doorbell), PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			.wake_fd = eventfd(0, EFD_NONBLOCK),
			.pq = &pq,
			.set = &set,
		};
		rung[i] = 0;
		assert_int_equal(waiter_watch(&waiter, doorbells[i].wake_fd, &doorbells[i]), 0);
		doorbell_add(&doorbells[i]);
	}
	late_round();
	return 0;
}

static int tear_down(void **state __rte_unused)
{
	for (unsigned int i = 0; i < CLIENTS; i++) {
		doorbell_remove(&doorbells[i]);
		munmap(doorbells[i].shared, sizeof(struct abi_doorbell));
		close(doorbells[i].wake_fd);
	}
	id_table_fini(&device.qps);
	waiter_fini(&waiter);
	return (int)(set.polled_count + set.parked_count);
}

static void rounds_and_sleeps_do_not_touch_idle_doorbells(void **state __rte_unused)
{
	unsigned int untouchable = 0;

	for (unsigned int i = 0; i < CLIENTS; i++) {
		if (doorbells[i].parked)
			untouchable += !mprotect(doorbells[i].shared, sizeof(struct abi_doorbell),
						 PROT_NONE);
	}
	assert_int_equal(untouchable, CLIENTS - DOORBELLS_ALWAYS_POLLED);
	assert_false(late_round());
	doorbells_announce_sleep(&set);
}

static void all_that_ring_at_once_are_heard_and_parked_again(void **state __rte_unused)
{
	doorbells_announce_sleep(&set);
	for (unsigned int i = 0; i < CLIENTS; i++)
		ring(i);
	while (late_round())
		continue;
	for (unsigned int i = 0; i < CLIENTS; i++)
		assert_int_equal(doorbells[i].index, 1);
	assert_int_equal(set.polled_count, DOORBELLS_ALWAYS_POLLED);
}

static void *ring_and_wait(void *done)
{
	for (unsigned int i = 0; i < RACED_RINGS; i++) {
		const unsigned int client = i / 16 % CLIENTS;

		ring(client);
		while (doorbells[client].shared->qpns[(rung[client] - 1) % ABI_DOORBELL_SLOTS])
			sched_yield();
	}
	*(atomic_bool *)done = true;
	eventfd_write(waiter.wake_fd, 1);
	return NULL;
}

/* Each ring waits for the one before, so a lost wake-up would stop them all. */
static void no_ring_is_lost_to_parking_or_sleep(void **state __rte_unused)
{
	struct epoll_event events[WAITER_EVENTS];
	atomic_bool done = false;
	pthread_t client;

	assert_int_equal(pthread_create(&client, NULL, ring_and_wait, &done), 0);
	for (;;) {
		doorbells_announce_sleep(&set);
		atomic_thread_fence(memory_order_seq_cst);
		if (late_round())
			continue;
		if (done)
			break;
		doorbells_unpark(&set, events,
				 epoll_wait(waiter.epoll_fd, events, WAITER_EVENTS, -1));
	}
	pthread_join(client, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(rounds_and_sleeps_do_not_touch_idle_doorbells,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(all_that_ring_at_once_are_heard_and_parked_again,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(no_ring_is_lost_to_parking_or_sleep, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
