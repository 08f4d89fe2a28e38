/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/memory/watch.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#define ROUND_POLL_NS 10000

/*
 * A forked child finds this zeroed: empty and unlocked. Changing the tree takes both locks, so a
 * call that touches no region never waits behind one that waits for the engine. Nothing allocates
 * under either, and signals are blocked meanwhile, since a handler may unmap memory too.
 */
static struct registry {
	mtx_t change_lock;
	mtx_t tree_lock;
	struct interval *_Atomic root;
} * _Atomic registry;

struct update {
	const struct watch_change *change;
	bool done; /* the system call has been made */
	SLIST_HEAD(, watch_set) changed;
};

struct copy {
	const struct watch_set *set;
	const struct abi_cqe *cqe;
};

static void create_registry(void)
{
	void *page = mmap(NULL, sizeof(*registry), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return;
	madvise(page, sizeof(*registry), MADV_WIPEONFORK);
	registry = page;
}

/*
 * An exiting thread calls madvise() on its stack after ThreadSanitizer has dropped its state, and
 * would crash in the pthread functions that the sanitizer intercepts. Returns the old signal mask.
 */
static uint64_t lock(mtx_t *mutex)
{
	const uint64_t all = UINT64_MAX;
	uint64_t signals;

	syscall(SYS_rt_sigprocmask, (long)SIG_BLOCK, &all, &signals, sizeof(signals));
	(void)mtx_lock(mutex);
	return signals;
}

static void unlock(mtx_t *mutex, uint64_t signals)
{
	(void)mtx_unlock(mutex);
	syscall(SYS_rt_sigprocmask, (long)SIG_SETMASK, &signals, NULL, sizeof(signals));
}

static void renew_generation(struct watch *watch)
{
	struct abi_holes *holes = watch->holes->address;

	holes->generation = ++watch->set->generation;
}

static void set_listed(struct watch *watch, bool listed)
{
	struct watch_set *set = watch->set;
	const uint64_t signals = lock(&registry->change_lock);

	(void)mtx_lock(&registry->tree_lock);
	if (listed) {
		if (watch->pageable)
			renew_generation(watch);
		registry->root = interval_insert(registry->root, &watch->range);
		LIST_INSERT_HEAD(&set->watches, watch, link);
	} else {
		registry->root = interval_remove(registry->root, &watch->range);
		LIST_REMOVE(watch, link);
		set->with_holes -= watch_has_holes(watch);
	}
	(void)mtx_unlock(&registry->tree_lock);
	unlock(&registry->change_lock, signals);
}

static void unmap_rounds(struct watch_set *set)
{
	for (unsigned int i = 0; i < LIMIT_WORKERS && set->rounds[i]; i++) {
		munmap((void *)set->rounds[i], sizeof(struct abi_rounds));
		set->rounds[i] = NULL;
	}
}

int watch_open(struct watch_set *set, uint32_t worker_count)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct abi_request request = {.op = ABI_MAP_ROUNDS};
	struct abi_fds fds = {0};
	struct abi_reply reply;
	int error;

	pthread_once(&once, create_registry);
	if (!registry)
		return -ENOMEM;
	error = client_call_fds(set->pool->connection, &request, NULL, &reply, &fds);
	if (!error && fds.count != worker_count)
		error = -EMFILE;
	for (unsigned int i = 0; !error && i < fds.count; i++) {
		const void *page = mmap(NULL, sizeof(struct abi_rounds), PROT_READ, MAP_SHARED,
					fds.list[i], 0);

		if (page == MAP_FAILED)
			error = -errno;
		else
			set->rounds[i] = page;
	}
	abi_fds_close(&fds);
	set->is_host = reply.is_host;
	if (error)
		unmap_rounds(set);
	return error;
}

int watch_create(struct watch_set *set, struct abi_region *region, bool shared,
		 struct watch **result)
{
	const bool on_demand = region->access & IBV_ACCESS_ON_DEMAND;
	struct watch *watch;
	int error;

	*result = NULL;
	/* An engine in this process can't bypass page protection, so it needs no holes. */
	if (on_demand && set->is_host)
		return 0;
	watch = malloc(sizeof(*watch));
	if (!watch)
		return -ENOMEM;
	*watch = (struct watch){
		.range = {.start = region->address, .end = region->address + region->length},
		.set = set,
		.shared = shared,
		.pageable = region->pageable,
		.on_demand = on_demand,
	};
	error = shm_pool_get(set->pool, abi_holes_size(region->length), &watch->holes);
	if (error) {
		free(watch);
		return error;
	}
	region->holes = watch->holes->place;
	set_listed(watch, true);
	*result = watch;
	return 0;
}

