/* SPDX-License-Identifier: BSD-3-Clause */
/* Why something could not be set up: one line for the user, with the cause and what to do. */
#pragma once

struct error {
	char text[320];
};

/* Sets the text and returns -`code`. */
int error_set(struct error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
