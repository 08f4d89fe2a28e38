/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of this library share. Each adapts one part of lib/client to rdma-core's ABI. */
#pragma once

#include "client/device/context.h"
#include "client/qp.h"

/* Verbs report a failure in three ways. Each of these takes a result from lib/client. */
static inline int errno_or_zero(int error)
{
	if (!error)
		return 0;
	if (error == -CLIENT_GONE)
		client_log_gone();
	errno = -error;
	return -error;
}

static inline int minus_one_or_zero(int error)
{
	return errno_or_zero(error) ? -1 : 0;
}

static inline void *fail(int error)
{
	errno_or_zero(error);
	return NULL;
}

static inline int check_port(const char *verb, uint32_t port)
{
	return port == CLIENT_PORT
		       ? 0
		       : client_refuse(verb, EINVAL, "the device has only port 1, and no port %u",
				       port);
}

static inline int refuse_mask(const char *verb, int error, uint64_t mask)
{
	return client_refuse_probe(verb, error, "comp_mask %#llx asks for what uroce lacks",
				   (unsigned long long)mask);
}

/* Copies a struct to a caller whose own may be from an older or a newer header. */
static inline void copy_sized(void *to, size_t to_size, const void *from, size_t from_size)
{
	memset(to, 0, to_size);
	memcpy(to, from, to_size < from_size ? to_size : from_size);
}

/* All else that is not static is exported. */
#pragma GCC visibility push(hidden)

/* The inline functions of verbs.h call through the context. Each file fills in its own part. */
void install_cq_ops(struct verbs_context *context);
void install_domain_ops(struct verbs_context *context);
void install_memory_ops(struct verbs_context *context);
void install_qp_ops(struct verbs_context *context);
void install_query_ops(struct verbs_context *context);
void install_srq_ops(struct verbs_context *context);

/* Checks enum ibv_qp_create_send_ops_flags against a transport. Returns 0 or -EOPNOTSUPP. */
int check_send_ops(enum ibv_qp_type type, uint64_t flags);
void install_send_ops(struct ibv_qp_ex *qp);

/* Under valgrind, these two wrap some of what the above have installed. */
void install_memcheck_ops(struct verbs_context *context);
void install_memcheck_send_ops(struct ibv_qp_ex *qp);

#pragma GCC visibility pop

/* Exported, but declared in no header that rdma-core installs. */
const char *ibv_get_sysfs_path(void);
int ibv_read_sysfs_file(const char *dir, const char *file, char *buffer, size_t size);
int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index, int *type);
int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);
