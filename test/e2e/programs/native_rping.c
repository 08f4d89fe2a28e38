/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * native_rping PORT [HOST]: either end of rdma-core's rping, on <uroce/uroce.h>. The client offers
 * a source, which the server READs, and then a sink, into which the server WRITEs the same bytes.
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uroce/uroce.h>

#define SIZE 10000
#define PINGS 3

/* Every SEND has this size. The server's say only that the client may go on. */
struct offer {
	uint64_t address;
	uint32_t key;
	uint32_t size;
};

static struct {
	struct offer heard;
	char source[SIZE];
	char sink[SIZE];
} memory;

static struct uroce *uroce;
static struct uroce_region *region;
static struct uroce_conn *conn;

static void check(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, strerror(-result));
}

/* Returns false if the peer disconnects instead. */
static bool next_is(enum uroce_type type)
{
	struct uroce_event event;

	do
		check(uroce_poll(uroce, &event, 1, -1), "poll");
	while (event.status == -ECANCELED);
	if (event.type == UROCE_CLOSED && event.status == -ECONNRESET)
		return false;
	check(event.status, "event");
	if (event.type != type)
		errx(1, "an event of type %u came for one of type %u", event.type, type);
	conn = event.conn;
	return true;
}

static void expect(enum uroce_type type)
{
	if (!next_is(type))
		errx(1, "the peer has disconnected");
}

static void post(struct uroce_request request)
{
	request.region = region;
	check(uroce_post(conn, &request, 1), "post");
}

static void post_receive(void)
{
	post((struct uroce_request){UROCE_RECEIVE, .buffer = &memory.heard,
				    .length = sizeof(memory.heard)});
}

/* Makes room for the answer first. */
static void say(struct offer offer)
{
	post_receive();
	post((struct uroce_request){UROCE_SEND, UROCE_QUIET | UROCE_INLINE, .buffer = &offer,
				    .length = sizeof(offer)});
}

static void take_up_offer(enum uroce_type type)
{
	post((struct uroce_request){type, .buffer = memory.source, .length = SIZE,
				    .remote_address = be64toh(memory.heard.address),
				    .remote_key = be32toh(memory.heard.key)});
	expect(type);
	say((struct offer){0});
}

static int serve(uint16_t port)
{
	struct uroce_listener *listener;
	int pings = 0;

	check(uroce_listen(uroce, NULL, port, &listener), "listen");
	expect(UROCE_CALLING);
	check(uroce_accept(conn, NULL), "accept");
	post_receive();
	expect(UROCE_CONNECTED);
	for (; next_is(UROCE_RECEIVE); pings++) {
		take_up_offer(UROCE_READ);
		expect(UROCE_RECEIVE);
		take_up_offer(UROCE_WRITE);
	}
	return pings;
}

static void make_offer(const char *buffer)
{
	say((struct offer){htobe64((uintptr_t)buffer), htobe32(uroce_key(region)), htobe32(SIZE)});
	expect(UROCE_RECEIVE);
}

static int call(const char *host, uint16_t port)
{
	check(uroce_connect(uroce, host, port, NULL, &conn), "connect");
	expect(UROCE_CONNECTED);
	for (int ping = 0; ping < PINGS; ping++) {
		/* The server takes it for a string. */
		for (int i = 0; i < SIZE - 1; i++)
			memory.source[i] = (char)('a' + (i + ping) % 23);
		make_offer(memory.source);
		make_offer(memory.sink);
		if (memcmp(memory.source, memory.sink, SIZE) != 0)
			errx(1, "ping %d came back changed", ping);
	}
	return PINGS;
}

int main(int argc, char **argv)
{
	uint16_t port;

	if (argc != 2 && argc != 3)
		errx(2, "usage: native_rping PORT [HOST]");
	port = (uint16_t)strtoul(argv[1], NULL, 10);
	check(uroce_open(NULL, &uroce), "open");
	check(uroce_register(uroce, &memory, sizeof(memory), UROCE_REMOTE_READ | UROCE_REMOTE_WRITE,
			     &region),
	      "register");
	printf("%d pings\n", argc == 2 ? serve(port) : call(argv[2], port));
	uroce_close(uroce);
}
