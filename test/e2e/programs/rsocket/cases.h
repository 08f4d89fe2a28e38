/* SPDX-License-Identifier: BSD-3-Clause */
/* What the cases share. Most have both ends in one process. */
#pragma once

#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <rdma/rsocket.h>
#include <unistd.h>

#include "../cm_steps.h"

#define FAILS(call, error) MUST((ssize_t)(call) == -1 && errno == (error))
#define ADDRESS_LEN sizeof(struct sockaddr_in6)

struct test_case {
	const char *name;
	void (*run)(void);
};

/* Each ends with an empty entry. */
extern const struct test_case stream_cases[], datagram_cases[], unruly_cases[];

extern const char *server_ip;
extern int server_port;

static inline int new_socket(const char *ip, int type)
{
	const int fd = rsocket(at(ip, 0)->sa_family, type, 0);

	MUST(fd >= 0);
	return fd;
}

static inline void set(int fd, int level, int name, int value)
{
	MUST(rsetsockopt(fd, level, name, &value, sizeof(value)) == 0);
}

static inline int get(int fd, int level, int name)
{
	int value;

	MUST(rgetsockopt(fd, level, name, &value, &(socklen_t){sizeof(value)}) == 0);
	return value;
}

static inline int port_of(int fd)
{
	struct sockaddr_in6 own;

	MUST(rgetsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)}) == 0);
	return ntohs(own.sin6_port);
}

static inline int bound(int fd, const char *ip, int port)
{
	MUST(rbind(fd, at(ip, port), ADDRESS_LEN) == 0);
	return fd;
}

static inline int listening(int fd)
{
	MUST(rlisten(bound(fd, server_ip, server_port), 1) == 0);
	return fd;
}

static inline short events(int fd, short wanted, int timeout_ms)
{
	struct pollfd entry = {fd, wanted, 0};
	const int ready = rpoll(&entry, 1, timeout_ms);

	MUST(ready == (entry.revents != 0));
	return entry.revents;
}

static inline void say(int fd, const char *text)
{
	MUST(rsend(fd, text, strlen(text), 0) == (ssize_t)strlen(text));
}

static inline void hear(int fd, const char *text)
{
	char got[64] = "";

	MUST(rrecv(fd, got, strlen(text), MSG_WAITALL) >= 0 && strcmp(got, text) == 0);
}
