/* SPDX-License-Identifier: BSD-3-Clause */
/* The requests of abi/cm.h, which a client sends after ABI_OPEN_CM. */
#pragma once

#include "control/client.h"

void cma_cmd_open(struct request *req);

/* Handles one request from the client's socket. Returns false if the client must be closed. */
bool cma_session_read(struct cma_session *session);

/* Destroys the session's ids, and tells their peers. */
void cma_session_close(struct cma_session *session);
