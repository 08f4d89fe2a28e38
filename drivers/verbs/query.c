/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's attributes, and its port's tables. */
#include <time.h>

#include "client/device/query.h"
#include "driver.h"
#include "newer.h"

/* In sysfs and the private ABI, unlike enum ibv_gid_type. */
#define SYSFS_GID_TYPE_ROCE_V2 1

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size)
{
	struct ibv_device_attr_ex all;

	if ((input && input->comp_mask) || size < sizeof(all.orig_attr))
		return errno_or_zero(
			client_refuse("ibv_query_device_ex", EINVAL,
				      "the input's comp_mask must be 0, and the struct whole"));
	client_describe_device(client_context_of(context), ibv_get_device_guid(context->device),
			       &all);
	copy_sized(attr, size, &all, sizeof(all));
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	/* The extended attributes start with the plain ones. */
	return query_device_ex(context, NULL, (void *)device_attr, sizeof(*device_attr));
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		      size_t size)
{
	struct ibv_port_attr all;
	int error = check_port("ibv_query_port", port);

	if (!error)
		error = client_query_port(client_context_of(context), &all);
	if (!error)
		copy_sized(attr, size, &all, sizeof(all));
	return errno_or_zero(error);
}

/* Programs that call this by name have the struct as it was before `port_cap_flags2`. */
int(ibv_query_port)(struct ibv_context *context, uint8_t port_num,
		    struct _compat_ibv_port_attr *port_attr)
{
	return query_port(context, port_num, (struct ibv_port_attr *)port_attr,
			  offsetof(struct ibv_port_attr, port_cap_flags2));
}

/* In units of 100 Mbit/s. */
int verb_query_port_speed(struct ibv_context *context, uint32_t port, uint64_t *speed)
{
	uint32_t mbps;
	int error = check_port("ibv_query_port_speed", port);

	if (!error)
		error = client_query_speed(client_context_of(context), &mbps);
	if (!error)
		*speed = mbps / 100;
	return errno_or_zero(error);
}

static int query_gid(struct ibv_context *context, uint32_t port, uint32_t index,
		     struct ibv_gid_entry *entry)
{
	struct abi_gid found = {0};
	int error = check_port("ibv_query_gid", port);

	if (!error)
		error = client_query_gid(client_context_of(context), index, &found);
	*entry = (struct ibv_gid_entry){
		.gid = found.gid,
		.gid_index = index,
		.port_num = port,
		.gid_type = IBV_GID_TYPE_ROCE_V2,
		.ndev_ifindex = found.ifindex,
	};
	return error;
}

/* An empty entry reads as zeros. */
int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
	struct ibv_gid_entry entry;
	const int error = query_gid(context, port_num, (uint32_t)index, &entry);

	if (error && error != -ENODATA)
		return minus_one_or_zero(error);
	*gid = entry.gid;
	return 0;
}

int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index, int *type)
{
	*type = SYSFS_GID_TYPE_ROCE_V2;
	if (index >= LIMIT_GIDS)
		return minus_one_or_zero(
			client_refuse_probe(__func__, EINVAL, "there is no index %u", index));
	return minus_one_or_zero(check_port(__func__, port));
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	struct ibv_gid_entry found;
	const int error = flags ? client_refuse("ibv_query_gid_ex", EINVAL, "flags must be 0")
				: query_gid(context, port_num, gid_index, &found);

	if (!error)
		copy_sized(entry, entry_size, &found, sizeof(found));
	return errno_or_zero(error);
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			     size_t max_entries, uint32_t flags, size_t entry_size)
{
	size_t count = 0;

	if (flags)
		return client_refuse("ibv_query_gid_table", EINVAL, "flags must be 0");
	for (uint32_t index = 0; index < LIMIT_GIDS; index++) {
		struct ibv_gid_entry found;
		const int error = query_gid(context, CLIENT_PORT, index, &found);

		if (error == -ENODATA)
			continue;
		if (error || count == max_entries)
			return error ? error
				     : client_refuse_probe("ibv_query_gid_table", EINVAL,
							   "there are more than %zu entries",
							   max_entries);
		copy_sized((char *)entries + count++ * entry_size, entry_size, &found,
			   sizeof(found));
	}
	return (ssize_t)count;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
	if (port_num != CLIENT_PORT || index != 0)
		return minus_one_or_zero(
			client_refuse(__func__, EINVAL, "there is only port 1, with index 0"));
	*pkey = CLIENT_PKEY;
	return 0;
}

int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
	if (port_num == CLIENT_PORT && pkey != CLIENT_PKEY)
		return minus_one_or_zero(
			client_refuse_probe(__func__, ENOENT, "the only P_Key is 0xffff"));
	return minus_one_or_zero(check_port(__func__, port_num));
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	if (values->comp_mask & ~(uint32_t)IBV_VALUES_MASK_RAW_CLOCK)
		return errno_or_zero(
			refuse_mask("ibv_query_rt_values_ex", EINVAL, values->comp_mask));
	if (values->comp_mask)
		clock_gettime(CLOCK_MONOTONIC, &values->raw_clock);
	return 0;
}

void install_query_ops(struct verbs_context *context)
{
	context->query_device_ex = query_device_ex;
	context->query_port = query_port;
	context->query_rt_values = query_rt_values;
	context->context.ops._compat_query_device = ibv_query_device;
	context->context.ops._compat_query_port = ibv_query_port;
}
