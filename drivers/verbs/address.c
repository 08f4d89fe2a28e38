/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles, and the way back to the sender of a datagram. */
#include <endian.h>
#include <netinet/ip.h>

#include "client/device/query.h"
#include "client/pd.h"
#include "driver.h"

/* Over IPv4 the last 20 of the 40 bytes before a datagram hold its IP header (annex A17.4.5.2). */
#define IPV4_OFFSET (sizeof(struct ibv_grh) - sizeof(struct iphdr))

#define HOP_LIMIT_MAX 255
#define VLAN_NONE 0xffff

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct client_ah *ah;
	const int error = client_ah_create(client_pd_of(pd), attr, &ah);

	return error ? fail(error) : &ah->verbs;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	return errno_or_zero(client_ah_destroy(client_ah_of(ah)));
}

/* The first 20 bytes are undefined over IPv4, so only the header's checksum can tell. */
static bool is_ipv4(const struct ibv_grh *grh)
{
	const uint8_t *bytes = (const uint8_t *)grh;
	uint32_t sum = 0;

	if (bytes[0] >> 4 != 6)
		return true;
	for (size_t i = IPV4_OFFSET; i < sizeof(*grh); i += 2)
		sum += (uint32_t)bytes[i] << 8 | bytes[i + 1];
	return bytes[IPV4_OFFSET] == 0x45 && sum % 0xffff == 0;
}

static union ibv_gid gid_from_ipv4(uint32_t address)
{
	union ibv_gid gid = {.raw = {[10] = 0xff, [11] = 0xff}};

	memcpy(&gid.raw[12], &address, sizeof(address));
	return gid;
}

/* Fills in the route to the sender, and returns the address that it sent to. */
static union ibv_gid reverse(const struct ibv_grh *grh, struct ibv_global_route *route)
{
	struct iphdr ip;

	if (!is_ipv4(grh)) {
		route->dgid = grh->sgid;
		route->flow_label = be32toh(grh->version_tclass_flow) & IB_GRH_FLOWLABEL_MASK;
		route->traffic_class = (uint8_t)(be32toh(grh->version_tclass_flow) >> 20);
		return grh->dgid;
	}
	memcpy(&ip, (const uint8_t *)grh + IPV4_OFFSET, sizeof(ip));
	route->dgid = gid_from_ipv4(ip.saddr);
	route->traffic_class = ip.tos;
	return gid_from_ipv4(ip.daddr);
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
			struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
	union ibv_gid own;
	int index;

	if (port_num != CLIENT_PORT || !(wc->wc_flags & IBV_WC_GRH))
		return minus_one_or_zero(client_refuse(
			__func__, EINVAL, "it needs port 1, and a completion with IBV_WC_GRH"));
	*ah_attr = (struct ibv_ah_attr){
		.grh.hop_limit = HOP_LIMIT_MAX,
		.sl = wc->sl,
		.is_global = 1,
		.port_num = port_num,
	};
	own = reverse(grh, &ah_attr->grh);
	index = client_find_gid(client_context_of(context), &own);
	if (index == -ENOENT)
		index = client_refuse(
			__func__, ENOENT,
			"the GRH is addressed to none of our GIDs: it must be the receive buffer's first 40 bytes");
	if (index < 0)
		return minus_one_or_zero(index);
	ah_attr->grh.sgid_index = (uint8_t)index;
	return 0;
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
				     uint8_t port_num)
{
	struct ibv_ah_attr attr;

	if (ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &attr))
		return NULL;
	return ibv_create_ah(pd, &attr);
}

/* The engine resolves a next hop only for an address handle, so this makes one for a moment. */
static int resolve(struct client_context *context, const struct ibv_ah_attr *attr, uint8_t *mac)
{
	struct client_pd *pd;
	struct client_ah *ah;
	int error = client_pd_create(context, &pd);

	if (error)
		return error;
	error = client_ah_create(pd, attr, &ah);
	if (!error) {
		memcpy(mac, ah->address.dmac, ETHERNET_LL_SIZE);
		client_ah_destroy(ah);
	}
	client_pd_destroy(pd);
	return error;
}

int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
				uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
	struct abi_gid source;
	int error = client_query_gid(client_context_of(context), attr->grh.sgid_index, &source);

	if (!error)
		error = resolve(client_context_of(context), attr, eth_mac);
	if (!error && vid)
		*vid = source.vlan_id ? source.vlan_id : VLAN_NONE;
	return -errno_or_zero(error);
}
