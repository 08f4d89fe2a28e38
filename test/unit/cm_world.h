/* SPDX-License-Identifier: BSD-3-Clause */
/* Two connection managers on a virtual clock, with a link that loses and repeats messages. */
#pragma once

#include "cm/cm.h"
#include "support/unit.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#define SECOND 1000000000ULL
#define SERVICE 0x01061234
#define QUEUE_LEN 64
#define EVENTS_KEPT 8
#define CLIENT_QPN 0x11
#define SERVER_QPN 0x22

/* What a program holds: a connection, and the events that it has had. */
struct user {
	struct cm_connection *connection;
	struct cm_event events[EVENTS_KEPT];
	unsigned int count;
	unsigned int seen;
};

struct host {
	struct cm *cm;
	struct cm_path path; /* to the other host */
	struct host *peer;
};

struct world {
	uint64_t now;
	unsigned int seed;
	struct host a, b; /* `a` asks, and `b` listens */
	struct cm_listener listener;
	bool not_listening;
	struct user client, server;
	struct abi_cm_terms request;
	unsigned int requests;

	struct {
		struct host *to;
		uint8_t mad[CM_MAD_LEN];
	} queue[QUEUE_LEN];
	unsigned int head, tail;
	unsigned int sent[CM_SIDR_REP + 1];
	unsigned int to_lose[CM_SIDR_REP + 1];
	bool doubles;
	struct cm_message last;
};

extern struct world w;

int set_up(void **state);

/* However a test ends, nothing is left once the programs have let go and time has passed. */
int tear_down(void **state);

/* Gives a host a new manager, and the address 192.0.2.`number`. */
void start_host(struct host *host, struct host *peer, uint8_t number);

/* Empties the link. tick() first moves the clock to the next timer. */
void deliver(void);
void tick(void);

/* Hands a host a message that nobody sent. */
void inject(struct host *to, const struct cm_path *origin, struct cm_message message);

/* Lets time pass until the user's next event, which must be this one. */
const struct cm_event *expect(struct user *user, enum cm_event_type type, int status);

/* The client asks. await_request() goes on until the server has claimed the request. */
void ask(enum ibv_qp_type type, uint64_t service, uint32_t qpn);
void await_request(enum ibv_qp_type type, uint32_t qpn);

/* The server accepts. finish_connecting() goes on until both ends are connected. */
void accept_with(uint32_t qpn);
void finish_connecting(uint32_t server_qpn);

void connect_both(void);
void close_user(struct user *user);
