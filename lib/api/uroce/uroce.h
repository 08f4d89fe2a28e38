/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * uroce's native API: reliable RDMA connections. Build with `pkg-config --cflags --libs uroce`.
 *
 * Calls that return int give a negative errno on failure. -EIO means that the engine has gone:
 * every buffer is then the program's again, and uroce_close() is all that is left to do.
 *
 * A struct uroce, with everything made from it, is for one thread at a time; open one per thread.
 * A forked child can use none of its parent's.
 *
 * Zero is the default of every field, and `reserved` must be zero: fill structs with initializers.
 * Later versions give meaning to those words and add constants, but change no size, and give no
 * new type of event to a program that has not asked for it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sockaddr;
struct uroce;
struct uroce_conn;
struct uroce_listener;
struct uroce_region;

struct uroce_options {
	const char *socket; /* the daemon's; by default UROCE_SOCKET, the user's or the system's */
	const char *device; /* by default the first */
	uint64_t reserved[6];
};

/* `options` may be NULL. -ENOENT or -ECONNREFUSED if no daemon is there; -ENODEV. */
int uroce_open(const struct uroce_options *options, struct uroce **uroce);

/*
 * Ends every connection, listener and region without events, and frees what uroce_alloc() gave.
 * When it returns, all other buffers are the program's. `uroce` may be NULL.
 */
void uroce_close(struct uroce *uroce);

/*
 * Memory
 */

/*
 * Zeroed memory that the engine maps, and so sends without a copy. It must be registered like any
 * other, and deregistered before it is freed. From 1 MiB up it is of huge pages, if enough
 * are free. Returns NULL and sets errno on failure.
 */
void *uroce_alloc(struct uroce *uroce, size_t size);

/* -EINVAL unless `memory` is NULL or came from uroce_alloc(). */
int uroce_free(struct uroce *uroce, void *memory);

/* With none of these, a region can only be the source of a SEND or a WRITE. */
enum uroce_access {
	UROCE_LOCAL_WRITE = 1 << 0, /* the destination of a RECEIVE or a READ */
	UROCE_REMOTE_READ = 1 << 1,
	UROCE_REMOTE_WRITE = 1 << 2, /* implies UROCE_LOCAL_WRITE */
};

/*
 * Any memory will do. Every peer that knows the key can use the remote rights at any moment, but
 * not on a part that has since been unmapped or freed. -EFAULT if the memory lacks the rights.
 */
int uroce_register(struct uroce *uroce, void *memory, size_t size, unsigned int access,
		   struct uroce_region **region);

/* A peer names a byte of the region by this key and by the byte's address in this program. */
uint32_t uroce_key(const struct uroce_region *region);

/* Once it returns, no byte is written. A request that still needs the region fails. */
int uroce_deregister(struct uroce_region *region);

/*
 * Connections
 *
 * They are those of rdma_cm's RDMA_PS_TCP, so the peer may be any RoCEv2 program. They advance
 * only inside uroce_poll(). A `host` is an IPv4 or IPv6 address, or a name for getaddrinfo().
 */

#define UROCE_GREETING_SIZE 56

struct uroce_conn_options {
	void *context;		/* for uroce_context() */
	const void *greeting;	/* for the peer's uroce_greeting(); copied by the call */
	uint32_t greeting_size; /* up to UROCE_GREETING_SIZE */
	uint32_t send_depth;	/* at least so many requests fit; 127 by default, up to 32767 */
	uint32_t receive_depth; /* the same for RECEIVEs */
	uint32_t timeout_ms;	/* a request fails after at least this much silence; default 8000 */
	uint64_t reserved[6];
};

/*
 * Each caller brings a UROCE_CALLING. A NULL `host` means all addresses. -EADDRINUSE if the port is
 * taken; -EADDRNOTAVAIL if `host` is not the device's, or a listener on all addresses covers it.
 */
int uroce_listen(struct uroce *uroce, const char *host, uint16_t port,
		 struct uroce_listener **listener);

/* Connections that it has brought stay. */
void uroce_unlisten(struct uroce_listener *listener);

/* Both lead to UROCE_CONNECTED or UROCE_CLOSED. `options` may be NULL. */
int uroce_connect(struct uroce *uroce, const char *host, uint16_t port,
		  const struct uroce_conn_options *options, struct uroce_conn **conn);
int uroce_accept(struct uroce_conn *conn, const struct uroce_conn_options *options);

/* Ends a connection or refuses a caller. Unfinished requests fail, and UROCE_CLOSED follows. */
void uroce_disconnect(struct uroce_conn *conn);

void *uroce_context(const struct uroce_conn *conn);
const struct sockaddr *uroce_peer_address(const struct uroce_conn *conn);

