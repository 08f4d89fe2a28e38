/* SPDX-License-Identifier: BSD-3-Clause */
/* Running the user's program so that, to whoever started us, this process seems to be it. */
#pragma once

/* Becomes the program. Returns only on failure, with the status that a shell would give. */
int program_execute(char *const *argv);

/* Ends this process as the program ended. */
_Noreturn void program_exit_alike(int wait_status);
