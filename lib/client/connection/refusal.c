/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/connection/refusal.h"

#include <stdarg.h>
#include <stdio.h>

#include "client/connection/connection.h"

#define PLACES 509 /* a prime, and well above the number of calls in the source */

static bool is_first_time(const char *verb, const char *format)
{
	static _Atomic uintptr_t seen[PLACES];
	const uintptr_t place = (uintptr_t)verb * 31 + (uintptr_t)format;

	for (size_t i = 0; i < PLACES; i++) {
		_Atomic uintptr_t *slot = &seen[(place + i) % PLACES];
		uintptr_t found = atomic_load_explicit(slot, memory_order_relaxed);

		if (!found && atomic_compare_exchange_strong(slot, &found, place))
			return true;
		if (found == place)
			break;
	}
	return false;
}

static int give_up(int socket __attribute__((unused)), unsigned int seconds __attribute__((unused)))
{
	return -ETIMEDOUT;
}

/* The device's own connection may be busy with another thread's call, or be the parent's. */
static void tell_engine(struct abi_request *request)
{
	struct client_connection connection;
	struct sockaddr_un address;
	struct abi_reply reply;

	if (client_last_socket(&address) ||
	    client_connect_untrusted(&connection, address.sun_path, give_up))
		return;
	if (abi_trusts_peer(connection.fd))
		client_call(&connection, request, &reply);
	client_disconnect(&connection);
}

__attribute__((format(printf, 4, 0))) static void report(const char *verb, int error, bool is_probe,
							 const char *format, va_list arguments)
{
	struct abi_request request = {.op = ABI_LOG_REFUSAL,
				      .refusal = {.error = error, .is_probe = is_probe}};
	const int saved_errno = errno;
	int cancel_state;

	snprintf(request.refusal.verb, sizeof(request.refusal.verb), "%s", verb);
	vsnprintf(request.refusal.reason, sizeof(request.refusal.reason), format, arguments);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	tell_engine(&request);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

void client_log_refusal(const char *verb, int error, bool is_probe, const char *format, ...)
{
	va_list arguments;

	if (!is_first_time(verb, format))
		return;
	va_start(arguments, format);
	report(verb, error, is_probe, format, arguments);
	va_end(arguments);
}

void client_log_gone(void)
{
	client_log_refusal(
		"a verb", CLIENT_GONE, false,
		"its device was opened before a fork, or before the daemon restarted: open it again");
}
