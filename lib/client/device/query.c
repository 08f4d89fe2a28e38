/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/device/query.h"

#include <unistd.h>

#include "abi/sysfs.h"

#define CLOCK_KHZ 1000000 /* timestamps count nanoseconds */

/* Capabilities as Linux reports them, which rdma-core 44 has no names for. */
#define DEVICE_FLUSH_GLOBAL (1ULL << 38)
#define DEVICE_ATOMIC_WRITE (1ULL << 40)
#define ODP_FLUSH (1U << 6)
#define ODP_ATOMIC_WRITE (1U << 7)

/* The codes of PortInfo (InfiniBand volume 1, 14.2.5.6). */
enum {
	PHYSICAL_DISABLED = 3,
	PHYSICAL_LINK_UP = 5
};

static const struct ibv_device_attr limits = {
	.fw_ver = UROCE_VERSION,
	.max_mr_size = UINT64_MAX,
	.vendor_id = CLIENT_VENDOR_ID,
	.vendor_part_id = CLIENT_PART_ID,
	.device_cap_flags = IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR |
			    IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
			    IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
			    IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_MGT_EXTENSIONS |
			    IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_XRC,
	.max_qp = LIMIT_QP,
	.max_qp_wr = LIMIT_WR,
	.max_sge = LIMIT_SGE,
	.max_sge_rd = LIMIT_SGE,
	.max_cq = PROCESS_SHARE(LIMIT_CQ),
	.max_cqe = LIMIT_CQE,
	.max_mr = LIMIT_MR,
	.max_pd = PROCESS_SHARE(LIMIT_PD),
	.max_qp_rd_atom = LIMIT_RD_ATOMIC,
	.max_res_rd_atom = LIMIT_QP * LIMIT_RD_ATOMIC,
	.max_qp_init_rd_atom = LIMIT_RD_ATOMIC,
	.atomic_cap = IBV_ATOMIC_HCA,
	.max_mw = PROCESS_SHARE(LIMIT_MW),
	.max_mcast_grp = LIMIT_MULTICAST_GROUPS,
	.max_mcast_qp_attach = LIMIT_MULTICAST_QPS,
	.max_total_mcast_qp_attach = LIMIT_MULTICAST_GROUPS * LIMIT_MULTICAST_QPS,
	.max_ah = PROCESS_SHARE(LIMIT_AH),
	.max_srq = PROCESS_SHARE(LIMIT_SRQ),
	.max_srq_wr = LIMIT_WR,
	.max_srq_sge = LIMIT_SGE,
	.max_pkeys = 1,
	.local_ca_ack_delay = 15,
	.phys_port_cnt = 1,
};

static void lower(int *limit, uint64_t to)
{
	if (to < (uint64_t)*limit)
		*limit = (int)to;
}

/* Lowers each limit until that many of the largest entries fit in half of the shared memory. */
static void apply_quota(const uint64_t quota[ABI_RESOURCES], struct ibv_device_attr *attr)
{
	const uint64_t half = (1ULL << (63 - __builtin_clzll(quota[ABI_RESOURCE_SHARED]))) / 2;
	const uint64_t requests = half / 4096;
	const uint64_t smallest_queues = half / 1024;

	lower(&attr->max_qp, quota[ABI_RESOURCE_QPS]);
	lower(&attr->max_mr, quota[ABI_RESOURCE_REGIONS]);
	attr->max_mr_size = quota[ABI_RESOURCE_REGISTERED];
	lower(&attr->max_cqe, half / 2 / sizeof(struct abi_cqe));
	lower(&attr->max_qp_wr, requests);
	lower(&attr->max_srq_wr, requests);
	lower(&attr->max_qp, smallest_queues);
	lower(&attr->max_cq, smallest_queues);
	lower(&attr->max_srq, smallest_queues);
	attr->max_res_rd_atom = attr->max_qp * attr->max_qp_rd_atom;
}

