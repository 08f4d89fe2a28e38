/* SPDX-License-Identifier: BSD-3-Clause */
/* Clients of a real engine on the loop port. The fuzzer's thread is also the control thread. */
#pragma once

#include "abi/message.h"
#include "fuzz/fuzz.h"

/* Most requests wait for the worker, so a longer life would only slow the search. */
#define CONTROL_STEPS 64

struct exchange {
	const void *request;
	size_t request_len;
	struct abi_fds request_fds;
	void *reply;
	size_t reply_len;
	struct abi_fds reply_fds; /* the caller's to close */
};

/* Returns our end of a new connection. */
int control_connect(void);

/* Fails unless a whole reply comes. Rarely it sends too few bytes or too many. */
void control_exchange(int socket, struct input *input, struct exchange *exchange);

/* Lets the worker end a round, and the control thread do what is due. */
void control_settle(void);

/* Each is one program's life, to the end of the input. Returns true if it made a connection. */
bool control_run_verbs(struct input *input);
bool control_run_cm(struct input *input);
