/* SPDX-License-Identifier: BSD-3-Clause */
/* Stream sockets. Where rdma-core's differ from TCP, ours follow TCP. */
#include <signal.h>
#include <sys/param.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "cases.h"

#define PIECE_MAX 20000
#define THREADS 3

struct link {
	int client, server;
};

static int stream(void)
{
	return new_socket(server_ip, SOCK_STREAM);
}

/* Its rings wrap and its credits run out all the time. */
static int cramped(void)
{
	const int fd = stream();

	set(fd, SOL_SOCKET, SO_SNDBUF, 5001);
	set(fd, SOL_SOCKET, SO_RCVBUF, 3001);
	set(fd, SOL_RDMA, RDMA_SQSIZE, 16);
	set(fd, SOL_RDMA, RDMA_RQSIZE, 16);
	set(fd, SOL_RDMA, RDMA_IOMAPSIZE, 2);
	return fd;
}

static struct link link_of(int (*make)(void))
{
	const int listener = listening(make());
	struct link link = {.client = make()};

	MUST(rconnect(link.client, at(server_ip, port_of(listener)), ADDRESS_LEN) == 0);
	link.server = raccept(listener, NULL, NULL);
	MUST(link.server >= 0 && rclose(listener) == 0);
	return link;
}

static void close_link(struct link link)
{
	MUST(rclose(link.client) == 0 && rclose(link.server) == 0);
}

static uint8_t byte_at(size_t position)
{
	return (uint8_t)(position * 2654435761U >> 13);
}

/* Runs of tiny pieces, between large ones. */
static void send_pattern(int fd, size_t total)
{
	uint8_t piece[PIECE_MAX];

	for (size_t sent = 0, len, turn = 0; sent < total; sent += len, turn++) {
		len = MIN(total - sent, 1 + turn * 7919 % (turn % 50 < 40 ? 70 : PIECE_MAX));
		for (size_t i = 0; i < len; i++)
			piece[i] = byte_at(sent + i);
		MUST(rsend(fd, piece, len, 0) == (ssize_t)len);
	}
}

/* Returns how much came before the end. */
static size_t receive_pattern(int fd)
{
	uint8_t piece[PIECE_MAX];
	size_t got = 0;
	ssize_t len;

	while ((len = rrecv(fd, piece, 1 + got * 31 % PIECE_MAX, 0)) > 0) {
		for (ssize_t i = 0; i < len; i++)
			MUST(piece[i] == byte_at(got++));
	}
	MUST(len == 0);
	return got;
}

#define PATTERN_BYTES 400000

static void *write_pattern(void *fd)
{
	send_pattern(*(int *)fd, PATTERN_BYTES);
	MUST(rshutdown(*(int *)fd, SHUT_WR) == 0);
	return NULL;
}

static void *read_pattern(void *fd)
{
	MUST(receive_pattern(*(int *)fd) == PATTERN_BYTES);
	return NULL;
}

static pthread_t spawn(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, run, arg) == 0);
	return thread;
}

/* One thread reads and another writes each end. */
static void *both_ways(void *arg)
{
	struct link link = link_of(arg ? cramped : stream);
	const pthread_t threads[] = {
		spawn(write_pattern, &link.client), spawn(write_pattern, &link.server),
		spawn(read_pattern, &link.client), spawn(read_pattern, &link.server)};

	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	close_link(link);
	return NULL;
}

