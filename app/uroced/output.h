/* SPDX-License-Identifier: BSD-3-Clause */
/* Lines on stderr: "uroced: LEVEL: TEXT" for people, and "<PRIORITY>TEXT" for the journal. */
#pragma once

/* A line of the engine's log, which starts with its level unless that is info. */
void output_log(const char *line);

/* Why the daemon ends. */
void output_error(const char *text);