void watch_destroy(struct watch *watch)
{
	if (!watch)
		return;
	set_listed(watch, false);
	shm_pool_put(watch->set->pool, watch->holes);
	free(watch);
}

void watch_close(struct watch_set *set)
{
	struct watch *next;

	for (struct watch *watch = LIST_FIRST(&set->watches); watch; watch = next) {
		next = LIST_NEXT(watch, link);
		watch_destroy(watch);
	}
	unmap_rounds(set);
}

bool watch_has_holes(const struct watch *watch)
{
	return abi_holes_exist(watch->holes->address);
}

bool watch_is_idle(void)
{
	return !registry || !registry->root;
}

/* Waits for other threads' rounds and copies. This thread's own, under a signal, can't end. */
static void await_accesses(const struct watch_set *set)
{
	struct pollfd hang_up = {.fd = set->pool->connection->fd, .events = POLLRDHUP};

	for (uint32_t i = 0; i < LIMIT_WORKERS && set->rounds[i]; i++) {
		const struct abi_rounds *rounds = set->rounds[i];
		const uint64_t seen = rounds->sequence;

		if (seen % 2 == 0 || (set->is_host && rounds->thread == pthread_self()))
			continue;
		while (rounds->sequence == seen && !hang_up.revents)
			ppoll(&hang_up, 1, &(struct timespec){.tv_nsec = ROUND_POLL_NS}, NULL);
	}
	for (unsigned int i = 0; i < WATCH_COPIERS; i++) {
		while (set->copiers[i].thread && set->copiers[i].thread != pthread_self())
			sched_yield();
	}
}

static bool update_holes(struct watch *watch, const struct update *update)
{
	struct abi_hole hole = update->change->hole;
	const bool had_holes = watch_has_holes(watch);

	hole.start = MAX(hole.start, watch->range.start);
	hole.end = MIN(hole.end, watch->range.end);
	/* Another thread may have mapped and registered the addresses since they were unmapped. */
	if (watch->on_demand || (update->done && hole.kind == ABI_HOLE_UNMAPPED) ||
	    (update->change->spares_shared && watch->shared) ||
	    !abi_holes_update(watch->holes->address, watch->range.end - watch->range.start, &hole,
			      update->done))
		return false;
	watch->set->with_holes += watch_has_holes(watch) - had_holes;
	region_cache_evict(watch->set->cache, watch->key);
	return true;
}

static bool update_watch(struct interval *range, void *arg)
{
	struct watch *watch = (struct watch *)range;
	struct watch_set *set = watch->set;
	struct update *update = arg;
	bool changed = update_holes(watch, update);

	/* The pager's earlier replies are out of date, and a round may be acting on one. */
	if (watch->pageable && update->done) {
		renew_generation(watch);
		changed = true;
	}
	if (changed && !set->changed) {
		set->changed = true;
		SLIST_INSERT_HEAD(&update->changed, set, changed_link);
	}
	return false;
}

static bool search(uint64_t start, uint64_t end, bool (*visit)(struct interval *, void *),
		   void *arg)
{
	const uint64_t signals = lock(&registry->tree_lock);
	const bool found = interval_search(registry->root, start, end, visit, arg);

	unlock(&registry->tree_lock, signals);
	return found;
}

static void apply(const struct watch_change *change, bool done)
{
	const struct abi_hole *hole = &change->hole;
	struct update update = {.change = change, .done = done};
	const int saved_errno = errno;
	struct watch_set *set;
	uint64_t signals;
	int cancel_state;

	if (hole->start >= hole->end || watch_is_idle() ||
	    !search(hole->start, hole->end, NULL, NULL))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	signals = lock(&registry->change_lock);
	interval_search(registry->root, hole->start, hole->end, update_watch, &update);
	SLIST_FOREACH(set, &update.changed, changed_link) {
		await_accesses(set);
		set->changed = false;
	}
	unlock(&registry->change_lock, signals);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

void watch_before(const struct watch_change *change)
{
	apply(change, false);
}

void watch_after(const struct watch_change *change)
{
	apply(change, true);
}

static bool forbids_copy(struct interval *range, void *arg)
{
	const struct watch *watch = (struct watch *)range;
	const struct copy *copy = arg;
	const struct abi_cqe *cqe = copy->cqe;

	return watch->set == copy->set && watch->key == cqe->deliver_key &&
	       abi_holes_forbid(watch->holes->address, range->end - range->start, cqe->deliver_to,
				cqe->byte_len, true);
}

bool watch_forbids_copy(struct watch_set *set, const struct abi_cqe *cqe)
{
	return search(cqe->deliver_to, cqe->deliver_to + cqe->byte_len, forbids_copy,
		      &(struct copy){set, cqe});
}
