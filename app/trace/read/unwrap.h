/* SPDX-License-Identifier: BSD-3-Clause */
/* Walks through link headers, tags and tunnels, to what a frame carries. */
#pragma once

#include "trace/read/file.h"

#define WRAPPERS(X)                    \
	X(NONE, "")                    \
	X(ERSPAN_1, "ERSPAN I")        \
	X(ERSPAN_2, "ERSPAN II")       \
	X(ERSPAN_3, "ERSPAN III")      \
	X(SPECTRUM, "Spectrum mirror") \
	X(GRE, "GRE")                  \
	X(NVGRE, "NVGRE")              \
	X(VXLAN, "VXLAN")              \
	X(VXLAN_GPE, "VXLAN-GPE")      \
	X(GENEVE, "Geneve")            \
	X(IP, "IP in IP")              \
	X(ETHERNET, "Ethernet in IP")  \
	X(MPLS, "MPLS")                \
	X(NSH, "NSH")                  \
	X(PBB, "802.1ah")              \
	X(MACSEC, "MACsec")            \
	X(TZSP, "TZSP")                \
	X(SFLOW, "sFlow")              \
	X(ARISTA, "Arista timestamp")

enum wrapper {
#define X(name, text) WRAPPER_##name,
	WRAPPERS(X)
#undef X
	WRAPPER_COUNT
};

/* Where the walk ended. With the first five, the envelope's `number` says what comes there. */
enum content {
	CONTENT_LINK, /* a link type */
	CONTENT_ETHERTYPE,
	CONTENT_IP,  /* a protocol */
	CONTENT_UDP, /* the lower port */
	CONTENT_TCP,
	CONTENT_SHORT, /* in the middle of a header */
	CONTENT_FRAGMENT,
	CONTENT_MAC_CONTROL,
	CONTENT_SFLOW,
	CONTENT_ROCE_V1,
	CONTENT_ROCE_V2,
};

/* What lies round a packet. */
struct envelope {
	enum content content;
	uint16_t number;
	struct span rest; /* of RoCE and fragments, from the IP header on; else the payload */

	/* Of the innermost link header, if it has them */
	const uint8_t *dst_mac;
	const uint8_t *src_mac;
	uint16_t vlan_tci; /* its innermost tag */

	uint32_t wrappers; /* a bit for each */
	enum wrapper innermost;
	bool is_truncated; /* as its wrapper says */
	uint32_t sampling; /* one packet in this many is shown, if it is above 1 */

	/* Hashes. A place is an interface or a mirror session, and a point one hop as it sees it.
	 */
	uint64_t place;
	uint64_t point;
};

bool unwrap_knows_link(uint16_t link_type);

/* Stops at an outermost IP packet that is a fragment, unless told to make do with it. */
void unwrap_record(struct envelope *envelope, const struct file_record *record,
		   bool stops_at_fragment);

/* Goes on from `rest`, which is of this EtherType. ETH_P_TEB stands for an Ethernet frame. */
void unwrap(struct envelope *envelope, uint16_t type);

/* Notes that what follows lies in this wrapper. */
void unwrap_enter(struct envelope *envelope, enum wrapper wrapper);
