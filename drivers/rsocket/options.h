/* SPDX-License-Identifier: BSD-3-Clause */
/* Socket options. */
#pragma once

#include "rsocket/core/socket.h"

/* What a new socket starts with: our own defaults, or the administrator's as for rdma-core. */
const struct socket_options *options_default(void);
