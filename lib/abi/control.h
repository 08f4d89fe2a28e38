/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control protocol, over a SOCK_SEQPACKET socket: one request, then one reply.
 *
 * A connection may list devices and ask for status at any time. ABI_OPEN ties it to a device, and
 * all that it creates ends when it closes. Handles belong to their connection and are never 0.
 */
#pragma once

#include <net/if.h>

#include "abi/limits.h"
#include "abi/queue.h"

/* Raise this with any change to a layout or a meaning in lib/abi. */
#define ABI_VERSION 5

#define ABI_NAME_MAX 64
#define ABI_REASON_MAX 200
#define ABI_VERB_MAX 40
#define ABI_IMPAIRMENT_MAX 512

/* Each line gives the request's member, then the reply's. "fd" travels with the message. */
enum abi_op {
	ABI_LIST_DEVICES = 1, /* -> devices */
	ABI_STATUS,	      /* -> fds: a file of JSON, and one of struct abi_qp_status */
	/*
	 * open, and optionally fd: the client's /proc/PID/mem
	 * -> opened, and fds: a struct abi_context, the asynchronous events' pipe, then each
	 *    worker's eventfd
	 */
	ABI_OPEN,
	/*
	 * follow, fd: a struct abi_run from abi_memory_create(). From its reply on, the connection
	 * brings a line of the log in each message.
	 */
	ABI_FOLLOW_RUN,
	ABI_ADD_TO_RUN,	    /* reached: what a run inside this client's has reached elsewhere */
	ABI_LOG_REFUSAL,    /* refusal */
	ABI_QUERY_PORT,	    /* -> port */
	ABI_QUERY_GID,	    /* gid_index -> gid; ENODATA for an empty entry */
	ABI_ADD_SEGMENT,    /* fd: from abi_memory_create() -> handle */
	ABI_ALLOC_PD,	    /* -> handle */
	ABI_REG_MR,	    /* region -> handle, key */
	ABI_REREG_MR,	    /* handle, region (all of it, changed or not) -> key */
	ABI_ALLOC_MW,	    /* window -> handle, key */
	ABI_CREATE_CHANNEL, /* -> handle, fd: a pipe of struct abi_event */
	ABI_CREATE_CQ,	    /* cq -> handle */
	/*
	 * handle, cq (depth and memory). Completions go to the new memory from index 0. After the
	 * reply the old memory is the client's, and holds the earlier completions. A request for
	 * an event that is still open has moved to the new memory.
	 */
	ABI_RESIZE_CQ,
	ABI_CREATE_SRQ, /* srq -> handle */
	/*
	 * handle, srq (mask, limit, depth and memory). New memory holds the WQEs that are posted,
	 * at their indices, and a `consumed` of 0. The client must not post until the reply, which
	 * makes the old memory its own.
	 */
	ABI_MODIFY_SRQ,
	ABI_QUERY_SRQ, /* handle -> srq_limit */
	ABI_CREATE_QP, /* qp -> handle, qp */
	/* handle, modify. A move to RESET drops the requests that are queued; indices run on. */
	ABI_MODIFY_QP,
	ABI_QUERY_QP,	  /* handle -> qp_attr, but for its `cap` */
	ABI_CREATE_AH,	  /* ah -> handle, address */
	ABI_ATTACH_MCAST, /* handle, group */
	ABI_DETACH_MCAST, /* handle, group */
	/* handle, of any kind -> events_posted; EBUSY while another object uses it */
	ABI_DESTROY,
	ABI_OPEN_CM, /* in place of ABI_OPEN: from its reply on, the connection speaks abi/cm.h */
	/*
	 * capture -> devices (the one chosen), fd: a struct abi_capture_ring for each worker. It
	 * runs until the connection closes. Only for the daemon's user and root.
	 */
	ABI_CAPTURE,
	ABI_IMPAIR,	/* impair -> impairment. Only the daemon's user and root may change it. */
	ABI_MAP_ROUNDS, /* -> is_host, fds: each worker's struct abi_rounds */
	/* -> fd: a socket that brings struct abi_fault, and takes an int32_t errno for each */
	ABI_OPEN_PAGER,
	ABI_OPEN_XRCD,	     /* xrcd, and its file's fd -> handle */
	ABI_CREATE_XRC_SRQ,  /* srq -> handle, srqn */
	ABI_OPEN_XRC_TARGET, /* target -> handle, qp */
	ABI_REFRESH_SYSFS,   /* brings the counters' files up to date */
};

/* A place in shared memory, aligned to a cache line for a queue. */
struct abi_place {
	uint32_t segment; /* a handle */
	uint64_t offset;
};

struct abi_open {
	char device[ABI_NAME_MAX];
	/* The engine finds a way into the client's memory by reading this value there. */
	uint64_t probe_address;
	uint64_t probe_value;
	uint32_t offers_ptracer; /* see `wants_ptracer` */
};

struct abi_region {
	uint32_t pd;
	uint32_t access; /* enum ibv_access_flags */
	uint64_t address;
	uint64_t length;
	uint64_t iova;
	struct abi_place mapped; /* segment 0 unless the range lies in a segment */
	struct abi_place holes;	 /* its struct abi_holes; segment 0 for none */
	uint32_t pageable;	 /* its pages may be absent, so each access asks the pager first */
};

/* Pages that the engine is about to touch. */
struct abi_fault {
	uint64_t address;
	uint32_t length;
	uint32_t write;
};

struct abi_window {
	uint32_t pd;
	uint32_t type; /* enum ibv_mw_type */
};

