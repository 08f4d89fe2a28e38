/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Active messages: a header and a payload that call a handler in the peer.
 *
 * An eager message brings its payload along. A rendezvous brings an offer instead, and the receiver
 * reads the payload straight into a buffer of its choice. Both wait for credit at the sender, so a
 * slow receiver holds a fixed amount of memory per peer. Handlers see a peer's messages in order.
 *
 * Callbacks run only inside uroce_am_progress() and uroce_am_close(), and may call anything here
 * but these two. The rules of <uroce/uroce.h> on errors, threads and `reserved` hold here too.
 */
#pragma once

#include <uroce/uroce.h>

#ifdef __cplusplus
extern "C" {
#endif

#define UROCE_AM_IDS 1024
#define UROCE_AM_HEADER_MAX 256
#define UROCE_AM_COPY_MAX 8192	     /* the payload of a message without `done` */
#define UROCE_AM_EAGER_MAX (4 << 20) /* that of an eager one; a rendezvous takes 2 GiB */

struct uroce_am;
struct uroce_am_peer;
struct uroce_am_offer;

/* Each callback may be NULL. */
struct uroce_am_options {
	void *context; /* for these callbacks */
	void (*connected)(void *context, struct uroce_am_peer *peer);

	/*
	 * The last callback of every peer, even one that never connected, which is freed after it.
	 * `status` is as for UROCE_CLOSED, or -EPROTO for a peer that broke the protocol.
	 */
	void (*closed)(void *context, struct uroce_am_peer *peer, int status);

	/*
	 * A message was dropped for want of a handler: -ENOSYS here, or -ENXIO for an eager one at
	 * the peer. One call with -ENXIO may stand for several messages, and names the last.
	 */
	void (*error)(void *context, struct uroce_am_peer *peer, unsigned int id, int status);

	uint32_t threshold;  /* the shortest payload that goes by rendezvous; 64 KiB by default */
	uint32_t credits;    /* buffers of 12 KiB that one peer may fill: 2 to 1024, default 64 */
	uint32_t max_peers;  /* 256 by default; max_peers * (credits + 2) is at most 32768 */
	uint32_t timeout_ms; /* as for a connection; a silent peer is probed every second */
	uint64_t reserved[8];
};

/* Either options may be NULL. */
int uroce_am_open(const struct uroce_options *device, const struct uroce_am_options *options,
		  struct uroce_am **am);

/* Ends each peer at once with -ECANCELED, callbacks included, then offers and the device. */
void uroce_am_close(struct uroce_am *am);

/*
 * For the memory calls, uroce_fd(), and uroce_listen() with uroce_unlisten(), and for no others.
 * Every caller that speaks this protocol becomes a peer, up to `max_peers`.
 */
struct uroce *uroce_am_device(const struct uroce_am *am);

/* Runs callbacks. Returns above 0 if anything happened; it waits and fails as uroce_poll() does. */
int uroce_am_progress(struct uroce_am *am, int timeout_ms);

/* As uroce_arm(), before sleeping on uroce_fd(). */
int uroce_am_arm(struct uroce_am *am);

/* Messages with `done` may be sent at once, and wait for the connection. -ENOSPC at `max_peers`. */
int uroce_am_connect(struct uroce_am *am, const char *host, uint16_t port,
		     struct uroce_am_peer **peer);

/*
 * What has left for the peer still arrives. Messages that wait, for credit or to be read, end with
 * -ECANCELED. Handlers may be called until `closed` is.
 */
void uroce_am_disconnect(struct uroce_am_peer *peer);

void uroce_am_set_context(struct uroce_am_peer *peer, void *context);
void *uroce_am_context(const struct uroce_am_peer *peer);
const struct sockaddr *uroce_am_peer_address(const struct uroce_am_peer *peer);

/*
 * Hands a buffer back, exactly once for each call that took one. `status` is 0 or:
 *   -EMSGSIZE      the receiver's buffer is too small for this rendezvous; both ends are told
 *   -ECONNREFUSED  the receiver declined it
 *   -ENXIO         the receiver has no handler for it
 *   -ECANCELED     this program disconnected or closed first
 * or what ended the peer, such as -ECONNRESET or -ETIMEDOUT. Then a message may have arrived or
 * not, and a destination may be filled in part.
 */
typedef void uroce_am_done(void *context, int status);

/*
 * Sending
 */

enum uroce_am_protocol {
	UROCE_AM_BY_SIZE = 0,
	UROCE_AM_EAGER = 1,
	UROCE_AM_RENDEZVOUS = 2,
};

struct uroce_am_request {
	uint32_t id;	    /* of the handler, below UROCE_AM_IDS */
	uint32_t protocol;  /* enum uroce_am_protocol */
	const void *header; /* copied by the call */
	size_t header_size;
	const void *payload;
	size_t length;

	/*
	 * For a rendezvous: a region with UROCE_REMOTE_READ that holds the payload. The peer learns
	 * its key. With NULL, the payload alone is registered for this message, which is slower.
	 */
	const struct uroce_region *region;

	/*
	 * The payload is the library's until this is called: when the peer's transport has an eager
	 * message, or when the peer has read a rendezvous. With NULL, the message is eager and the
	 * call copies it, or fails with -EAGAIN if it can't leave now.
	 */
	uroce_am_done *done;
	void *context;
	uint64_t reserved[4];
};

/*
 * On failure nothing is sent, and `done` is not called. -EAGAIN: 1024 messages to this peer are
 * unfinished, so make progress. -EMSGSIZE: over a limit above. -EACCES: `region` does not fit.
 * -ENOTCONN: the peer is ending.
 */
int uroce_am_send(struct uroce_am_peer *peer, const struct uroce_am_request *request);

/*
 * Receiving
 */

/* It is the library's, as are its header and payload, and lasts until the handler returns. */
struct uroce_am_message {
	struct uroce_am_peer *peer;
	uint32_t id;
	const void *header; /* aligned to 8 bytes */
	size_t header_size;
	const void *payload;	      /* of an eager message, aligned to 8 bytes; else NULL */
	size_t length;		      /* of the payload alone */
	struct uroce_am_offer *offer; /* of a rendezvous; else NULL */
};

typedef void uroce_am_handler(void *context, const struct uroce_am_message *message);

/* A NULL `handler` removes it. */
int uroce_am_set_handler(struct uroce_am *am, unsigned int id, uroce_am_handler *handler,
			 void *context);

/*
 * An offer is the program's until it passes it to one of these two, in the handler or later, even
 * after its peer has closed. While 256 offers of a peer are unanswered, its next rendezvous waits,
 * and so do the messages behind that.
 *
 * uroce_am_receive() reads the payload into `buffer`, which is the library's until `done` is
 * called. `region` holds it and has UROCE_LOCAL_WRITE, or is NULL as above. If the call fails
 * (-EINVAL without `done`; -EACCES; as uroce_register()), the offer is still the program's.
 */
int uroce_am_receive(struct uroce_am_offer *offer, void *buffer, size_t size,
		     const struct uroce_region *region, uroce_am_done *done, void *context);
void uroce_am_decline(struct uroce_am_offer *offer);

#ifdef __cplusplus
}
#endif
