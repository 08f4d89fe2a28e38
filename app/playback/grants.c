/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/grants.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#define WORD_LEN sizeof(uint64_t)
/* One key may reach a whole address space. Past this, its region moves to where it is needed. */
#define SPREAD_MAX (UINT64_C(1) << 30)

static bool names_memory(const struct message *message)
{
	return (message_traits(message) & (HAS_RETH | HAS_ATOMIC_ETH)) && message->length;
}

static bool invalidates(const struct message *message)
{
	return message_end(message)->traits & HAS_IETH;
}

static uint32_t key_of(const struct message *message)
{
	return invalidates(message) ? message_end(message)->headers.immediate
				    : message->first->packet.headers.rkey;
}

static int by_key(const void *left, const void *right)
{
	const struct grant *a = left;
	const struct grant *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

/* The region starts on a word, so that an atomic is as aligned here as it was there. */
static struct grant grant_for(const struct message *message)
{
	const uint64_t va = message->first->packet.headers.va;
	struct grant grant = {.key = key_of(message), .is_window = invalidates(message)};

	if (names_memory(message)) {
		grant.region.iova = va - va % WORD_LEN;
		grant.region.length = va % WORD_LEN + message->length;
	}
	return grant;
}

static uint64_t reach_from(const struct region *region, uint64_t start)
{
	return RTE_MIN(region->iova - start, SPREAD_MAX) + region->length;
}

static void widen(struct grant *grant, const struct grant *other)
{
	struct region *a = &grant->region;
	const struct region *b = &other->region;
	const uint64_t start = RTE_MIN(a->iova, b->iova);

	grant->is_window |= other->is_window;
	if (!a->length) {
		a->iova = b->iova;
		a->length = b->length;
	} else if (b->length) {
		a->length = RTE_MIN(RTE_MAX(reach_from(a, start), reach_from(b, start)),
				    SPREAD_MAX + LIMIT_MESSAGE);
		a->iova = start;
	}
}

static void collect(struct grants *grants, const struct stream *stream)
{
	size_t count = 0;

	for (uint32_t i = 0; i < stream->message_count; i++) {
		const struct message *message = &stream->messages[i];

		/* The address of a request that was refused may be anything. */
		if ((names_memory(message) || invalidates(message)) &&
		    message->status != IBV_WC_REM_ACCESS_ERR)
			grants->at[count++] = grant_for(message);
	}
	qsort(grants->at, count, sizeof(*grants->at), by_key);
	for (size_t i = 0; i < count; i++) {
		if (grants->count && grants->at[grants->count - 1].key == grants->at[i].key)
			widen(&grants->at[grants->count - 1], &grants->at[i]);
		else
			grants->at[grants->count++] = grants->at[i];
	}
}

/* The next key whose slot in the table none of the stream's keys needs. */
static uint32_t free_key(const struct grants *grants, const struct stream *stream, uint32_t after)
{
	const uint32_t mask = grants->host->machine->keys.ids.mask;
	uint32_t slot = (after >> KEY_TAG_BITS) - 1;

	for (uint32_t i = 0; i < stream->message_count && slot; i++) {
		if (!((key_of(&stream->messages[i]) >> KEY_TAG_BITS ^ slot) & mask)) {
			slot--;
			i = UINT32_MAX;
		}
	}
	return slot << KEY_TAG_BITS;
}

static int map(struct grants *grants, struct grant *grant)
{
	const struct domain *domain = &grants->host->machine->domain;
	struct region *region = &grant->region;
	void *memory;

	region->length = RTE_MAX(region->length, WORD_LEN);
	memory = mmap(NULL, region->length, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED)
		return -ENOMEM;
	region->address = (uintptr_t)memory;
	region->access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | ACCESS_REMOTE;
	region->entry = (struct key_entry){
		domain, grant->is_window ? grants->backing_key : grant->key, false};
	grant->window = (struct window){.entry = {domain, grant->key, true}, .type = IBV_MW_TYPE_2};
	return 0;
}

int grants_open(struct grants *grants, struct host *host, const struct stream *stream)
{
	struct machine *machine = host->machine;

	*grants = (struct grants){.host = host};
	machine->everything.entry.key = free_key(grants, stream, UINT32_MAX);
	key_table_replace(&machine->keys, &machine->everything.entry);
	grants->backing_key = free_key(grants, stream, machine->everything.entry.key);

	grants->at = calloc(stream->message_count + 1, sizeof(*grants->at));
	if (!grants->at)
		return -ENOMEM;
	collect(grants, stream);
	for (size_t i = 0; i < grants->count; i++) {
		if (map(grants, &grants->at[i]))
			return -ENOMEM;
	}
	return 0;
}

void grants_close(struct grants *grants)
{
	struct machine *machine = grants->host->machine;

	for (struct grant *grant = grants->at; grant && grant < grants->at + grants->count;
	     grant++) {
		key_table_remove(&machine->keys, &grant->region.entry);
		key_table_remove(&machine->keys, &grant->window.entry);
		if (grant->region.address)
			munmap((void *)(uintptr_t)grant->region.address, grant->region.length);
	}
	key_table_remove(&machine->keys, &machine->everything.entry);
	free(grants->at);
}

static struct grant *find(const struct grants *grants, const struct message *message)
{
	const struct grant wanted = {.key = key_of(message)};

	if (!names_memory(message) && !invalidates(message))
		return NULL;
	return bsearch(&wanted, grants->at, grants->count, sizeof(wanted), by_key);
}

static void bind_window(struct grants *grants, struct grant *grant)
{
	const struct abi_send_wqe request = {
		.bind = {.va = grant->region.iova,
			 .length = grant->region.length,
			 .window_key = grant->key,
			 .new_key = grant->key,
			 .region_key = grants->backing_key,
			 .access = ACCESS_REMOTE,
			 .type = IBV_MW_TYPE_2},
	};

	key_table_replace(&grants->host->machine->keys, &grant->window.entry);
	if (!grant->window.binding.bound)
		window_bind(&grants->host->qp.scope, &request);
}

/* Keys that differ only in their last byte share a slot, so each is put in when it is needed. */
uint8_t *grants_enable(struct grants *grants, const struct message *message)
{
	const uint64_t va = message->first->packet.headers.va;
	struct grant *grant = find(grants, message);
	struct region *region;

	if (!grant)
		return NULL;
	region = &grant->region;
	if (names_memory(message) &&
	    !range_contains(region->iova, region->length, va, message->length)) {
		region->iova = va - va % WORD_LEN;
		grant->window.binding.bound = false;
	}
	key_table_replace(&grants->host->machine->keys, &region->entry);
	if (grant->is_window)
		bind_window(grants, grant);
	return names_memory(message) ? (uint8_t *)(uintptr_t)region->address + (va - region->iova)
				     : NULL;
}

void grants_disable(struct grants *grants, const struct message *message)
{
	const struct grant *grant = find(grants, message);

	if (grant && (!grant->is_window || grant->window.binding.bound))
		key_table_remove(&grants->host->machine->keys, &grant->window.entry);
}
