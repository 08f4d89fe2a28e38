/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the ICRC depends on one 16-bit field of the IP or UDP header. A CRC is linear, so changing
 * the field changes the ICRC by an amount that needs no second pass over the payload.
 *
 * `after` counts the bytes between the field and the ICRC. In a well-formed packet it is two more
 * than a multiple of four for both the IPv4 ID and the UDP source port.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wire/layout.h"

#define IPV4_ID_AT 4
#define ICRC_FIELD_AFTER_MAX FRAME_MAX

/* What to XOR into the ICRC when `change` is XORed into the field. */
uint32_t icrc_field_delta(uint16_t change, uint32_t after);

/* The reverse. Returns false if no change of the field explains `delta`. */
bool icrc_field_solve(uint32_t delta, uint32_t after, uint16_t *change);
