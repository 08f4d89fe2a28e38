/* SPDX-License-Identifier: BSD-3-Clause */
/* The subcommands, and what they share. Each takes its own name as argv[0] and returns a status. */
#pragma once

#include <stdbool.h>

#include "abi/control.h"
#include "abi/message.h"

#define EXIT_USAGE 2
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

int bench_main(int argc, char **argv);
int capture_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int impair_main(int argc, char **argv);
int inspect_main(int argc, char **argv);
int replay_main(int argc, char **argv);
int run_main(int argc, char **argv);
int status_main(int argc, char **argv);
int top_main(int argc, char **argv);

/* Prints one line to stderr, and returns `status`. */
__attribute__((format(printf, 2, 3))) int cli_fail(int status, const char *format, ...);

/* Reports what getopt_long() gave as ':' or '?'. Returns EXIT_USAGE. */
int cli_bad_option(int option, char **argv);

/* Decimal digits, and nothing else. */
bool cli_number(const char *text, uint64_t *value);

/* The same from 1 to `most`, as the value of an option. Reports a failure. */
bool cli_count(const char *option, const char *text, uint64_t most, uint64_t *value);

/* Seconds on the monotonic clock. */
double cli_now(void);

/* The socket that `path` names, or the default one if that is NULL. Reports a failure. */
bool cli_socket(const char *path, struct sockaddr_un *address);

/* True if connecting gave an error which means that no daemon listens there. */
bool cli_is_absent(int error);

/* Makes one call on a connection of its own. Returns 0 or a negative errno. `fds` may be NULL. */
int cli_call(const char *socket, struct abi_request *request, struct abi_reply *reply,
	     struct abi_fds *fds);

/* Says why such a call failed and what to do about it. Returns EXIT_FAILURE. */
int cli_call_failed(const char *socket, int error, const struct abi_reply *reply);