/* UROCE_GREETING_SIZE bytes, padded with zeros. There from UROCE_CALLING or UROCE_CONNECTED on. */
const void *uroce_greeting(const struct uroce_conn *conn);

/*
 * Requests and events
 *
 * Posting hands a buffer to the library. The request's event hands it back; so does the event of
 * any later SEND, WRITE or READ of the connection, for one of these three. In between, the program
 * must not change the buffer, nor rely on the contents of one that is being filled.
 *
 * The SENDs, WRITEs and READs of a connection finish in order, and so do its RECEIVEs. Success says
 * that the peer's transport has the data, not that its program has looked.
 */

enum uroce_type {
	/* Requests, and the events that end them. */
	UROCE_SEND = 1, /* waits until the peer has a RECEIVE, and takes exactly one */
	UROCE_RECEIVE = 2,
	UROCE_WRITE = 3,
	UROCE_READ = 4,

	/* Answer with uroce_accept() or uroce_disconnect(). */
	UROCE_CALLING = 64,
	/* Comes before the event of any request that succeeds. */
	UROCE_CONNECTED = 65,
	/*
	 * The last event of every connection, after those of all its requests. The next
	 * uroce_poll() frees the connection.
	 */
	UROCE_CLOSED = 66,
};

#define UROCE_INLINE_MAX 448

enum uroce_flags {
	/* No event unless it fails. It takes room in the queue until a later request's event. */
	UROCE_QUIET = 1 << 0,
	/* A SEND or WRITE is copied by uroce_post(): it needs no region, and keeps no buffer. */
	UROCE_INLINE = 1 << 1,
	/* A SEND or WRITE carries `immediate`. Such a WRITE takes a RECEIVE, but not its buffer. */
	UROCE_IMMEDIATE = 1 << 2,
};

struct uroce_request {
	uint32_t type;	/* enum uroce_type */
	uint32_t flags; /* enum uroce_flags; none for a RECEIVE */
	void *context;	/* comes back in the event */
	void *buffer;
	const struct uroce_region *region; /* that holds the buffer; NULL if there are no bytes */
	uint32_t length;		   /* up to 2 GiB */
	uint32_t immediate;
	uint64_t remote_address; /* of a WRITE or READ */
	uint32_t remote_key;
	uint32_t reserved[5];
};

/*
 * A request that fails ends its connection. `status` is 0 or:
 *   -ECANCELED     the connection ended first; the request may or may not have taken effect
 *   -ETIMEDOUT     the peer does not answer
 *   -EACCES        a remote key, range or right is wrong
 *   -EFAULT        a local one is
 *   -EMSGSIZE      a SEND is larger than this RECEIVE
 *   -EREMOTEIO     the peer could not carry it out
 *   -ECONNREFUSED  (UROCE_CLOSED) nobody listens, or the listener refused
 *   -ECONNRESET    (UROCE_CLOSED) the peer disconnected, or its program ended
 * UROCE_CLOSED has 0 after uroce_disconnect(), and otherwise what ended the connection, which may
 * be any errno.
 */
struct uroce_event {
	uint32_t type; /* enum uroce_type */
	int32_t status;
	struct uroce_conn *conn;
	void *context;	 /* the request's; for UROCE_CALLING, the listener */
	uint32_t length; /* that a RECEIVE got, or that the WRITE which took it wrote */
	uint32_t flags;	 /* UROCE_IMMEDIATE if a RECEIVE got one */
	uint32_t immediate;
	uint32_t reserved[7];
};

/*
 * Posts requests in order, with one doorbell for each run of SENDs, WRITEs and READs, and returns
 * how many it took. The array itself is not kept. If it can't take the first, it returns why:
 * -EAGAIN for a full queue, -EINVAL, or -ENOTCONN. RECEIVEs may be posted once uroce_connect() or
 * uroce_accept() has returned, and the others after UROCE_CONNECTED.
 */
int uroce_post(struct uroce_conn *conn, const struct uroce_request *requests, int count);

/*
 * Returns how many events it stored, at most `count`. With none it waits up to `timeout_ms`, which
 * may be 0, or -1 for ever; a signal can end the wait with -EINTR.
 */
int uroce_poll(struct uroce *uroce, struct uroce_event *events, int count, int timeout_ms);

/*
 * For a program's own event loop. After uroce_arm() has returned 0, the descriptor becomes readable
 * when uroce_poll() has work; -EAGAIN says that it has some now. Arm before each sleep, and call
 * uroce_poll() after it. The descriptor is the library's: don't read or close it.
 */
int uroce_fd(const struct uroce *uroce);
int uroce_arm(struct uroce *uroce);

#ifdef __cplusplus
}
#endif
