/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For preloading into rdma-core's programs. Its datagram rsockets make an address handle to their
 * own port with no GRH, which Linux refuses on RoCE. This gives that handle the port's IPv4 GID.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>

#define IPV4_GID 1

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	typeof(&ibv_create_ah) next = dlvsym(RTLD_NEXT, "ibv_create_ah", "IBVERBS_1.1");
	struct ibv_ah_attr routed = *attr;

	if (!routed.is_global) {
		routed.is_global = 1;
		routed.grh = (struct ibv_global_route){.sgid_index = IPV4_GID, .hop_limit = 64};
		ibv_query_gid(pd->context, routed.port_num, IPV4_GID, &routed.grh.dgid);
	}
	return next(pd, &routed);
}
