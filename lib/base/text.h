/* SPDX-License-Identifier: BSD-3-Clause */
/* Names and reasons come from other users, and must not get to steer a terminal. */
#pragma once

#include <stddef.h>

/*
 * Puts a question mark in place of each byte of a control character: C0, DEL, and C1 both in UTF-8
 * and as a byte that is no part of a UTF-8 character.
 */
void abi_make_printable(char *text);

/* Puts a question mark in place of each byte that is no part of a UTF-8 character. */
void text_make_utf8(char *text);

/* Both, for a process's name, which the kernel may have cut in the middle of a character. */
void text_clean_name(char *name);

/* The columns that it takes on a terminal. */
size_t text_width(const char *text);