void client_describe_device(const struct client_context *context, __be64 guid,
			    struct ibv_device_attr_ex *attr)
{
	const uint32_t odp_ud =
		IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
	const uint32_t odp_uc = odp_ud | IBV_ODP_SUPPORT_WRITE;
	const uint32_t odp_rc = odp_uc | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC | ODP_FLUSH |
				ODP_ATOMIC_WRITE;

	*attr = (struct ibv_device_attr_ex){
		.orig_attr = limits,
		.odp_caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
		.odp_caps.per_transport_caps = {odp_rc, odp_uc, odp_ud},
		.completion_timestamp_mask = UINT64_MAX,
		.hca_core_clock = CLOCK_KHZ,
		.device_cap_flags_ex =
			limits.device_cap_flags | DEVICE_FLUSH_GLOBAL | DEVICE_ATOMIC_WRITE,
		.xrc_odp_caps = odp_rc & ~(uint32_t)IBV_ODP_SUPPORT_RECV,
		.max_dm_size = CLIENT_DM_BYTES,
		.phys_port_cnt_ex = limits.phys_port_cnt,
	};
	apply_quota(context->quota, &attr->orig_attr);
	attr->orig_attr.node_guid = guid;
	attr->orig_attr.sys_image_guid = guid;
	attr->orig_attr.page_size_cap = -(uint64_t)getpagesize();
}

int client_query_port(struct client_context *context, struct ibv_port_attr *attr)
{
	struct abi_request request = {.op = ABI_QUERY_PORT};
	struct abi_reply reply;
	const int error = client_call(&context->connection, &request, &reply);

	if (error)
		return error;
	*attr = (struct ibv_port_attr){
		.state = reply.port.state,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = reply.port.active_mtu,
		.gid_tbl_len = LIMIT_GIDS,
		.port_cap_flags = ABI_PORT_CAPABILITIES,
		.max_msg_sz = LIMIT_MESSAGE,
		.bad_pkey_cntr = reply.port.bad_pkeys,
		.qkey_viol_cntr = reply.port.bad_qkeys,
		.pkey_tbl_len = 1,
		.max_vl_num = 1,
		.active_width = abi_rate_of(reply.port.speed_mbps)->width,
		.active_speed = abi_rate_of(reply.port.speed_mbps)->speed,
		.phys_state =
			reply.port.state == IBV_PORT_ACTIVE ? PHYSICAL_LINK_UP : PHYSICAL_DISABLED,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
		.flags = IBV_QPF_GRH_REQUIRED,
	};
	return 0;
}

int client_query_speed(struct client_context *context, uint32_t *mbps)
{
	struct abi_request request = {.op = ABI_QUERY_PORT};
	struct abi_reply reply;
	const int error = client_call(&context->connection, &request, &reply);

	if (!error)
		*mbps = reply.port.speed_mbps;
	return error;
}

int client_query_gid(struct client_context *context, uint32_t index, struct abi_gid *gid)
{
	struct abi_request request = {.op = ABI_QUERY_GID, .gid_index = index};
	struct abi_reply reply;
	int error;

	if (index >= LIMIT_GIDS)
		return client_refuse_probe("ibv_query_gid", EINVAL,
					   "the table has %d entries, and so no index %d",
					   LIMIT_GIDS, (int)index);
	error = client_call(&context->connection, &request, &reply);
	if (!error)
		*gid = reply.gid;
	return error;
}

int client_find_gid(struct client_context *context, const union ibv_gid *gid)
{
	for (int i = 0; i < LIMIT_GIDS; i++) {
		struct abi_gid entry;
		const int error = client_query_gid(context, (uint32_t)i, &entry);

		if (error && error != -ENODATA)
			return error;
		if (!error && memcmp(entry.gid.raw, gid->raw, sizeof(gid->raw)) == 0)
			return i;
	}
	return -ENOENT;
}
