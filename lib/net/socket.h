/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding out who holds a UDP port. */
#pragma once

#include "wire/address.h"

#define UDP_OWNER_MAX 96

/*
 * Names the holder as far as /proc tells, in words that can follow "taken by". Returns false if it
 * shows none.
 */
bool udp_owner(const struct ip_addr *addr, uint16_t udp_port, char owner[UDP_OWNER_MAX]);
