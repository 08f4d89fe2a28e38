/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/options.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "abi/limits.h"
#include "rsocket/call.h"
#include "rsocket/datagram/datagram.h"
#include "rsocket/stream/protocol.h"
#include "rsocket/stream/stream.h"

#define DEFAULTS_FOLDER "/etc/rdma/rsocket/"

#define BUFFER_MIN 4096
#define BUFFER_MAX (1 << 28)
#define DEPTH_MIN 16
#define DEPTH_MAX (LIMIT_WR / 2)

#define FIELD(name) offsetof(struct socket_options, name), sizeof(defaults.name)

static struct socket_options defaults = {
	.send_buffer = 512 << 10,
	.receive_buffer = 512 << 10,
	.send_depth = 384,
	.receive_depth = 384,
	.inline_size = 64,
	.keep_idle = 7200,
};

/* The options that can be set. A number is brought within its bounds. */
static const struct option {
	int level, name;
	size_t offset, size;
	int min, max;
	const char *file; /* with its default. Such an option sizes the buffers or the queues. */
} options[] = {
	{SOL_SOCKET, SO_SNDBUF, FIELD(send_buffer), BUFFER_MIN, BUFFER_MAX, "wmem_default"},
	{SOL_SOCKET, SO_RCVBUF, FIELD(receive_buffer), BUFFER_MIN, BUFFER_MAX, "mem_default"},
	{SOL_RDMA, RDMA_SQSIZE, FIELD(send_depth), DEPTH_MIN, DEPTH_MAX, "sqsize_default"},
	{SOL_RDMA, RDMA_RQSIZE, FIELD(receive_depth), DEPTH_MIN, DEPTH_MAX, "rqsize_default"},
	{SOL_RDMA, RDMA_INLINE, FIELD(inline_size), 0, LIMIT_INLINE, "inline_default"},
	{SOL_RDMA, RDMA_IOMAPSIZE, FIELD(iomap_size), 0, MAPPINGS_MAX, "iomap_size"},
	{SOL_SOCKET, SO_REUSEADDR, FIELD(reuse_address), 0, 1, NULL},
	{SOL_SOCKET, SO_KEEPALIVE, FIELD(keep_alive), 0, 1, NULL},
	{SOL_SOCKET, SO_OOBINLINE, FIELD(oob_inline), 0, 1, NULL},
	{SOL_SOCKET, SO_LINGER, FIELD(linger), 0, 0, NULL},
	{SOL_SOCKET, SO_SNDTIMEO, FIELD(send_timeout), 0, 0, NULL},
	{SOL_SOCKET, SO_RCVTIMEO, FIELD(receive_timeout), 0, 0, NULL},
	{IPPROTO_IP, IP_TOS, FIELD(traffic_class), 0, UINT8_MAX, NULL},
	{IPPROTO_IPV6, IPV6_TCLASS, FIELD(traffic_class), 0, UINT8_MAX, NULL},
	{IPPROTO_IPV6, IPV6_V6ONLY, FIELD(v6_only), 0, 1, NULL},
	{IPPROTO_TCP, TCP_NODELAY, FIELD(no_delay), 0, 1, NULL},
	{IPPROTO_TCP, TCP_KEEPIDLE, FIELD(keep_idle), 1, INT_MAX, NULL},
	{IPPROTO_TCP, TCP_KEEPINTVL, FIELD(keep_interval), 1, INT_MAX, NULL},
	{IPPROTO_TCP, TCP_KEEPCNT, FIELD(keep_count), 1, INT_MAX, NULL},
};

#define OPTIONS_END (options + sizeof(options) / sizeof(options[0]))

static void set_number(struct socket_options *to, const struct option *option, long long value)
{
	*(int *)((char *)to + option->offset) = (int)MIN(MAX(value, option->min), option->max);
}

static void read_defaults(void)
{
	for (const struct option *option = options; option < OPTIONS_END; option++) {
		char text[PATH_MAX], *end;
		FILE *file = NULL;

		if (option->file) {
			snprintf(text, sizeof(text), DEFAULTS_FOLDER "%s", option->file);
			file = fopen(text, "re");
		}
		if (!file)
			continue;
		if (fgets(text, sizeof(text), file)) {
			const long long value = strtoll(text, &end, 10);

			if (end != text)
				set_number(&defaults, option, value);
		}
		fclose(file);
	}
}

const struct socket_options *options_default(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_defaults);
	return &defaults;
}

static const struct option *find(int level, int name)
{
	for (const struct option *option = options; option < OPTIONS_END; option++) {
		if (option->level == level && option->name == name)
			return option;
	}
	return NULL;
}

static bool is_sized(const struct rsocket *sock)
{
	return sock->ops->type == SOCK_STREAM && stream_is_sized(sock);
}

