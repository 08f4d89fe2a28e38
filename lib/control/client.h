/* SPDX-License-Identifier: BSD-3-Clause */
/* One connection to the control socket, and the request of it that is being handled. */
#pragma once

#include "abi/message.h"
#include "control/device.h"
#include "mem/address_space.h"

#define CLIENT_REFUSALS_MAX 64U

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
	struct control *control;
	int socket;
	struct event *readable;
	struct job job; /* Serves its next request. */
	pid_t pid;
	uid_t uid;
	char name[16];
	bool in_process; /* The engine runs inside this client. */
	struct request req;
	struct cma_session *cma; /* After ABI_OPEN_CM, this handles all requests. */
	struct capture *capture;
	struct run *run;      /* that it belongs to, or NULL */
	struct run *followed; /* after ABI_FOLLOW_RUN */
	unsigned int refusal_count;
	uint32_t refusals[CLIENT_REFUSALS_MAX]; /* a hash of each kind that has been logged */

	/* The verbs context, once the client has opened a device */
	struct device *device;
	struct usage *usage;
	struct address_space space;
	struct channel events;
	struct abi_context *shared;
	unsigned int doorbell_count;
	struct doorbell doorbells[LIMIT_WORKERS];

	void *object_tree;
	LIST_HEAD(, object) objects[OBJECT_KINDS];
};

/* Takes the socket. Past a limit on connections it closes that and returns NULL. */
struct client *client_add(struct control *control, int socket);
void client_remove(struct client *client);

#define client_log(client, level, format, ...)                                            \
	log_write(&(client)->control->log, level, "%s (pid %d): " format, (client)->name, \
		  (client)->pid, __VA_ARGS__)

/* True for the daemon's own user, and for root. */
bool client_is_owner(const struct client *client);

/* Sets the reply's errno and reason. Only the first failure is kept. */
void request_fail(struct request *req, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The named device, or the first for an empty name. Fails the request if there is none. */
struct device *request_find_device(struct request *req, const char name[ABI_NAME_MAX]);

/* Hands a descriptor to the reply; or, if it is a negative errno, fails the request and returns
 * false. */
bool request_attach_fd(struct request *req, int fd);
