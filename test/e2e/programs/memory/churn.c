/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One thread maps, unmaps, protects, registers and deregisters at random, while another keeps using
 * every key that there has been, and destroys its QPs in mid-transfer. $SEED and $SECONDS choose.
 *
 * A page holds CANARY from when it is mapped until it is registered. No such page may change, and
 * no canary may turn up in what the peer reads.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "access.h"
#include "sim/random.h"

#define SLOTS 4
#define SLOT_PAGES 8
#define REGIONS 2 /* in a slot */
#define CANARY 0x77
#define SMALL 64
#define READ_WRITE (PROT_READ | PROT_WRITE)
/* Far from where the kernel would put another thread's mapping while a page is missing. */
#define QUIET_ADDRESS ((void *)0x200000000000)

struct slot {
	char *bytes;
	bool registered[SLOT_PAGES]; /* since it was mapped */
	struct ibv_mr *mrs[REGIONS];
	struct ibv_sge advertised[REGIONS];
};

static struct slot slots[SLOTS];
static pthread_mutex_t advertised_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t page;
static atomic_bool stopping;
static atomic_ulong successes, failures;

static void check_canaries(const struct slot *slot)
{
	for (size_t i = 0; i < SLOT_PAGES; i++)
		assert_true(slot->registered[i] || is_all(slot->bytes + i * page, page, CANARY));
}

static void plant_canaries(struct slot *slot, size_t first, size_t count)
{
	memset(slot->bytes + first * page, CANARY, count * page);
	memset(slot->registered + first, false, count);
}

