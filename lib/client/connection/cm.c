/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/connection/cm.h"

#include <sys/socket.h>

#include "client/connection/embed.h"

int client_cm_connect(struct client_connection *connection, const char *path)
{
	struct abi_request request = {.op = ABI_OPEN_CM};
	struct abi_reply reply;
	int error = client_connect_engine(connection, path);

	if (error)
		return error;
	error = client_call(connection, &request, &reply);
	if (error)
		client_disconnect(connection);
	return error;
}

static int exchange(struct client_connection *connection, const struct abi_cm_request *request,
		    struct abi_cm_reply *reply, struct abi_fds *take)
{
	const ssize_t len = client_exchange(connection, request, sizeof(*request), NULL, reply,
					    sizeof(*reply), take);

	if (len < 0)
		return (int)len;
	return len == sizeof(*reply) ? -reply->error : -EPROTO;
}

int client_cm_call(struct client_connection *connection, const struct abi_cm_request *request,
		   struct abi_cm_reply *reply)
{
	struct abi_fds fds = {0};
	const int error = exchange(connection, request, reply, &fds);

	abi_fds_close(&fds);
	return error;
}

void client_cm_destroy_channel(struct client_connection *connection, uint32_t handle)
{
	const struct abi_cm_request request = {.op = ABI_CM_DESTROY_CHANNEL, .handle = handle};
	struct abi_cm_reply reply;

	client_cm_call(connection, &request, &reply);
}

int client_cm_create_channel(struct client_connection *connection, uint32_t *handle)
{
	const struct abi_cm_request request = {.op = ABI_CM_CREATE_CHANNEL};
	struct abi_cm_reply reply;
	struct abi_fds fds = {0};
	const int error = exchange(connection, &request, &reply, &fds);

	if (error)
		return error;
	/* The kernel drops a descriptor that the program has no room for. */
	if (fds.count == 0) {
		client_cm_destroy_channel(connection, reply.handle);
		return -EMFILE;
	}
	*handle = reply.handle;
	return fds.list[0];
}

int client_cm_wait(int channel_fd)
{
	char token;

	return recv(channel_fd, &token, sizeof(token), MSG_PEEK) < 0 ? -errno : 0;
}
