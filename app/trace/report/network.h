/* SPDX-License-Identifier: BSD-3-Clause */
/* The members of a report that belong to no one connection. */
#pragma once

#include "trace/report/json.h"

void put_network(json_t **report, const struct analysis *analysis);
