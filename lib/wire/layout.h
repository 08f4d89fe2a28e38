/* SPDX-License-Identifier: BSD-3-Clause */
/* Sizes and fixed values of the headers in a RoCEv2 frame (IBTA volume 1, chapter 9, annex 17). */
#pragma once

#define ROCE_UDP_PORT 4791

#define ETHERNET_LEN 14
#define VLAN_TAG_LEN 4
#define IPV4_LEN 20
#define IPV6_LEN 40
#define UDP_LEN 8
#define BTH_LEN 12
#define DETH_LEN 8
#define XRCETH_LEN 4
#define FETH_LEN 4
#define RETH_LEN 16
#define ATOMIC_ETH_LEN 28
#define AETH_LEN 4
#define ATOMIC_ACK_ETH_LEN 8
#define IMMEDIATE_LEN 4
#define IETH_LEN 4
#define ICRC_LEN 4
/* What precedes the payload in a UD receive buffer: the IP header, right-aligned. */
#define GRH_LEN 40

#define VLAN_ID_MASK 0x0fffU
#define VLAN_PRIORITY_SHIFT 13
#define IPV4_DONT_FRAGMENT 0x4000U
#define FLOW_LABEL_MASK 0xfffffU

/* Byte 1, 4 and 8 of the BTH. */
#define BTH_SOLICITED 0x80U
#define BTH_MIGRATED 0x40U
#define BTH_PAD_SHIFT 4
#define BTH_VERSION_MASK 0x0fU
#define BTH_BECN 0x40U
#define BTH_ACK_REQUEST 0x80U

/* The FETH's fields have the values of verbs' placement types and selectivity levels. */
#define FETH_PLACEMENT_MASK 0x0fU
#define FETH_SELECTIVITY_SHIFT 4
#define FETH_SELECTIVITY_MASK 0x03U

#define DEFAULT_PKEY 0xffffU
#define PKEY_PARTITION_MASK 0x7fffU
#define QPN_MASK 0xffffffU
#define SRQN_MASK 0xffffffU
#define MSN_MASK 0xffffffU
#define GSI_QPN 1U
#define GSI_QKEY 0x80010000U
#define MULTICAST_QPN 0xffffffU

#define ROCE_MTU_MIN 256U
#define ROCE_MTU_MAX 4096U
#define UNDERLAY_MAX (ETHERNET_LEN + VLAN_TAG_LEN + IPV6_LEN + UDP_LEN)
#define HEADERS_MAX (UNDERLAY_MAX + BTH_LEN + XRCETH_LEN + ATOMIC_ETH_LEN)
#define FRAME_MAX (HEADERS_MAX + ROCE_MTU_MAX + ICRC_LEN)
/* What a full packet needs of the Ethernet MTU, beyond its payload and any XRCETH. */
#define ROCE_OVERHEAD (IPV6_LEN + UDP_LEN + BTH_LEN + RETH_LEN + IMMEDIATE_LEN + ICRC_LEN)
