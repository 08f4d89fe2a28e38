/* SPDX-License-Identifier: BSD-3-Clause */
/* rsocket_cases CASE SERVER_IP [PORT]: what rsockets promise. */
#include "cases.h"

const char *server_ip;
int server_port;

int main(int argc, char **argv)
{
	const struct test_case *const lists[] = {stream_cases, datagram_cases, unruly_cases};

	MUST(argc >= 3);
	server_ip = argv[2];
	server_port = argc > 3 ? number(argv[3]) : 0;
	setlinebuf(stdout);
	for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++) {
		for (const struct test_case *test = lists[i]; test->name; test++) {
			if (strcmp(argv[1], test->name) == 0) {
				test->run();
				return 0;
			}
		}
	}
	return 2;
}
