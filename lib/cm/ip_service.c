/* SPDX-License-Identifier: BSD-3-Clause */
#include "cm/ip_service.h"

#include "wire/bytes.h"
#include "wire/layout.h"

#define AT_VERSION 0
#define AT_IP_VERSION 1
#define AT_PORT 2
#define AT_SRC 4
#define AT_DST 20
/* An IPv4 address follows twelve zeros, without the ffff of a GID. */
#define IPV4_OFFSET 12

static void put_address(uint8_t *at, const struct ip_addr *addr)
{
	memcpy(at, addr->bytes, sizeof(addr->bytes));
	if (ip_is_v4(addr))
		memset(at, 0, IPV4_OFFSET);
}

bool cm_ip_header_push(struct abi_cm_terms *terms, const struct cm_ip_header *header)
{
	uint8_t *data = terms->private_data;

	if (terms->private_len > ABI_CM_PRIVATE_MAX - CM_IP_HEADER_LEN)
		return false;
	memmove(data + CM_IP_HEADER_LEN, data, terms->private_len);
	terms->private_len += CM_IP_HEADER_LEN;
	data[AT_VERSION] = 0;
	data[AT_IP_VERSION] = (ip_is_v4(&header->dst) ? 4 : 6) << 4;
	put_be16(data + AT_PORT, header->src_port);
	put_address(data + AT_SRC, &header->src);
	put_address(data + AT_DST, &header->dst);
	return true;
}

static struct ip_addr get_address(const uint8_t *at, unsigned int ip_version)
{
	return ip_version == 4 ? ip_from_v4(at + IPV4_OFFSET) : ip_from_gid(at);
}

bool cm_ip_header_pull(struct abi_cm_terms *terms, struct cm_ip_header *header)
{
	uint8_t *data = terms->private_data;
	const unsigned int ip_version = data[AT_IP_VERSION] >> 4;

	if (terms->private_len < CM_IP_HEADER_LEN || data[AT_VERSION] != 0 ||
	    (ip_version != 4 && ip_version != 6))
		return false;
	header->src_port = get_be16(data + AT_PORT);
	header->src = get_address(data + AT_SRC, ip_version);
	header->dst = get_address(data + AT_DST, ip_version);
	terms->private_len -= CM_IP_HEADER_LEN;
	memmove(data, data + CM_IP_HEADER_LEN, terms->private_len);
	return true;
}

uint32_t cm_flow_label(uint16_t src_port, uint16_t dst_port)
{
	return (src_port * 31U + dst_port) & FLOW_LABEL_MASK;
}
