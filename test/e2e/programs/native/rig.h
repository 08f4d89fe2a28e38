/* SPDX-License-Identifier: BSD-3-Clause */
/* One thread plays both ends, each on a daemon of its own. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <uroce/am.h>

#include "support/unit.h"

#define MIB (1 << 20)
#define OK(call) assert_int_equal(call, 0)

extern struct uroce_options server_device, client_device;
extern const char *server_ip;
extern uint16_t port;

void fill(void *bytes, size_t size, unsigned int seed);
bool holds(const void *bytes, size_t size, unsigned int seed);

/* Says so on stdout, and waits for a line on stdin. */
void await_driver(const char *what);

int test_core(void);
int test_am_messages(void);
int test_am_errors(void);

/* Active messages. A header starts with the seed of its payload. */

#define ID 7
#define HEADER_SIZE 32
#define OFFERS_KEPT 300

struct end {
	struct uroce_am *am;
	struct uroce_am_peer *peer; /* the newest */
	int connected, closed, close_status;
	int errors, error_status;
	unsigned int error_id;

	int messages, eager_messages;
	unsigned int seed; /* of the last message */
	size_t length;
	int offer_count;
	struct uroce_am_offer *offers[OFFERS_KEPT];
};

struct outcome {
	int calls, status;
};

extern struct end server, client;

void end_open(struct end *end, const struct uroce_options *device, struct uroce_am_options options);
void ends_connect(struct uroce_am_options options);
int ends_setup(void **state);
int ends_teardown(void **state);
void ends_progress(void);

#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, ends_setup, ends_teardown)
#define UNCONNECTED(test) cmocka_unit_test_teardown(test, ends_teardown)

#define UNTIL(condition)     \
	while (!(condition)) \
	ends_progress()

/* A `done` for a struct outcome. A second call fails the test. */
void note(void *context, int status);

/* Waits for it. */
void expect(const struct outcome *outcome, int status);

/* Fills the payload and sends it to ID. With no `outcome` it has no `done`. */
int send_to(struct uroce_am_peer *peer, enum uroce_am_protocol protocol, void *payload,
	    size_t length, unsigned int seed, struct outcome *outcome);
