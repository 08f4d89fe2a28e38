/* SPDX-License-Identifier: BSD-3-Clause */
/* Fault injection: setting a device's impairment, and reading its counters. */
#pragma once

#include "port/impair/impairer.h"

struct request;
struct device;

/* Replaces the device's impairment. Returns 0 or a negative errno. */
int impair_device(struct device *device, const char *text, struct error *error);

/* Only while the workers are not running. */
void impair_close(struct device *device);

/* Sums over the workers. */
void impair_read_counters(struct device *device, uint64_t counters[IMPAIR_COUNTERS]);

/* ABI_IMPAIR */
void impair_cmd_set(struct request *req);