static int store(struct rsocket *sock, const struct option *option, const void *value)
{
	struct timeval timeout;
	int number;

	/* Programs set the sizes of connected sockets without asking whether they can. */
	if (option->file && is_sized(sock))
		return option->level == SOL_RDMA ? -EINVAL : 0;
	if (option->size == sizeof(timeout)) {
		memcpy(&timeout, value, sizeof(timeout));
		if (timeout.tv_sec < 0 || timeout.tv_usec < 0 || timeout.tv_usec >= 1000000)
			return -EDOM;
	}
	if (option->size != sizeof(number)) {
		memcpy((char *)&sock->options + option->offset, value, option->size);
		return 0;
	}
	memcpy(&number, value, sizeof(number));
	if (option->max == 1)
		number = number != 0;
	/* As in Linux, a buffer is twice what was asked for. */
	set_number(&sock->options, option,
		   option->file && option->level == SOL_SOCKET ? 2LL * number : number);
	return 0;
}

static int set_option(struct rsocket *sock, int level, int name, const void *value, socklen_t len)
{
	const struct option *option = find(level, name);
	const bool stream = sock->ops->type == SOCK_STREAM;

	if (!stream && level != SOL_RDMA) {
		if (setsockopt(datagram_udp_socket(sock), level, name, value, len) < 0)
			return -errno;
		return option && len >= option->size ? store(sock, option, value) : 0;
	}
	/* The path's MTU decides the size of a segment. */
	if (!option)
		return level == IPPROTO_TCP && name == TCP_MAXSEG ? 0 : -ENOPROTOOPT;
	if (!value || len < option->size)
		return -EINVAL;

	const int error = store(sock, option, value);

	return !error && stream ? stream_apply_options(sock) : error;
}

int rsetsockopt(int socket, int level, int optname, const void *optval, socklen_t optlen)
{
	struct rsocket *sock;
	const int error = call_begin(socket, 0, &sock);

	return (int)call_end(sock,
			     error ? error : set_option(sock, level, optname, optval, optlen));
}

static int give(const void *from, size_t size, void *value, socklen_t *len)
{
	*len = MIN(*len, size);
	memcpy(value, from, *len);
	return 0;
}

static int give_number(int number, void *value, socklen_t *len)
{
	return give(&number, sizeof(number), value, len);
}

static int get_stream_fact(const struct rsocket *sock, int level, int name, void *value,
			   socklen_t *len)
{
	struct tcp_info info;

	stream_describe(sock, &info);
	if (level == IPPROTO_TCP && name == TCP_INFO)
		return give(&info, sizeof(info), value, len);
	if (level == IPPROTO_TCP && name == TCP_MAXSEG)
		return give_number((int)info.tcpi_snd_mss, value, len);
	if (level != SOL_SOCKET)
		return -ENOPROTOOPT;
	switch (name) {
	case SO_TYPE:
		return give_number(SOCK_STREAM, value, len);
	case SO_DOMAIN:
		return give_number(sock->family, value, len);
	case SO_PROTOCOL:
		return give_number(IPPROTO_TCP, value, len);
	case SO_ACCEPTCONN:
		return give_number(info.tcpi_state == TCP_LISTEN, value, len);
	default:
		return -ENOPROTOOPT;
	}
}

static int get_option(struct rsocket *sock, int level, int name, void *value, socklen_t *len)
{
	const struct option *option = find(level, name);

	if (!value || !len)
		return -EFAULT;
	if (option)
		return give((char *)&sock->options + option->offset, option->size, value, len);
	if (level == SOL_SOCKET && name == SO_ERROR)
		return give_number(socket_take_error(sock), value, len);
	if (sock->ops->type == SOCK_STREAM)
		return get_stream_fact(sock, level, name, value, len);
	return getsockopt(datagram_udp_socket(sock), level, name, value, len) < 0 ? -errno : 0;
}

int rgetsockopt(int socket, int level, int optname, void *optval, socklen_t *optlen)
{
	struct rsocket *sock;
	const int error = call_begin(socket, 0, &sock);

	return (int)call_end(sock,
			     error ? error : get_option(sock, level, optname, optval, optlen));
}

/* No rsocket outlives an exec(), whatever FD_CLOEXEC says. */
static int control(struct rsocket *sock, int cmd, int argument)
{
	switch (cmd) {
	case F_GETFL:
		return O_RDWR | sock->status_flags;
	case F_SETFL:
		sock->status_flags = argument & O_NONBLOCK;
		return 0;
	case F_GETFD:
		return sock->descriptor_flags;
	case F_SETFD:
		sock->descriptor_flags = argument & FD_CLOEXEC;
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

int rfcntl(int socket, int cmd, ...)
{
	struct rsocket *sock;
	va_list rest;

	va_start(rest, cmd);

	const int argument = cmd == F_SETFL || cmd == F_SETFD ? va_arg(rest, int) : 0;
	const int error = call_begin(socket, 0, &sock);

	va_end(rest);
	return (int)call_end(sock, error ? error : control(sock, cmd, argument));
}
