/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/xrcd.h"

#include <fcntl.h>
#include <stdlib.h>

int client_xrcd_open(struct client_context *context, int fd, int flags, struct client_xrcd **result)
{
	struct abi_request request = {.op = ABI_OPEN_XRCD, .xrcd = {fd != -1, (uint32_t)flags}};
	const struct abi_fds file = {fd != -1, {fd}};
	struct client_xrcd *xrcd;
	struct abi_reply reply;
	int error;

	if (file.count && fcntl(fd, F_GETFD) < 0)
		return client_refuse("ibv_open_xrcd", EBADF, "fd %d is neither open nor -1", fd);
	xrcd = calloc(1, sizeof(*xrcd));
	if (!xrcd)
		return -ENOMEM;
	error = client_call_fds(&context->connection, &request, &file, &reply, NULL);
	if (error) {
		free(xrcd);
		return error;
	}
	xrcd->verbs.context = &context->extended.context;
	xrcd->handle = reply.handle;
	*result = xrcd;
	return 0;
}

int client_xrcd_close(struct client_xrcd *xrcd)
{
	struct client_context *context = client_context_of(xrcd->verbs.context);
	int error;

	if (client_is_inherited(context))
		return 0;
	if (xrcd->users)
		return client_refuse("ibv_close_xrcd", EBUSY,
				     "a QP or an SRQ still uses the domain");
	error = client_destroy(&context->connection, xrcd->handle);
	if (!error)
		free(xrcd);
	return error;
}
