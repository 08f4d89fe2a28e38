/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/memory/pager.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "abi/threads.h"
#include "client/memory/populate.h"

/* Returns false once the engine has closed the socket, or the program's threads have all ended. */
static bool await_fault(int socket, struct abi_fault *fault)
{
	ssize_t len;

	do
		len = TEMP_FAILURE_RETRY(recv(socket, fault, sizeof(*fault), 0));
	while (len < 0 && errno == EAGAIN && abi_count_surviving_threads() != 0);
	return len == sizeof(*fault);
}

/* The thread uses only its socket, so closing the device need not wait for a page fault. */
static void *serve_faults(void *arg)
{
	const int socket = (int)(intptr_t)arg;
	const struct timeval timeout = {.tv_usec = ABI_THREADS_LOOK_US};
	struct abi_fault fault;

	pthread_setname_np(pthread_self(), ABI_PAGER_NAME);
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	while (await_fault(socket, &fault)) {
		const int32_t error = -client_populate(fault.address, fault.length, fault.write);

		send(socket, &error, sizeof(error), MSG_NOSIGNAL);
	}
	close(socket);
	return NULL;
}

static int start_thread(int socket)
{
	sigset_t all, signals;
	pthread_t thread;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &signals);
	error = pthread_create(&thread, NULL, serve_faults, (void *)(intptr_t)socket);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
	if (error)
		close(socket);
	else
		pthread_detach(thread);
	return -error;
}

int client_start_pager(struct client_connection *connection)
{
	struct abi_request request = {.op = ABI_OPEN_PAGER};
	struct abi_reply reply;
	struct abi_fds fds;
	const int error = client_call_fds(connection, &request, NULL, &reply, &fds);

	if (error)
		return error;
	return fds.count ? start_thread(fds.list[0]) : -EMFILE;
}