static void threads(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		threads[i] = spawn(both_ways, i ? threads : NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* These two may be on different hosts. The server answers after the client has shut its side. */
static void serve(void)
{
	const int fd = raccept(listening(cramped()), NULL, NULL);

	MUST(receive_pattern(fd) == PATTERN_BYTES / 4);
	send_pattern(fd, PATTERN_BYTES / 4);
	MUST(rclose(fd) == 0);
}

static int dial(int fd)
{
	MUST(rconnect(fd, at(server_ip, server_port), ADDRESS_LEN) == 0);
	return fd;
}

static void call(void)
{
	const int fd = dial(cramped());

	send_pattern(fd, PATTERN_BYTES / 4);
	MUST(rshutdown(fd, SHUT_WR) == 0 && receive_pattern(fd) == PATTERN_BYTES / 4);
	MUST(rclose(fd) == 0);
}

static void sink(void)
{
	int fd = raccept(listening(stream()), NULL, NULL);

	read_pattern(&fd);
}

static void exit_unclosed(void)
{
	send_pattern(dial(stream()), PATTERN_BYTES);
}

static void greet(void)
{
	const int fd = dial(stream());

	say(fd, "hello");
	MUST(rclose(fd) == 0);
}

static void be_greeted(void)
{
	const int fd = raccept(listening(stream()), NULL, NULL);

	hear(fd, "hello");
	MUST(receive_pattern(fd) == 0);
}

static void hold(void)
{
	say(dial(stream()), "hello");
	pause();
}

/* Prints why the stream from hold() ended. */
static void await_end(void)
{
	const int fd = raccept(listening(stream()), NULL, NULL);
	char byte;

	set(fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
	set(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	hear(fd, "hello");
	puts("connected");
	MUST(rrecv(fd, &byte, 1, 0) == -1);
	puts(strerrorname_np(errno));
	MUST(rrecv(fd, &byte, 1, 0) == 0 && events(fd, 0, 0) == POLLHUP && rclose(fd) == 0);
}

static void calls(void)
{
	const struct link link = link_of(stream);
	char a[3] = "", b[8] = "";
	struct sockaddr_in6 peer;
	socklen_t len = sizeof(peer);

	MUST(rwritev(link.client, (struct iovec[]){{"ab", 2}, {NULL, 0}, {"cdefg", 5}}, 3) == 7);
	MUST(rrecv(link.server, b, 3, MSG_PEEK) == 3 && strcmp(b, "abc") == 0);
	MUST(rreadv(link.server, (struct iovec[]){{a, 2}, {b, 7}}, 2) == 7);
	MUST(strcmp(a, "ab") == 0 && strcmp(b, "cdefg") == 0);
	MUST(rwrite(link.client, "", 0) == 0 && rread(link.server, a, 0) == 0);
	FAILS(rrecv(link.server, a, 1, MSG_DONTWAIT), EAGAIN);
	FAILS(rsend(link.server, a, 1, MSG_OOB), EOPNOTSUPP);

	MUST(rgetpeername(link.server, (struct sockaddr *)&peer, &len) == 0);
	MUST(memcmp(&peer, at(server_ip, port_of(link.client)), len) == 0);
	FAILS(rconnect(link.client, at(server_ip, 9), ADDRESS_LEN), EISCONN);
	FAILS(raccept(link.client, NULL, NULL), EINVAL);
	close_link(link);
	FAILS(rclose(link.client), EBADF);
	FAILS(rsend(-1, a, 1, 0), EBADF);
	FAILS(rsend(0, a, 1, 0), EBADF);
	FAILS(rsocket(AF_UNIX, SOCK_STREAM, 0), EAFNOSUPPORT);
	FAILS(rsocket(AF_INET, SOCK_RAW, 0), EOPNOTSUPP);
}

static void addresses(void)
{
	const int listener = new_socket("::", SOCK_STREAM);
	const int rival = new_socket("0.0.0.0", SOCK_STREAM);
	struct sockaddr_in6 peer;
	char byte;

	MUST(rlisten(listener, 0) == 0);
	FAILS(rbind(rival, at("0.0.0.0", port_of(listener)), ADDRESS_LEN), EADDRINUSE);
	FAILS(rbind(rival, at("::", 0), ADDRESS_LEN), EAFNOSUPPORT);
	FAILS(rbind(rival, at("0.0.0.0", 0), 4), EINVAL);
	FAILS(rrecv(rival, &byte, 1, 0), ENOTCONN);
	FAILS(rgetpeername(rival, NULL, &(socklen_t){0}), ENOTCONN);
	MUST(rconnect(rival, at(server_ip, port_of(listener)), ADDRESS_LEN) == 0);
	MUST(raccept(listener, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) >= 0);
	MUST(peer.sin6_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&peer.sin6_addr));
}

static void without_blocking(void)
{
	const int listener = bound(cramped(), server_ip, 0), client = cramped();
	struct sockaddr *address = at(server_ip, port_of(listener));
	static char bytes[PIECE_MAX];
	ssize_t len, sent = 0;

	MUST(rfcntl(client, F_SETFL, O_NONBLOCK) == 0 &&
	     rfcntl(listener, F_SETFL, O_NONBLOCK) == 0);
	MUST(rfcntl(client, F_GETFL) == (O_RDWR | O_NONBLOCK));
	FAILS(rconnect(client, address, ADDRESS_LEN), EINPROGRESS);
	MUST(events(client, POLLOUT, -1) == (POLLOUT | POLLERR | POLLHUP));
	MUST(get(client, SOL_SOCKET, SO_ERROR) == ECONNREFUSED);
	MUST(get(client, SOL_SOCKET, SO_ERROR) == 0);

	MUST(rlisten(listener, 1) == 0 && events(listener, POLLIN, 1) == 0);
	FAILS(raccept(listener, NULL, NULL), EAGAIN);
	FAILS(rconnect(client, address, ADDRESS_LEN), EINPROGRESS);
	MUST(events(client, POLLOUT, -1) == POLLOUT && events(listener, POLLIN, -1) == POLLIN);

	const int server = raccept(listener, NULL, NULL);

	while ((len = rsend(client, bytes, sizeof(bytes), 0)) > 0)
		sent += len;
	MUST(errno == EAGAIN && events(client, POLLOUT, 1) == 0);
	MUST(rrecv(server, bytes, sent, MSG_WAITALL) == sent);
	MUST(events(client, POLLOUT, -1) == POLLOUT);
}

static void selecting(void)
{
	const struct link link = link_of(stream);
	fd_set readable, writable;
	int ends[2];

	MUST(pipe(ends) == 0 && write(ends[1], "", 1) == 1);
	say(link.client, "x");
	MUST(events(link.server, POLLIN, -1) == POLLIN);
	FD_ZERO(&readable);
	FD_SET(link.client, &readable);
	writable = readable;
	MUST(rselect(FD_SETSIZE, &readable, NULL, NULL, &(struct timeval){0, 1000}) == 0);
	MUST(!FD_ISSET(link.client, &readable));
	FD_SET(link.client, &readable);
	FD_SET(link.server, &readable);
	FD_SET(ends[0], &readable);
	MUST(rselect(FD_SETSIZE, &readable, &writable, NULL, NULL) == 3);
	MUST(FD_ISSET(link.server, &readable) && FD_ISSET(ends[0], &readable));
	MUST(!FD_ISSET(link.client, &readable) && FD_ISSET(link.client, &writable));
	close(ends[0]);
	FAILS(rselect(FD_SETSIZE, &readable, NULL, NULL, NULL), EBADF);
}

static void endings(void)
{
	struct link link = link_of(stream);
	char byte;

	say(link.client, "question");
	MUST(rshutdown(link.client, SHUT_WR) == 0);
	FAILS(rsend(link.client, "x", 1, 0), EPIPE);
	MUST(events(link.server, POLLRDHUP, -1) == POLLRDHUP);
	hear(link.server, "question");
	MUST(rrecv(link.server, &byte, 1, 0) == 0);
	say(link.server, "answer");
	MUST(rclose(link.server) == 0);
	hear(link.client, "answer");
	MUST(rrecv(link.client, &byte, 1, 0) == 0 && rclose(link.client) == 0);

	link = link_of(stream);
	say(link.client, "bye");
	MUST(rclose(link.client) == 0);
	MUST(events(link.server, POLLRDHUP, -1) == POLLRDHUP);
	FAILS(rsend(link.server, "x", 1, 0), EPIPE);
	hear(link.server, "bye");
	MUST(events(link.server, POLLIN, 0) == (POLLIN | POLLHUP) && rclose(link.server) == 0);

	link = link_of(stream);
	MUST(rsetsockopt(link.client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
			 sizeof(struct linger)) == 0);
	MUST(rclose(link.client) == 0);
	FAILS(rrecv(link.server, &byte, 1, 0), ECONNRESET);

	const int listener = listening(stream()), client = stream();

	MUST(rconnect(client, at(server_ip, port_of(listener)), ADDRESS_LEN) == 0);
	MUST(events(listener, POLLIN, -1) == POLLIN && rclose(listener) == 0);
	FAILS(rrecv(client, &byte, 1, 0), ECONNRESET);
}

static void options(void)
{
	const struct link link = link_of(cramped);
	char byte;

	MUST(get(link.server, SOL_SOCKET, SO_SNDBUF) == 2 * 5001);
	MUST(get(link.server, SOL_RDMA, RDMA_SQSIZE) == 16);
	MUST(get(link.server, SOL_SOCKET, SO_TYPE) == SOCK_STREAM);
	MUST(get(link.server, IPPROTO_TCP, TCP_MAXSEG) >= 1024);
	set(link.server, IPPROTO_TCP, TCP_NODELAY, 7);
	MUST(get(link.server, IPPROTO_TCP, TCP_NODELAY) == 1);
	FAILS(rsetsockopt(link.server, SOL_RDMA, RDMA_SQSIZE, &(int){99}, sizeof(int)), EINVAL);
	FAILS(rsetsockopt(link.server, IPPROTO_TCP, TCP_NODELAY, &byte, 1), EINVAL);
	FAILS(rsetsockopt(link.server, IPPROTO_TCP, TCP_CORK, &(int){1}, sizeof(int)), ENOPROTOOPT);
	MUST(rsetsockopt(link.server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 2000},
			 sizeof(struct timeval)) == 0);
	FAILS(rrecv(link.server, &byte, 1, 0), EAGAIN);
}

static void mappings(void)
{
	const struct link link = link_of(cramped);
	static char first[30000], second[8], source[sizeof(first) + sizeof(second)];

	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = (char)byte_at(i);
	FAILS(riowrite(link.client, source, 1, 1000, 0), EINVAL);
	/* More often than there are credits. */
	for (int turn = 0; turn < 20; turn++) {
		memset(first, 0, sizeof(first));
		MUST(riomap(link.server, first, sizeof(first), PROT_WRITE, 0, 1000) == 1000);
		FAILS(riomap(link.server, second, 8, PROT_WRITE, 0, 993), EINVAL);
		MUST(riomap(link.server, second, 8, PROT_WRITE, 0, 31000) == 31000);
		FAILS(riomap(link.server, source, 8, PROT_WRITE, 0, -1), ENOMEM);
		say(link.server, "mapped");
		hear(link.client, "mapped");
		MUST(riowrite(link.client, source, sizeof(source), 1000, 0) == sizeof(source));
		say(link.client, "written");
		hear(link.server, "written");
		MUST(memcmp(first, source, sizeof(first)) == 0);
		MUST(memcmp(second, source + sizeof(first), 8) == 0);
		MUST(riounmap(link.server, first, sizeof(first)) == 0);
		MUST(riounmap(link.server, second, 8) == 0);
	}
	FAILS(riounmap(link.server, second, 8), EINVAL);
	MUST(riomap(link.server, source, 8, PROT_NONE, 0, 1000) == 1000);
	say(link.server, "unmapped");
	hear(link.client, "unmapped");
	FAILS(riowrite(link.client, source, 1, 1000, 0), EINVAL);
	close_link(link);
}

static void *read_one(void *fd)
{
	char byte;

	return (void *)(intptr_t)(rrecv(*(int *)fd, &byte, 1, 0) < 0 ? errno : 0);
}

static intptr_t join(pthread_t thread)
{
	void *result;

	MUST(pthread_join(thread, &result) == 0);
	return (intptr_t)result;
}

static void on_alarm(int number __attribute__((unused)))
{
}

static void alarm_often(int flags)
{
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = flags}, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
}

static void cancellation(void)
{
	struct link link = link_of(stream);
	const pthread_t cancelled = spawn(read_one, &link.server);

	pthread_cancel(cancelled);
	MUST(join(cancelled) == (intptr_t)PTHREAD_CANCELED);
	say(link.client, "still here");
	hear(link.server, "still here");
}

static void interruptions(void)
{
	struct link link = link_of(stream);
	const pthread_t shut = spawn(read_one, &link.client),
			closed = spawn(read_one, &link.server);
	intptr_t error;

	MUST(events(link.server, POLLIN, 20) == 0);
	MUST(rshutdown(link.client, SHUT_RD) == 0 && join(shut) == 0);
	MUST(rclose(link.server) == 0);
	/* A reader that wakes while the close lingers sees the end of the stream. */
	error = join(closed);
	MUST(error == EBADF || error == 0);

	link = link_of(stream);
	alarm_often(0);
	MUST((intptr_t)read_one(&link.server) == EINTR);
	alarm_often(SA_RESTART);
	MUST(rsetsockopt(link.server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 100000},
			 sizeof(struct timeval)) == 0);
	MUST((intptr_t)read_one(&link.server) == EAGAIN);
	signal(SIGALRM, SIG_IGN);
}

static void forking(void)
{
	const struct link link = link_of(stream);
	const pid_t child = fork();
	int status;

	if (child == 0) {
		FAILS(rsend(link.client, "x", 1, 0), EIO);
		MUST(rclose(link.client) == 0);
		calls();
		_exit(0);
	}
	MUST(waitpid(child, &status, 0) == child && status == 0);
	say(link.client, "still here");
	hear(link.server, "still here");
}

const struct test_case stream_cases[] = {
	{"threads", threads},
	{"serve", serve},
	{"call", call},
	{"sink", sink},
	{"exit_unclosed", exit_unclosed},
	{"greet", greet},
	{"be_greeted", be_greeted},
	{"hold", hold},
	{"await_end", await_end},
	{"calls", calls},
	{"addresses", addresses},
	{"without_blocking", without_blocking},
	{"selecting", selecting},
	{"endings", endings},
	{"options", options},
	{"mappings", mappings},
	{"interruptions", interruptions},
	{"cancellation", cancellation},
	{"fork", forking},
	{0},
};
