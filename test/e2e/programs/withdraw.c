/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * withdraw PORT ROUNDS [HOST [heap]]: takes memory back while 64 KiB WRITEs are sent from it.
 *
 * Each round is a connection, and takes its memory back in the next of three ways. The caller then
 * overwrites the memory, and the listener checks that it never got those bytes.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <uroce/uroce.h>

#define MESSAGE (64U << 10)
#define MESSAGES 32U
#define SIZE ((size_t)MESSAGES * MESSAGE)

enum way {
	AFTER_THE_LAST_COMPLETION, /* An idle NIC still holds the frames. */
	DEREGISTER_UNDER_LOAD,
	FREE_UNDER_LOAD,
	WAYS
};

struct target {
	uint64_t address;
	uint32_t key;
};

static struct uroce *uroce;

static void check(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, strerror(-result));
}

/* Never 0, which is what the listener starts with, or 0xff. */
static uint8_t pattern(size_t at)
{
	return (uint8_t)(1 + at % 251);
}

static struct uroce_event await(uint32_t type)
{
	struct uroce_event event;

	do
		check(uroce_poll(uroce, &event, 1, -1), "poll");
	while (event.type != type && event.type != UROCE_CLOSED);
	if (event.type != type)
		errx(1, "the connection ended: %s", strerror(-event.status));
	return event;
}

static void serve(uint16_t port, unsigned int rounds)
{
	uint8_t *memory = uroce_alloc(uroce, SIZE);
	struct uroce_listener *listener;
	struct uroce_region *region;
	struct target target = {0};

	check(uroce_register(uroce, memory, SIZE, UROCE_REMOTE_WRITE, &region), "register");
	check(uroce_listen(uroce, NULL, port, &listener), "listen");
	target.address = (uintptr_t)memory;
	target.key = uroce_key(region);
	for (unsigned int round = 0; round < rounds; round++) {
		const struct uroce_conn_options options = {.greeting = &target,
							   .greeting_size = sizeof(target)};
		const bool whole = round % WAYS == AFTER_THE_LAST_COMPLETION;

		memset(memory, 0, SIZE);
		check(uroce_accept(await(UROCE_CALLING).conn, &options), "accept");
		await(UROCE_CLOSED);
		for (size_t at = 0; at < SIZE; at++)
			if (memory[at] != pattern(at) && (memory[at] || whole))
				errx(1, "round %u: byte %zu is %#x", round, at, memory[at]);
	}
}

static uint8_t *get_memory(bool heap)
{
	uint8_t *memory =
		heap ? mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
		     : uroce_alloc(uroce, SIZE);

	if (!memory || memory == MAP_FAILED)
		err(1, "no memory");
	return memory;
}

static void put_memory(uint8_t *memory, bool heap)
{
	check(heap ? munmap(memory, SIZE) : uroce_free(uroce, memory), "free");
}

static void call(const char *host, uint16_t port, enum way way, bool heap)
{
	uint8_t *memory = get_memory(heap);
	struct uroce_request writes[MESSAGES];
	struct uroce_region *region;
	struct uroce_conn *conn;
	struct target target;

	for (size_t at = 0; at < SIZE; at++)
		memory[at] = pattern(at);
	check(uroce_register(uroce, memory, SIZE, 0, &region), "register");
	check(uroce_connect(uroce, host, port, NULL, &conn), "connect");
	await(UROCE_CONNECTED);
	memcpy(&target, uroce_greeting(conn), sizeof(target));
	for (size_t i = 0; i < MESSAGES; i++)
		writes[i] = (struct uroce_request){.type = UROCE_WRITE,
						   .buffer = &memory[i * MESSAGE],
						   .region = region,
						   .length = MESSAGE,
						   .remote_address = target.address + i * MESSAGE,
						   .remote_key = target.key};
	check(uroce_post(conn, writes, MESSAGES), "post");
	for (unsigned int i = 0; i < (way == AFTER_THE_LAST_COMPLETION ? MESSAGES : 1); i++)
		check(await(UROCE_WRITE).status, "write");

	if (way == FREE_UNDER_LOAD) {
		put_memory(memory, heap);
		memory = get_memory(heap);
	} else {
		check(uroce_deregister(region), "deregister");
	}
	memset(memory, 0xff, SIZE);
	uroce_disconnect(conn);
	await(UROCE_CLOSED);
	if (way == FREE_UNDER_LOAD)
		check(uroce_deregister(region), "deregister");
	put_memory(memory, heap);
}

int main(int argc, char **argv)
{
	uint16_t port;
	unsigned int rounds;

	if (argc < 3)
		errx(2, "usage: withdraw PORT ROUNDS [HOST [heap]]");
	port = (uint16_t)strtoul(argv[1], NULL, 10);
	rounds = (unsigned int)strtoul(argv[2], NULL, 10);
	check(uroce_open(NULL, &uroce), "open");
	if (argc == 3)
		serve(port, rounds);
	for (unsigned int round = 0; argc > 3 && round < rounds; round++)
		call(argv[3], port, round % WAYS, argc > 4);
	uroce_close(uroce);
	printf("verified %u rounds\n", rounds);
	return 0;
}
