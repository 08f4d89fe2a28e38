/* SPDX-License-Identifier: BSD-3-Clause */
/* What the commands share: options, messages, and calls to the daemon. */
#pragma once

#include <getopt.h>
#include <jansson.h>
#include <stdbool.h>

#include "client/connection/connection.h"

#define EXIT_USAGE 2
#define CLI_STOPPED ETIME
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Prints one line to stderr, and returns `status`. */
__attribute__((format(printf, 2, 3))) int cli_fail(int status, const char *format, ...);

/* Ends the process with `status`, or with a failure if its output could not be written. */
_Noreturn void cli_exit(int status);

/* The next option as getopt_long() finds it, or NULL. Exits after -h, or an unknown option. */
const struct option *cli_next_option(int argc, char **argv, const char *letters,
				     const struct option *known, const char *usage);

/* Exits if more than `most` arguments follow the options. */
void cli_limit_arguments(int argc, char **argv, int most);

/* Decimal digits, and nothing else. */
bool cli_number(const char *text, uint64_t *value);

/* The value of the option just found. Exits unless that is a number from 1 to `most`. */
uint64_t cli_count(const struct option *option, uint64_t most);

/* Seconds on the monotonic clock. */
double cli_now(void);

/* The socket that `path` names, or the default one if that is NULL. Reports a failure. */
bool cli_socket(const char *path, struct sockaddr_un *address);

/* True if connecting gave an error which means that no daemon listens there. */
bool cli_is_absent(int error);

/* The pid of the process at the other end of a socket if that is stopped, and otherwise 0. */
pid_t cli_stopped_peer(int socket);

/*
 * Connects to any user's daemon. Calls then fail with -CLI_STOPPED if it is stopped, and say that
 * they are waiting if it is silent for another reason.
 */
int cli_connect(struct client_connection *connection, const char *socket);

/* Makes one call on a connection of its own. Returns 0 or a negative errno. `fds` may be NULL. */
int cli_call(const char *socket, struct abi_request *request, struct abi_reply *reply,
	     struct abi_fds *fds);

/* Says why such a call failed and what to do about it. Returns EXIT_FAILURE. */
int cli_call_failed(const char *socket, int error, const struct abi_reply *reply);

/* An object's member, or 0 or NULL if it has none of that type. */

static inline json_int_t member_number(const json_t *object, const char *member)
{
	return json_integer_value(json_object_get(object, member));
}

static inline double member_real(const json_t *object, const char *member)
{
	return json_number_value(json_object_get(object, member));
}

static inline const char *member_text(const json_t *object, const char *member)
{
	return json_string_value(json_object_get(object, member));
}
