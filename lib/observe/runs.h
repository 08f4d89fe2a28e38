/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells each `uroce run` what its own programs do: see abi/run/run.h. */
#pragma once

#include "control/client.h"

/* Before the devices open. Returns 0 or a negative errno; call runs_close() either way. */
int runs_open(struct control *control, struct error *error);

/* After the last client has gone. */
void runs_close(struct control *control);

void run_cmd_follow(struct request *req);
void run_cmd_add(struct request *req);

/* Before a request is handled, and after it has succeeded. */
void run_join(struct request *req);
void run_note_request(const struct request *req);

/* Call it once the client has no QP left. */
void run_leave(struct client *client);

/* A number that run_warn() takes, and that outlasts the client. Workers may call it. */
uint64_t run_number(const struct client *client);

/* Logs a line about a program, for the run with that number and for the daemon's operator. */
void run_warn(struct control *control, uint64_t number, const char *line);

/* The same for what the program may have done on purpose, which the run keeps until it fails. */
void run_note_probe(const struct client *client, const char *line);
