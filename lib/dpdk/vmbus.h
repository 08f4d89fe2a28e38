/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs says about the VMBus device in an argument of the form "UUID[,KEY=VALUE]...". */
#pragma once

#include <stdbool.h>

#include <rte_uuid.h>

#include "base/error.h"

/* Writes the UUID as the kernel does. Returns false if there is none. */
bool vmbus_full_name(const char *argument, char name[RTE_UUID_STRLEN]);

/* Returns 0 if DPDK can drive it, or a negative errno. */
int vmbus_check_device(const char *argument, struct error *error);
