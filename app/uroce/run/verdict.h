/* SPDX-License-Identifier: BSD-3-Clause */
/* What `uroce run` has to add once the program has ended. */
#pragma once

#include "abi/run/run.h"
#include "options.h"

/* Explains a failure as far as it can. Returns the wait status to end with. */
int verdict_give(const struct run_options *options, const struct abi_run *run, int wait_status);
