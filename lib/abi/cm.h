/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The connection manager's protocol, on the socket that ABI_OPEN_CM gives: one request, then one
 * reply. It spans all devices, and all that it creates ends when the socket closes.
 *
 * Events wait in the engine, so that they can follow their id to another channel or vanish with it.
 * A channel's descriptor holds one byte, the token, while any waits. Only the engine writes and
 * takes it, and it writes a new one for each event, which is an edge for EPOLLET.
 */
#pragma once

#include <netinet/in.h>
#include <rdma/rdma_cma.h>

#include "abi/control.h"

#define ABI_CM_PRIVATE_MAX 224
#define ABI_CM_RNR_TIMER_MAX 31

/* Values of enum rdma_cm_event_type that older headers lack. */
#define ABI_CM_EVENT_ADDRINFO_RESOLVED 16
#define ABI_CM_EVENT_ADDRINFO_ERROR 17
#define ABI_CM_EVENT_USER 18

/* For one program. */
#define LIMIT_CM_CHANNELS 4096
#define LIMIT_CM_IDS 131072
#define LIMIT_CM_BACKLOG 1024 /* of one listener */

static inline bool abi_cm_is_reliable(enum ibv_qp_type type)
{
	return type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV;
}

/* `handle` names an id unless a line says otherwise. Every reply about an id holds its route. */
enum abi_cm_op {
	ABI_CM_CREATE_CHANNEL, /* -> handle, fd */
	/*
	 * handle of a channel, and a cookie for the id that a connection request brings
	 * -> event, and that id's handle; EAGAIN if none waits
	 */
	ABI_CM_GET_EVENT,
	ABI_CM_CREATE_ID, /* handle of a channel, cookie, create -> handle */
	ABI_CM_DESTROY_ID,
	ABI_CM_MIGRATE,	     /* channel */
	ABI_CM_SET_OPTION,   /* option */
	ABI_CM_BIND,	     /* address */
	ABI_CM_LISTEN,	     /* backlog */
	ABI_CM_RESOLVE_ADDR, /* resolve */
	ABI_CM_RESOLVE_ROUTE,
	ABI_CM_QP_ATTR, /* qp_state -> modify */
	ABI_CM_CONNECT, /* terms */
	ABI_CM_ACCEPT,	/* terms */
	ABI_CM_REJECT,	/* terms, with a reason */
	ABI_CM_ESTABLISH,
	ABI_CM_NOTIFY,
	ABI_CM_DISCONNECT,
	ABI_CM_JOIN,		/* address */
	ABI_CM_LEAVE,		/* address */
	ABI_CM_DESTROY_CHANNEL, /* handle of a channel, whose ids end with it */
	ABI_CM_WRITE_EVENT,	/* written */
	ABI_CM_OPS,
};

enum abi_cm_option {
	ABI_CM_TOS,
	ABI_CM_REUSE_ADDRESS,
	ABI_CM_FAMILY_ONLY,
	ABI_CM_ACK_TIMEOUT,
	ABI_CM_MIN_RNR_TIMER,
};

/* Why a program refuses a request. The values are those of a REJ. */
enum abi_cm_reason {
	ABI_CM_REFUSED = 28,
	ABI_CM_REFUSED_ECE = 35,
};

union abi_cm_address {
	struct sockaddr any; /* AF_UNSPEC for none */
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* What one end offers the other. In an event, the two depths are as the receiver must set them. */
struct abi_cm_terms {
	uint32_t qpn;
	uint32_t qkey;
	uint32_t ece_vendor;
	uint32_t ece_options;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t flow_control;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	uint8_t srq;
	uint8_t reason; /* enum abi_cm_reason */
	uint8_t private_len;
	uint8_t private_data[ABI_CM_PRIVATE_MAX];
};

struct abi_cm_route {
	char device[ABI_NAME_MAX]; /* empty until the id has one */
	union abi_cm_address src;
	union abi_cm_address dst;
	union ibv_gid sgid;
	struct ibv_ah_attr ah;
	uint8_t mtu; /* enum ibv_mtu; 0 until the route is resolved */
	uint8_t ack_timeout;
};

struct abi_cm_event {
	uint64_t cookie; /* of the id; of the listener for a connection request */
	uint32_t type;	 /* enum rdma_cm_event_type */
	int32_t status;
	uint64_t argument; /* of one that the program wrote */
	struct abi_cm_terms terms;
	union abi_cm_address group; /* that was joined */
	struct ibv_ah_attr ah;	    /* towards a datagram service or a group */
};

struct abi_cm_request {
	uint32_t op; /* enum abi_cm_op */
	uint32_t handle;
	uint64_t cookie;
	union {
		struct {
			uint32_t port_space; /* enum rdma_port_space */
			uint32_t qp_type;    /* enum ibv_qp_type */
		} create;
		struct {
			uint32_t name; /* enum abi_cm_option */
			uint32_t value;
		} option;
		struct {
			union abi_cm_address src;
			union abi_cm_address dst;
			int32_t timeout_ms;
		} resolve;
		struct {
			uint32_t type; /* ABI_CM_EVENT_ADDRINFO_RESOLVED or ABI_CM_EVENT_USER */
			int32_t status;
			uint64_t argument;
		} written;
		union abi_cm_address address;
		uint32_t channel;
		int32_t backlog;
		uint32_t qp_state; /* enum ibv_qp_state */
		struct abi_cm_terms terms;
	};
};

struct abi_cm_reply {
	int32_t error; /* 0 or an errno */
	uint32_t handle;
	struct abi_cm_route route;
	union {
		struct abi_cm_event event;
		struct abi_modify modify;
	};
};
