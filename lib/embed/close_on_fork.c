/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A forked child closes the engine's descriptors. It would otherwise hold the port and the locks
 * after its parent has gone, and keep clients from hearing of that.
 *
 * DPDK opens some of them, so the linker's --wrap sends the calls of this whole object here. Linux
 * has no FD_CLOFORK: the mark is the signal of F_SETSIG, which does nothing without O_ASYNC, lasts
 * exactly as long as the open file, and is one that glibc keeps from programs.
 */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define MARK (SIGRTMIN - 1)

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(open64) __real_open64, __wrap_open64;
__typeof__(socket) __real_socket, __wrap_socket;
__typeof__(accept4) __real_accept4, __wrap_accept4;
__typeof__(pipe2) __real_pipe2, __wrap_pipe2;
__typeof__(socketpair) __real_socketpair, __wrap_socketpair;

static int mark(int fd)
{
	if (fd >= 0)
		fcntl(fd, F_SETSIG, MARK);
	return fd;
}

int __wrap_open64(const char *path, int flags, ...)
{
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t)
								     : 0;
	va_end(arguments);
	return mark(__real_open64(path, flags, mode));
}

int __wrap_socket(int family, int type, int protocol)
{
	return mark(__real_socket(family, type, protocol));
}

int __wrap_accept4(int listener, __SOCKADDR_ARG address, socklen_t *len, int flags)
{
	return mark(__real_accept4(listener, address, len, flags));
}

/* Of these two the other end goes to a client, which may be the program. */
int __wrap_pipe2(int ends[2], int flags)
{
	if (__real_pipe2(ends, flags) < 0)
		return -1;
	mark(ends[1]);
	return 0;
}

int __wrap_socketpair(int family, int type, int protocol, int ends[2])
{
	if (__real_socketpair(family, type, protocol, ends) < 0)
		return -1;
	mark(ends[0]);
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void close_marked(void)
{
	DIR *all = opendir("/proc/self/fd");
	const struct dirent *entry;

	if (!all)
		return;
	while ((entry = readdir(all))) {
		const int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && fcntl(fd, F_GETSIG) == MARK)
			close(fd);
	}
	closedir(all);
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, close_marked);
}
