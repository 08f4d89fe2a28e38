/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/pager.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/populate.h"

/* It has nothing but its socket, so closing the device need not wait for a fault to end. */
static void *serve_faults(void *arg)
{
	const int socket = (int)(intptr_t)arg;
	struct abi_fault fault;

	pthread_setname_np(pthread_self(), "uroce-pager");
	while (TEMP_FAILURE_RETRY(recv(socket, &fault, sizeof(fault), 0)) == sizeof(fault)) {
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

int client_start_pager(struct client_context *context)
{
	struct abi_request request = {.op = ABI_OPEN_PAGER};
	struct abi_fds fds = {0};
	struct abi_reply reply;
	int error = 0;

	pthread_mutex_lock(&context->lock);
	if (!context->has_pager) {
		error = client_call_fds(&context->connection, &request, NULL, &reply, &fds);
		if (!error)
			error = fds.count ? start_thread(fds.list[0]) : -EMFILE;
		context->has_pager = !error;
	}
	pthread_mutex_unlock(&context->lock);
	return error;
}