struct abi_cq {
	uint32_t depth;	  /* the queue holds abi_slot_count(depth) completions */
	uint32_t channel; /* 0 for none */
	struct abi_place memory;
};

struct abi_srq {
	uint32_t pd;
	uint32_t depth;
	uint32_t max_sge;
	struct abi_place memory;
	uint32_t mask; /* enum ibv_srq_attr_mask */
	uint32_t limit;
	/* XRC */
	uint32_t xrcd;
	uint32_t cq;
	uint64_t cookie; /* comes back in each completion */
};

struct abi_xrcd {
	uint32_t has_file;
	uint32_t flags; /* O_CREAT and O_EXCL */
};

struct abi_xrc_target {
	uint32_t xrcd;
	uint32_t creates;
	uint32_t qpn; /* unless it `creates` one */
};

struct abi_qp {
	uint64_t cookie; /* comes back in each completion */
	uint32_t type;	 /* enum ibv_qp_type */
	uint32_t pd;
	uint32_t send_cq;
	uint32_t recv_cq; /* ignored for IBV_QPT_XRC_SEND, as are `srq` and `recv_memory` */
	uint32_t srq;	  /* 0 for none; with one, `recv_memory` is ignored */
	uint32_t signal_all;
	uint32_t create_flags; /* enum ibv_qp_create_flags */
	struct ibv_qp_cap cap;
	struct abi_place send_memory;
	struct abi_place recv_memory;
};

struct abi_modify {
	uint32_t mask; /* enum ibv_qp_attr_mask */
	struct ibv_qp_attr attr;
};

struct abi_ah {
	uint32_t pd;
	struct ibv_ah_attr attr;
};

struct abi_capture {
	char device[ABI_NAME_MAX]; /* empty for the first */
	uint32_t snap_len;
};

struct abi_impair {
	char device[ABI_NAME_MAX]; /* empty for the first */
	uint32_t change;	   /* 0 only asks */
	char text[ABI_IMPAIRMENT_MAX];
};

struct abi_follow {
	uint64_t run;
	uint32_t exclusive; /* Its lines go to no other log. Only for the daemon's user and root. */
};

/* Why a verb has failed. */
struct abi_refusal {
	char verb[ABI_VERB_MAX];
	int32_t error;	   /* an errno */
	uint32_t is_probe; /* programs often try this just to see if it works */
	char reason[ABI_REASON_MAX];
};

struct abi_request {
	uint32_t version; /* first in every version */
	uint32_t op;	  /* enum abi_op */
	uint32_t handle;
	uint64_t run; /* the caller's, or 0: see abi/run/run.h */
	union {
		struct abi_open open;
		struct abi_follow follow;
		uint32_t reached;
		struct abi_refusal refusal;
		uint32_t gid_index;
		struct abi_region region;
		struct abi_window window;
		struct abi_cq cq;
		struct abi_srq srq;
		struct abi_xrcd xrcd;
		struct abi_xrc_target target;
		struct abi_qp qp;
		struct abi_modify modify;
		struct abi_ah ah;
		union ibv_gid group;
		struct abi_capture capture;
		struct abi_impair impair;
	};
};

struct abi_device {
	char name[ABI_NAME_MAX];
	uint8_t guid[8];
};

struct abi_port {
	uint32_t state;	     /* enum ibv_port_state */
	uint32_t active_mtu; /* enum ibv_mtu */
	uint32_t speed_mbps;
	uint32_t bad_pkeys;
	uint32_t bad_qkeys;
	uint8_t mac[6];
};

struct abi_gid {
	union ibv_gid gid;
	uint32_t ifindex; /* 0 where no kernel interface holds the address */
	uint16_t vlan_id; /* 0 for none */
	char ifname[IF_NAMESIZE];
};

/* The pipes that an object's events can go to. */
enum abi_event_pipe {
	ABI_ASYNC_EVENTS,
	ABI_COMPLETION_EVENTS,
	ABI_EVENT_PIPES,
};

struct abi_reply {
	/* These three come first in every version, so that a mismatch can be explained. */
	uint32_t version;
	int32_t error;		     /* 0 or an errno; EPROTO for another version */
	char reason[ABI_REASON_MAX]; /* with an error: its cause in words, or empty */
	uint32_t handle;
	union {
		struct {
			uint32_t count;
			struct abi_device list[LIMIT_DEVICES];
		} devices;
		struct {
			uint32_t workers;
			/* Nothing was opened: name the daemon in PR_SET_PTRACER, and ask again. */
			uint32_t wants_ptracer;
			uint64_t quota[ABI_RESOURCES];
		} opened;
		struct abi_port port;
		struct abi_gid gid;
		uint32_t key;	  /* both lkey and rkey */
		uint32_t is_host; /* the engine runs in the client's process */
		uint32_t srq_limit;
		uint32_t srqn;
		struct {
			uint32_t qpn;
		} qp;
		struct ibv_qp_attr qp_attr;
		struct abi_address address;
		char impairment[ABI_IMPAIRMENT_MAX];
		uint32_t events_posted[ABI_EVENT_PIPES]; /* in all the object's life */
	};
};

/*
 * What the engine writes to a pipe. The object may be gone by the time it is read; its handle is
 * not reused soon. End of file means that the engine has gone.
 */
struct abi_event {
	uint32_t handle; /* of a CQ, QP or SRQ; 0 for the port or the device */
	uint32_t type;	 /* enum ibv_event_type; unused on a completion channel */
};
