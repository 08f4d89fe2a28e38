/* SPDX-License-Identifier: BSD-3-Clause */
/* Steers MPI and UCX to our device, which they would pass over for shared memory or TCP. */
#pragma once

#include "options.h"

/* Sets the environment, but for what the user has chosen there or in a file. Reports a failure. */
bool mpi_prefer_rdma(const struct run_options *options);
