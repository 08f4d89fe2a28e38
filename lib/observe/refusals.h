/* SPDX-License-Identifier: BSD-3-Clause */
/* A program gets only an errno when a verb is refused. The log gets the reason, once for each kind.
 */
#pragma once

#include "control/client.h"

void refusal_log(struct client *client, const struct abi_refusal *refusal);

/* For a request that has failed. */
void refusal_log_request(const struct request *req);

/* For a verb that the client's library has refused by itself. */
void refusal_cmd_log(struct request *req);
