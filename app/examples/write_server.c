/* SPDX-License-Identifier: BSD-3-Clause */
/* write_server PORT: lets one write_client WRITE into a buffer, and prints what it wrote. */
#include <ctype.h>
#include <endian.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uroce/uroce.h>

#define SIZE 4096

static void check(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, strerror(-result));
}

int main(int argc, char **argv)
{
	struct uroce *uroce;
	struct uroce_region *region;
	struct uroce_listener *listener;
	struct uroce_event event;

	if (argc != 2)
		errx(2, "usage: write_server PORT");
	check(uroce_open(NULL, &uroce), "open");
	char *buffer = uroce_alloc(uroce, SIZE);
	check(uroce_register(uroce, buffer, SIZE, UROCE_REMOTE_WRITE, &region), "register");
	check(uroce_listen(uroce, NULL, strtoul(argv[1], NULL, 10), &listener), "listen");
	check(uroce_poll(uroce, &event, 1, -1), "poll");
	uroce_unlisten(listener);

	/* The greeting tells the caller where to write. */
	const uint64_t target[] = {htobe64((uintptr_t)buffer), htobe64(uroce_key(region))};
	const struct uroce_conn_options options = {.greeting = target, .greeting_size = 16};
	struct uroce_conn *conn = event.conn;

	check(uroce_accept(conn, &options), "accept");
	while (event.type != UROCE_CLOSED || event.conn != conn)
		check(uroce_poll(uroce, &event, 1, -1), "poll");
	/* A peer's bytes must not get to steer the terminal. */
	for (size_t i = 0; i < SIZE && buffer[i]; i++)
		putchar(isprint((unsigned char)buffer[i]) ? buffer[i] : '?');
	putchar('\n');
	uroce_close(uroce);
}
