/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagram sockets. */
#include <sys/uio.h>

#include "cases.h"

#define ROUNDS 200

static int datagram(void)
{
	return new_socket(server_ip, SOCK_DGRAM);
}

/* The server takes both IP versions. All but the first few go by UD, as the counters show. */
static void echoes(void)
{
	const int server = bound(new_socket("::", SOCK_DGRAM), "::", 0), client = datagram();
	static char sent[60000], got[sizeof(sent)];

	FAILS(rsend(client, "", 0, 0), EDESTADDRREQ);
	MUST(rconnect(client, at(server_ip, port_of(server)), ADDRESS_LEN) == 0);
	for (int i = 0; i <= ROUNDS; i++) {
		const ssize_t len = i == ROUNDS ? (ssize_t)sizeof(sent) : i * 5;
		struct sockaddr_in6 from;
		socklen_t from_len = sizeof(from);

		memset(sent, i, len);
		MUST(rsend(client, sent, len, 0) == len && events(server, POLLIN, -1) == POLLIN);
		MUST(rrecvfrom(server, got, sizeof(got), 0, (void *)&from, &from_len) == len);
		MUST(from.sin6_family == AF_INET6 && ntohs(from.sin6_port) == port_of(client));
		MUST(rsendto(server, got, len, 0, (void *)&from, from_len) == len);
		memset(got, ~i, len);
		MUST(rrecv(client, got, sizeof(got), 0) == len && memcmp(got, sent, len) == 0);
	}
	MUST(rclose(client) == 0 && rclose(server) == 0);
}

static void send_to(int fd, int to, const char *text)
{
	MUST(rsendto(fd, text, strlen(text), 0, at(server_ip, port_of(to)), ADDRESS_LEN) ==
	     (ssize_t)strlen(text));
}

static void boundaries(void)
{
	const int server = bound(datagram(), server_ip, 0), client = datagram(), other = datagram();
	static char huge[70000];
	char got[4] = "";
	struct msghdr msg = {.msg_iov = &(struct iovec){got, 3}, .msg_iovlen = 1};

	FAILS(rlisten(server, 1), EOPNOTSUPP);
	FAILS(rrecv(server, got, 1, MSG_DONTWAIT), EAGAIN);
	FAILS(rsendto(client, huge, sizeof(huge), 0, at(server_ip, port_of(server)), ADDRESS_LEN),
	      EMSGSIZE);
	for (int i = 0; i < 2; i++) {
		send_to(client, server, "abcdef");
		MUST(rrecv(server, got, 1, MSG_PEEK | MSG_TRUNC) == 6);
		MUST(rrecvmsg(server, &msg, 0) == 3 && msg.msg_flags == MSG_TRUNC);
		MUST(strcmp(got, "abc") == 0);
		send_to(other, server, "first");
		hear(server, "first");
		send_to(server, other, "reply");
		hear(other, "reply");
	}
	MUST(rconnect(server, at(server_ip, port_of(client)), ADDRESS_LEN) == 0);
	send_to(other, server, "wrong");
	send_to(client, server, "right");
	hear(server, "right");
}

/* What is not an rsocket's is dropped. */
static void stray_udp(void)
{
	static const struct {
		char bytes[20];
		size_t len;
	} packets[] = {
		{"", 0},
		{"UUUU\4\0\20", 15},
		{"UUUV\4\0\20", 20},
		{"UUUU\6\0\34", 20},
		{"UUUU\4\0\377", 20},
		{"UUUU\4\0\0", 20},
		{"UUUU\4\0\20\0\0\0\0\0\0\0\0\0good", 20},
	};
	const int server = bound(datagram(), server_ip, 0), plain = socket(AF_INET, SOCK_DGRAM, 0);

	for (size_t i = 0; i < sizeof(packets) / sizeof(packets[0]); i++)
		MUST(sendto(plain, packets[i].bytes, packets[i].len, 0,
			    at(server_ip, port_of(server)), ADDRESS_LEN) >= 0);
	hear(server, "good");
	MUST(events(server, POLLIN, 0) == 0);
}

const struct test_case datagram_cases[] = {
	{"echoes", echoes},
	{"boundaries", boundaries},
	{"stray_udp", stray_udp},
	{0},
};
