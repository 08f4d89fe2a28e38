/* SPDX-License-Identifier: BSD-3-Clause */
/* One connection to the control socket, and the request that it is being served. */
#pragma once

#include "abi/control.h"
#include "abi/message.h"
#include "control/quota.h"
#include "control/channel.h"
#include "control/object.h"
#include "control/control.h"
#include "datapath/worker.h"
#include "mem/address_space.h"

#define CLIENTS_MAX 4096

struct capture;
struct cma_session;

/* The reply starts zeroed, and is sent when the handler returns unless it has begun a lookup. */
struct request {
	struct client *client;
	struct abi_request cmd;
	struct abi_fds cmd_fds; /* closed afterwards */
	struct abi_reply reply;
	struct abi_fds reply_fds;   /* closed afterwards */
	struct port_lookup *lookup; /* of a next hop, while the reply waits for it */
	void (*resolved)(struct request *req, const struct abi_address *address);
	struct abi_address address;
};

struct client {
	TAILQ_ENTRY(client) link;
	struct engine *engine;
	int socket;
	struct event *readable;
	uint64_t postponed_at; /* or 0 */
	pid_t pid;
	uid_t uid;
	char name[16];
	bool in_process;
	struct request req;
	struct cma_session *cm; /* after ABI_OPEN_CM, it takes all requests */
	struct capture *capture;

	/* Once it has opened a device */
	struct device *device;
	struct usage *usage;
	struct address_space space;
	struct channel events;
	struct abi_doorbell *shared_doorbells;
	unsigned int doorbell_count;
	struct doorbell doorbells[LIMIT_WORKERS];

	void *object_tree;
	uint32_t last_handle;
	LIST_HEAD(, object) objects[OBJECT_KINDS];
};

/* Takes the socket. */
void client_accept(struct engine *engine, int socket);

/* Frees all that the client held. */
void client_close(struct client *client);

/* True for the daemon's own user, and for root. */
bool client_is_owner(const struct client *client);

/* ABI_OPEN */
void client_cmd_open(struct request *req);

/* Sets the reply's errno and reason. The first refusal stands. */
void request_fail(struct request *req, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The named device, or the first for an empty name. Fails the request if there is none. */
struct device *request_find_device(struct request *req, const char name[ABI_NAME_MAX]);

/* Hands a descriptor to the reply; or, if it is a negative errno, refuses and returns false. */
bool request_attach_fd(struct request *req, int fd);

/* Sends the reply. This closes a client that can't take it. */
void request_reply(struct request *req);
