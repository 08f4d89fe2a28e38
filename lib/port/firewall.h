/* SPDX-License-Identifier: BSD-3-Clause */
/* The UDP socket on port 4791 of a port that copies its frames from a kernel interface. */
#pragma once

#include "port/kind.h"

int firewall_open(struct port *port, struct error *error);
void firewall_close(struct port *port);
