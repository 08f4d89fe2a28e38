/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's metrics as text. */
#pragma once

#include <stdbool.h>

struct control;
struct evbuffer;

/* In the format of OpenMetrics 1.0, or else in Prometheus's older one. */
void exposition_write(struct control *control, bool openmetrics, struct evbuffer *text);
