/* SPDX-License-Identifier: BSD-3-Clause */
/* rdma_getaddrinfo(): the resolver's first answer, with a port space and a type of QP. */
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "newer.h"
#include "rdmacm.h"

static bool duplicate(struct sockaddr **to, socklen_t *to_len, const struct sockaddr *from,
		      socklen_t len)
{
	if (!len)
		return true;
	*to = malloc(len);
	if (!*to)
		return false;
	memcpy(*to, from, len);
	*to_len = len;
	return true;
}

/* Returns 0, or what getaddrinfo() gave. */
static int look_up(struct rdma_addrinfo *info, const char *node, const char *service)
{
	const bool passive = info->ai_flags & RAI_PASSIVE;
	const enum ibv_qp_type qp_type = qp_type_for(info->ai_port_space, info->ai_qp_type);
	const bool datagram = qp_type == IBV_QPT_UD;
	const struct addrinfo hints = {
		.ai_flags = (passive ? AI_PASSIVE : 0) |
			    (info->ai_flags & RAI_NUMERICHOST ? AI_NUMERICHOST : 0),
		.ai_family = info->ai_family == AF_IB ? AF_UNSPEC : info->ai_family,
		.ai_socktype = datagram ? SOCK_DGRAM : SOCK_STREAM,
	};
	struct addrinfo *found;
	const int error = getaddrinfo(node, service, &hints, &found);

	if (error)
		return error;
	info->ai_flags &= RAI_PASSIVE;
	info->ai_family = found->ai_family;
	info->ai_qp_type = qp_type;
	if (!info->ai_port_space)
		info->ai_port_space = datagram ? RDMA_PS_UDP : RDMA_PS_TCP;

	const bool copied = duplicate(passive ? &info->ai_src_addr : &info->ai_dst_addr,
				      passive ? &info->ai_src_len : &info->ai_dst_len,
				      found->ai_addr, found->ai_addrlen);

	freeaddrinfo(found);
	return copied ? 0 : EAI_MEMORY;
}

static int fill(struct rdma_addrinfo *info, const char *node, const char *service,
		const struct rdma_addrinfo *hints)
{
	info->ai_flags = hints->ai_flags;
	info->ai_family = hints->ai_family;
	info->ai_qp_type = hints->ai_qp_type;
	info->ai_port_space = hints->ai_port_space;
	if (node || service) {
		const int error = look_up(info, node, service);

		if (error)
			return error;
	} else if (!duplicate(&info->ai_dst_addr, &info->ai_dst_len, hints->ai_dst_addr,
			      hints->ai_dst_len)) {
		return -1;
	}
	if (!info->ai_src_len && !duplicate(&info->ai_src_addr, &info->ai_src_len,
					    hints->ai_src_addr, hints->ai_src_len))
		return -1;
	return 0;
}

int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **res)
{
	static const struct rdma_addrinfo no_hints;

	if (!node && !service && !hints)
		return refuse(EINVAL, "node, service and hints are all NULL");
	if (hints && hints->ai_family == AF_IB && (hints->ai_flags & RAI_FAMILY))
		return result(
			client_refuse_probe(__func__, EAFNOSUPPORT, "RoCE has no AF_IB addresses"));

	struct rdma_addrinfo *info = calloc(1, sizeof(*info));

	if (!info)
		return -1;

	const int error = fill(info, node, service, hints ? hints : &no_hints);

	if (error)
		rdma_freeaddrinfo(info);
	else
		*res = info;
	return error;
}

void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
	while (res) {
		struct rdma_addrinfo *next = res->ai_next;

		free(res->ai_src_addr);
		free(res->ai_dst_addr);
		free(res->ai_src_canonname);
		free(res->ai_dst_canonname);
		free(res->ai_route);
		free(res->ai_connect);
		free(res);
		res = next;
	}
}

/* Keeps `info` for the id, and queues the event that tells of it. */
static int announce(struct id *id, struct rdma_addrinfo *info)
{
	struct abi_cm_request request = {
		.op = ABI_CM_WRITE_EVENT,
		.written.type = ABI_CM_EVENT_ADDRINFO_RESOLVED,
	};
	struct abi_cm_reply reply;

	cm_lock();

	const int error = id->resolved
				  ? client_refuse("rdma_resolve_addrinfo", EBUSY,
						  "the last result waits for rdma_query_addrinfo")
				  : id_call_locked(id, &request, &reply);

	if (!error)
		id->resolved = info;
	cm_unlock();
	return error;
}

/* As in rdma-core, only the news is asynchronous. RoCE has no subnet administrator to ask. */
int cm_resolve_addrinfo(struct rdma_cm_id *id, const char *node, const char *service,
			const struct rdma_addrinfo *hints)
{
	struct rdma_addrinfo *info;
	int error;

	if (!id)
		return result(client_refuse("rdma_resolve_addrinfo", EINVAL, "id is NULL"));
	if (hints && (hints->ai_flags & ADDRINFO_FROM_SA))
		return result(client_refuse("rdma_resolve_addrinfo", EOPNOTSUPP,
					    "RoCE has no subnet administrator"));
	error = rdma_getaddrinfo(node, service, hints, &info);
	if (error)
		return error == -1 || error == EAI_SYSTEM ? -1 : result(-ENXIO);
	error = announce(id_of(id), info);
	if (error)
		rdma_freeaddrinfo(info);
	return id_complete(id, error);
}

int cm_query_addrinfo(struct rdma_cm_id *id, struct rdma_addrinfo **info)
{
	if (!id || !info)
		return result(client_refuse("rdma_query_addrinfo", EINVAL, "id or info is NULL"));
	cm_lock();
	*info = id_of(id)->resolved;
	id_of(id)->resolved = NULL;
	cm_unlock();
	return result(
		*info ? 0
		      : client_refuse("rdma_query_addrinfo", ENOENT, "nothing has been resolved"));
}