static char *map(void *address, size_t len, int flags)
{
	char *bytes = mmap(address, len, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	assert_ptr_not_equal(bytes, MAP_FAILED);
	return bytes;
}

static void replace_pages(char *bytes, size_t len, uint64_t *random)
{
	const int move = MREMAP_MAYMOVE | MREMAP_FIXED;

	switch (random_below(random, 4)) {
	case 0:
		assert_int_equal(munmap(bytes, len), 0);
		map(bytes, len, MAP_FIXED_NOREPLACE);
		break;
	case 1:
		map(bytes, len, MAP_FIXED);
		break;
	case 2:
		assert_ptr_equal(mremap(map(NULL, len, 0), len, len, move, bytes), bytes);
		break;
	default:
		assert_int_equal(madvise(bytes, len, MADV_DONTNEED), 0);
	}
}

static void protect_for_a_while(char *bytes, size_t len, uint64_t *random)
{
	char *before = malloc(len);

	assert_int_equal(mprotect(bytes, len, PROT_READ), 0);
	memcpy(before, bytes, len);
	assert_int_equal(mprotect(bytes, len, random_below(random, 2) ? PROT_READ : PROT_NONE), 0);
	sched_yield();
	assert_int_equal(mprotect(bytes, len, PROT_READ), 0);
	assert_memory_equal(bytes, before, len);
	assert_int_equal(mprotect(bytes, len, READ_WRITE), 0);
	free(before);
}

static void deregister(struct slot *slot, size_t which)
{
	if (slot->mrs[which])
		assert_int_equal(ibv_dereg_mr(slot->mrs[which]), 0);
	slot->mrs[which] = NULL;
	if (!slot->mrs[!which])
		plant_canaries(slot, 0, SLOT_PAGES);
}

static void register_pages(struct slot *slot, size_t which, size_t first, size_t count)
{
	char *bytes = slot->bytes + first * page;

	deregister(slot, which);
	memset(bytes, PEER_BYTE, count * page);
	memset(slot->registered + first, true, count);
	slot->mrs[which] = ibv_reg_mr(rig.pd, bytes, count * page, RIG_ACCESS);
	assert_non_null(slot->mrs[which]);
	pthread_mutex_lock(&advertised_lock);
	slot->advertised[which] = bytes_of(slot->mrs[which], 0, count * page);
	pthread_mutex_unlock(&advertised_lock);
}

static void change_something(uint64_t *random)
{
	struct slot *slot = &slots[random_below(random, SLOTS)];
	const size_t first = random_below(random, SLOT_PAGES);
	const size_t count = 1 + random_below(random, SLOT_PAGES - first);
	const uint32_t choice = random_below(random, 10);

	check_canaries(slot);
	if (choice < 5) {
		register_pages(slot, choice % REGIONS, first, count);
	} else if (choice < 8) {
		replace_pages(slot->bytes + first * page, count * page, random);
		plant_canaries(slot, first, count);
	} else if (choice < 9) {
		protect_for_a_while(slot->bytes + first * page, count * page, random);
	} else {
		deregister(slot, random_below(random, REGIONS));
	}
}

/* A small send is left out: the thread that posts it reads the buffer, as for an inline one. */
static void post_some_access(uint64_t *random)
{
	static const enum access accesses[] = {PEER_WRITES, PEER_SENDS, PEER_SENDS,
					       OWNER_READS, PEER_READS, OWNER_WRITES};
	const enum access access = accesses[random_below(random, COUNT_OF(accesses))];
	const bool small = access != OWNER_WRITES && random_below(random, 2);
	const uint32_t len = small ? SMALL : RIG_BYTES;
	struct ibv_sge bytes;

	pthread_mutex_lock(&advertised_lock);
	bytes = slots[random_below(random, SLOTS)].advertised[random_below(random, REGIONS)];
	pthread_mutex_unlock(&advertised_lock);
	bytes.addr += random_below(random, bytes.length - len + 1);
	bytes.length = len;
	post_access(access, bytes);
}

static void replace_qps(void)
{
	assert_int_equal(ibv_destroy_qp(rig.sender) | ibv_destroy_qp(rig.receiver), 0);
	rig.sender = create_qp(rig.sent);
	rig.receiver = create_qp(rig.received);
	connect_qps(rig.sender, rig.receiver);
}

static void *be_the_peer(void *random)
{
	while (!stopping) {
		const uint32_t burst = 1 + random_below(random, RIG_DEPTH / 2);
		bool sound = random_below(random, 32) > 0;
		struct ibv_wc received[RIG_DEPTH];

		for (uint32_t i = 0; i < burst; i++)
			post_some_access(random);
		for (uint32_t i = 0; sound && i < burst; i++) {
			sound = next_completion(rig.sent).status == IBV_WC_SUCCESS;
			++*(sound ? &successes : &failures);
			ibv_poll_cq(rig.received, RIG_DEPTH, received);
		}
		if (!sound)
			replace_qps();
		assert_null(memchr(rig.memory.target, CANARY, RIG_BYTES));
	}
	return NULL;
}

static unsigned long setting(const char *name)
{
	const char *text = getenv(name);

	return text ? strtoul(text, NULL, 10) : 1;
}

static void no_canary_is_touched(void **state)
{
	const time_t end = time(NULL) + (time_t)setting("SECONDS");
	uint64_t random = setting("SEED"), peer_random = random_next(&random);
	unsigned long changes = 0;
	pthread_t peer;
	char *bytes;

	page = getpagesize();
	bytes = map(QUIET_ADDRESS, page * SLOTS * SLOT_PAGES, 0);
	for (size_t i = 0; i < SLOTS; i++) {
		slots[i].bytes = bytes + i * SLOT_PAGES * page;
		for (size_t which = 0; which < REGIONS; which++)
			register_pages(&slots[i], which, 0, SLOT_PAGES);
	}
	reconnect();
	assert_int_equal(pthread_create(&peer, NULL, be_the_peer, &peer_random), 0);
	for (; time(NULL) <= end || successes < 100 || failures < 100; changes++)
		change_something(&random);
	stopping = true;
	pthread_join(peer, NULL);
	for (size_t i = 0; i < SLOTS; i++) {
		check_canaries(&slots[i]);
		for (size_t which = 0; which < REGIONS; which++)
			deregister(&slots[i], which);
	}
	printf("%lu changes; %lu accesses succeeded and %lu failed\n", changes, successes,
	       failures);
}

int test_churn(void)
{
	const struct CMUnitTest tests[] = {rig_test(no_canary_is_touched)};

	setenv("CMOCKA_TEST_ABORT", "1", 1); /* the peer's thread can't jump to the runner */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
