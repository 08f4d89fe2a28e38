/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP in the status. There can be too many for the control thread to put each into JSON. */
#pragma once

#include <infiniband/verbs.h>
#include <stdint.h>

/* NULL for a type that we lack. */
static inline const char *abi_qp_type_name(unsigned int type)
{
	static const char *const names[] = {
		[IBV_QPT_RC] = "RC",
		[IBV_QPT_UC] = "UC",
		[IBV_QPT_UD] = "UD",
		[IBV_QPT_XRC_SEND] = "XRC_SEND",
		[IBV_QPT_XRC_RECV] = "XRC_RECV",
	};

	return type <= IBV_QPT_XRC_RECV ? names[type] : NULL;
}

static inline const char *abi_qp_state_name(unsigned int state)
{
	static const char *const names[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};

	return state < sizeof(names) / sizeof(names[0]) ? names[state] : "?";
}

struct abi_qp_status {
	uint32_t qpn;
	int32_t pid;
	uint8_t device; /* an index into the status's devices */
	uint8_t worker;
	uint8_t type;  /* enum ibv_qp_type */
	uint8_t state; /* enum ibv_qp_state */
	uint32_t has_peer;
	uint8_t peer[16]; /* as a GID */
	uint32_t peer_qpn;
	uint32_t mtu;
	uint32_t send_psn;
	uint32_t receive_psn;
	uint32_t replay_entries;
	uint32_t replay_size;
	uint32_t receives_available;
	uint32_t srq;		/* a handle, or 0 */
	uint32_t window_bytes;	/* shared by the worker's QPs to that peer; 0 for none */
	uint32_t round_trip_ns; /* 0 until measured */
	uint64_t retransmits;
	uint64_t rnr_waits;
	uint64_t rnr_refusals;
	uint64_t tx_payload_bytes;
	uint64_t rx_payload_bytes;
	uint64_t tx_bits_per_second;
	uint64_t rx_bits_per_second;
	uint64_t paced_bits_per_second; /* 0 while congestion control does not hold it back */
};
