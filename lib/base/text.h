/* SPDX-License-Identifier: BSD-3-Clause */
/* Names and reasons come from other users, and must not get to steer a terminal. */
#pragma once

/*
 * Puts a question mark in place of each byte of a control character: C0, DEL, and C1 both in UTF-8
 * and as a byte that is no part of a UTF-8 character.
 */
void abi_make_printable(char *text);
