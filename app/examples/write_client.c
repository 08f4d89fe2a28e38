/* SPDX-License-Identifier: BSD-3-Clause */
/* write_client HOST PORT TEXT: WRITEs the text into a write_server's buffer. */
#include <endian.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <uroce/uroce.h>

static void check(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, strerror(-result));
}

int main(int argc, char **argv)
{
	struct uroce *uroce;
	struct uroce_region *region;
	struct uroce_conn *conn;
	struct uroce_event event;
	uint64_t target[2];

	if (argc != 4)
		errx(2, "usage: write_client HOST PORT TEXT");
	check(uroce_open(NULL, &uroce), "open");
	check(uroce_register(uroce, argv[3], strlen(argv[3]), 0, &region), "register");
	check(uroce_connect(uroce, argv[1], strtoul(argv[2], NULL, 10), NULL, &conn), "connect");
	check(uroce_poll(uroce, &event, 1, -1), "poll");
	check(event.status, "connect");

	memcpy(target, uroce_greeting(conn), sizeof(target));
	const struct uroce_request write = {
		.type = UROCE_WRITE,
		.buffer = argv[3],
		.region = region,
		.length = strlen(argv[3]),
		.remote_address = be64toh(target[0]),
		.remote_key = be64toh(target[1]),
	};
	check(uroce_post(conn, &write, 1), "post");
	check(uroce_poll(uroce, &event, 1, -1), "poll");
	check(event.status, "write");
	uroce_close(uroce);
}
