/* SPDX-License-Identifier: BSD-3-Clause */
/* Binding, listening and resolving. */
#include <string.h>

#include "rdmacm.h"

#define PATH_EXACTLY 2 /* a path record's selector */
#define DEFAULT_PKEY 0xffff

int address_copy(union abi_cm_address *to, const struct sockaddr *from)
{
	memset(to, 0, sizeof(*to));
	if (!from || (from->sa_family != AF_INET && from->sa_family != AF_INET6))
		return client_refuse(
			"an rdma_cm call", EINVAL,
			"an address is NULL, or its family is neither AF_INET nor AF_INET6");
	memcpy(to, from, from->sa_family == AF_INET ? sizeof(to->v4) : sizeof(to->v6));
	return 0;
}

static struct ibv_sa_path_rec path_record(const struct abi_cm_route *route)
{
	return (struct ibv_sa_path_rec){
		.dgid = route->ah.grh.dgid,
		.sgid = route->sgid,
		.flow_label = htonl(route->ah.grh.flow_label),
		.hop_limit = route->ah.grh.hop_limit,
		.traffic_class = route->ah.grh.traffic_class,
		.reversible = 1,
		.numb_path = 1,
		.pkey = htons(DEFAULT_PKEY),
		.sl = route->ah.sl,
		.mtu_selector = PATH_EXACTLY,
		.mtu = route->mtu,
		.rate_selector = PATH_EXACTLY,
		.packet_life_time_selector = PATH_EXACTLY,
		.packet_life_time = route->ack_timeout ? route->ack_timeout - 1 : 0,
	};
}

int id_learn_route(struct id *id, const struct abi_cm_route *route)
{
	struct rdma_route *to = &id->public.route;

	to->addr.src_sin6 = route->src.v6;
	to->addr.dst_sin6 = route->dst.v6;
	to->addr.addr.ibaddr =
		(struct rdma_ib_addr){route->sgid, route->ah.grh.dgid, htons(DEFAULT_PKEY)};
	if (route->mtu) {
		id->path = path_record(route);
		to->path_rec = &id->path;
		to->num_paths = 1;
	}
	return route->device[0] && !id->public.verbs ? session_bind_device(id, route->device) : 0;
}

static int call_and_learn(struct rdma_cm_id *id, struct abi_cm_request *request)
{
	struct abi_cm_reply reply;

	cm_lock();

	int error = id_call_locked(id_of(id), request, &reply);

	if (!error)
		error = id_learn_route(id_of(id), &reply.route);
	cm_unlock();
	return error;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	struct abi_cm_request request = {.op = ABI_CM_BIND};
	const int error = address_copy(&request.address, addr);

	return result(error ? error : call_and_learn(id, &request));
}

int rdma_listen(struct rdma_cm_id *id, int backlog)
{
	struct abi_cm_request request = {.op = ABI_CM_LISTEN, .backlog = backlog};

	return result(call_and_learn(id, &request));
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
		      int timeout_ms)
{
	struct abi_cm_request request = {
		.op = ABI_CM_RESOLVE_ADDR,
		.resolve.timeout_ms = timeout_ms,
	};

	if (address_copy(&request.resolve.dst, dst_addr) ||
	    (src_addr && address_copy(&request.resolve.src, src_addr)))
		return result(-EINVAL);
	return id_complete(id, call_and_learn(id, &request));
}

/* On Ethernet the address gives the route, and there is nothing to wait for. */
int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	(void)timeout_ms;
	return id_complete(id, id_call(id, (struct abi_cm_request){.op = ABI_CM_RESOLVE_ROUTE}));
}

/* The port lies at the same place in both families, and is zero with none. */
__be16 rdma_get_src_port(struct rdma_cm_id *id)
{
	return id->route.addr.src_sin.sin_port;
}

__be16 rdma_get_dst_port(struct rdma_cm_id *id)
{
	return id->route.addr.dst_sin.sin_port;
}
