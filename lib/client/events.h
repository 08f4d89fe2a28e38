/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion channels and asynchronous events. */
#pragma once

#include "client/cq.h"

int client_channel_create(struct client_context *context, struct client_channel **channel);
int client_channel_destroy(struct client_channel *channel);

/* These block unless the descriptor has O_NONBLOCK, and can fail with -EAGAIN and -EINTR. */
int client_get_cq_event(struct client_channel *channel, struct client_cq **cq);
int client_get_async_event(struct client_context *context, struct ibv_async_event *event);

void client_ack_async_event(const struct ibv_async_event *event);
