/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the two ends of `uroce bench` share.
 *
 * A run is one connection. The client's private data asks for a buffer and some time, and the
 * server's gives its limits and the buffer's address. The client then WRITEs and READs the buffer,
 * and the server echoes each SEND, until a message with an immediate ends the run.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "api/uroce/uroce.h"

#define BENCH_MAGIC 0x7572626e63680001ULL /* "urbnch", and the version of this protocol */

/* The private data of each end, in network byte order. */
struct bench_request {
	uint64_t magic;
	uint32_t size;
	uint32_t seconds;
	uint64_t use_heap;
};

struct bench_reply {
	uint64_t magic;
	uint32_t max_size;
	uint32_t max_seconds;
	uint64_t address; /* 0 if the client asked for too much */
	uint64_t key;
};

struct bench_options {
	struct uroce_options device;
	uint64_t port;
	double wait, timeout; /* for the peer to come, and to answer */

	/* The client's. */
	const char *peer;
	const char *test, *operation; /* NULL for all */
	uint32_t size;		      /* 0 for each test's own */
	double seconds;
	bool use_heap;
	bool as_json;

	/* The server's. */
	uint32_t max_size;
	uint64_t max_seconds;
};

struct bench_end {
	const struct bench_options *options;
	struct uroce *uroce;
	struct uroce_conn *conn;
	uint8_t *memory;
	bool on_heap;
	struct uroce_region *region;
	uint64_t sends;
};

/* These return an exit status. */
int bench_run_client(struct bench_end *end);
int bench_run_server(struct bench_end *end);

/* The rest return 0 or a negative errno. */
int bench_take_memory(struct bench_end *end, size_t size, bool on_heap, unsigned int access);
int bench_release_memory(struct bench_end *end);

int bench_post(struct bench_end *end, const struct uroce_request *request);

/* A SEND from the start of the memory. Few of them give an event. */
int bench_send(struct bench_end *end, uint32_t size);

/* Gives -ETIME if no event comes within `seconds`. */
int bench_next_event(struct bench_end *end, struct uroce_event *event, double seconds);

/* Says why the connection to `peer` broke. Returns EXIT_FAILURE. */
int bench_broke(const char *peer, int error);

void bench_print_table(json_t *report);
