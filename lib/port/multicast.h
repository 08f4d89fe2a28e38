/* SPDX-License-Identifier: BSD-3-Clause */
/* The rest of what port.h says about groups. */
#pragma once

#include "port/kind.h"

void multicast_leave_all(struct port *port);
