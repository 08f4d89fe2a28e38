/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's management datagrams (IBTA volume 1, sections 12.6 and 12.11). */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "wire/address.h"

#define CM_MAD_LEN 256
#define CM_PRIVATE_MAX 224
#define CM_INFO_MAX 72
#define CM_GUID_LEN 8

/* The MAD's attribute ID. */
enum cm_kind {
	CM_REQ = 0x10,
	CM_MRA,
	CM_REJ,
	CM_REP,
	CM_RTU,
	CM_DREQ,
	CM_DREP,
	CM_SIDR_REQ,
	CM_SIDR_REP,
};

#define CM_KIND_COUNT (CM_SIDR_REP - CM_REQ + 1)

static inline bool cm_kind_is_request(enum cm_kind kind)
{
	return kind == CM_REQ || kind == CM_SIDR_REQ;
}

const char *cm_kind_name(enum cm_kind kind);

/* What an MRA or a REJ answers. */
enum cm_subject {
	CM_ABOUT_REQ,
	CM_ABOUT_REP,
	CM_ABOUT_OTHER,
};

enum cm_transport {
	CM_TRANSPORT_RC,
	CM_TRANSPORT_UC,
	CM_TRANSPORT_RD,
	CM_TRANSPORT_EXTENDED,
};

#define CM_EXTENDED_XRC 1

/* The reasons in a REJ that we send or act on (12.6.7.2). */
enum cm_reject_reason {
	CM_REJ_TIMEOUT = 4,
	CM_REJ_INVALID_COMM_ID = 6,
	CM_REJ_INVALID_SERVICE_ID = 8,
	CM_REJ_INVALID_TRANSPORT = 9,
	CM_REJ_STALE = 10,
	CM_REJ_INVALID_GID = 12,
	CM_REJ_INVALID_MTU = 26,
	CM_REJ_CONSUMER = 28,
};

enum cm_sidr_status {
	CM_SIDR_OK,
	CM_SIDR_UNSUPPORTED,
	CM_SIDR_REJECTED,
};

/*
 * Any message, in host order. Fields that its kind lacks are zero. A timeout of n stands for
 * 4.096 microseconds times 2^n.
 */
struct cm_message {
	enum cm_kind kind;
	uint64_t transaction;
	uint64_t service_id;
	uint32_t sender_id;   /* communication ID; the request ID in a SIDR_REQ */
	uint32_t receiver_id; /* likewise; the request ID in a SIDR_REP */
	uint32_t ece_vendor;
	uint32_t ece_options;
	uint32_t qpn; /* the sender's, but the receiver's in a DREQ */
	uint32_t qkey;
	uint32_t pkey;
	uint32_t psn; /* the first that the sender expects to receive */
	uint32_t responder_resources;
	uint32_t initiator_depth;
	uint32_t flow_control;
	uint32_t retry_count;
	uint32_t rnr_retry_count;
	uint32_t srq;
	uint8_t guid[CM_GUID_LEN];

	/* REQ. An alternate path is ignored. */
	uint32_t transport; /* enum cm_transport */
	uint32_t extended_transport;
	uint32_t sender_timeout; /* within which the sender will answer a REP */
	uint32_t receiver_timeout;
	uint32_t cm_retries;
	uint32_t mtu; /* enum ibv_mtu */
	uint32_t sender_lid;
	uint32_t receiver_lid;
	struct ip_addr sender_gid;
	struct ip_addr receiver_gid;
	uint32_t flow_label;
	uint32_t packet_rate;
	uint32_t traffic_class;
	uint32_t hop_limit;
	uint32_t sl;
	uint32_t subnet_local;
	uint32_t ack_timeout;

	/* REP */
	uint32_t eecn; /* XRC gives its target's number here, in place of `qpn` */
	uint32_t ack_delay;
	uint32_t failover;

	/* MRA, REJ and SIDR_REP */
	uint32_t subject; /* enum cm_subject */
	uint32_t service_timeout;
	uint32_t status; /* enum cm_reject_reason or enum cm_sidr_status */
	uint32_t info_len;
	uint8_t info[CM_INFO_MAX];

	uint8_t private_data[CM_PRIVATE_MAX]; /* cm_private_len() bytes of it */
};

static inline bool cm_asks_for_xrc(const struct cm_message *req)
{
	return req->transport == CM_TRANSPORT_EXTENDED &&
	       req->extended_transport == CM_EXTENDED_XRC;
}

/* A requester may ask again after such an answer, and then find a listener. */
static inline bool cm_says_no_listener(const struct cm_message *message)
{
	return (message->kind == CM_REJ && message->status == CM_REJ_INVALID_SERVICE_ID) ||
	       (message->kind == CM_SIDR_REP && message->status == CM_SIDR_UNSUPPORTED);
}

enum cm_parse_result {
	CM_PARSE_OK,
	CM_PARSE_BAD_LENGTH,
	CM_PARSE_OTHER_CLASS,
	CM_PARSE_BAD_VERSION,
	CM_PARSE_UNKNOWN_KIND, /* another method or attribute, such as LAP */
};

enum cm_parse_result cm_parse(struct cm_message *message, const uint8_t *mad, size_t len);

/* A value too wide for its field loses its high bits. */
void cm_build(uint8_t mad[CM_MAD_LEN], const struct cm_message *message);

/* Private data has no length on the wire: each kind carries a fixed number of bytes. */
uint8_t cm_private_len(enum cm_kind kind);
