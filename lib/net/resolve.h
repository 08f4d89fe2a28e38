/* SPDX-License-Identifier: BSD-3-Clause */
/* The rest of what port.h says about lookups. */
#pragma once

#include "net/driver.h"

void resolve_cancel_all(struct port *port);
