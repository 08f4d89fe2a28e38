/* SPDX-License-Identifier: BSD-3-Clause */
/* Explicit congestion notification: the low two bits of the IP traffic class (RFC 3168). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ECN_MASK 3U
#define ECN_CAPABLE_1 1U /* ECT(1) */
#define ECN_CAPABLE 2U	 /* ECT(0) */
#define ECN_CONGESTED 3U

/* A congestion notification packet, as ConnectX sends it: DSCP 48, and 16 zero bytes. */
#define CNP_TRAFFIC_CLASS (48U << 2 | ECN_CAPABLE)
#define CNP_PAYLOAD_LEN 16

/* Rewrites an IP header's traffic class. The ICRC does not cover it. */
void ip_set_traffic_class(uint8_t *ip, uint8_t traffic_class);

/* Sets the CE mark as a router would. Returns false for a packet that is not ECN-capable. */
bool ecn_mark_congested(uint8_t *ip);
