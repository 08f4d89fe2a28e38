/* SPDX-License-Identifier: BSD-3-Clause */
/* What a device and its port can do, and the addresses that they have. */
#pragma once

#include "client/device/context.h"

/* A locally administered identifier: programs switch on the real vendors' ones. */
#define CLIENT_VENDOR_ID 0x027572
#define CLIENT_PART_ID 0x7572

/* The one partition, at index 0. */
#define CLIENT_PKEY 0xffff

void client_describe_device(const struct client_context *context, __be64 guid,
			    struct ibv_device_attr_ex *attr);

int client_query_port(struct client_context *context, struct ibv_port_attr *attr);
int client_query_speed(struct client_context *context, uint32_t *mbps);

/* Fails with -EINVAL outside the table, and -ENODATA for an empty entry. */
int client_query_gid(struct client_context *context, uint32_t index, struct abi_gid *gid);

/* Returns the index of `gid`, -ENOENT, or another negative errno. */
int client_find_gid(struct client_context *context, const union ibv_gid *gid);
