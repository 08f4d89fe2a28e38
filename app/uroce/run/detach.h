/* SPDX-License-Identifier: BSD-3-Clause */
/* For our processes that may outlast the program, and that nobody should have to wait for. */
#pragma once

/* Leaves the terminal and the process group, and puts /dev/null in place of input and output. */
void detach_session(void);

/* Closes each descriptor after standard error but these two. Either may be -1. */
void detach_descriptors(int one, int other);
