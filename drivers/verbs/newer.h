/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What rdma-core has added since version 44. Ours have names of their own, and the real ones only
 * as symbols, so that they are the same whichever <infiniband/verbs.h> this is built with.
 */
#pragma once

#include <infiniband/verbs.h>

#define EVENT_DEVICE_SPEED_CHANGE (IBV_EVENT_WQ_FATAL + 1)
#define QP_EX_WITH_FLUSH (1U << 11)
#define PARENT_DOMAIN_ALLOW_CC_UNPROTECTED_ALLOC (1U << 2)

/* struct ibv_buf, which is opaque. */
struct buffer;

enum mr_init_attr_mask {
	MR_MASK_IOVA = 1 << 0,
	MR_MASK_ADDR = 1 << 1,
	MR_MASK_FD = 1 << 2,
	MR_MASK_FD_OFFSET = 1 << 3,
	MR_MASK_DMAH = 1 << 4,
	MR_MASK_BUF = 1 << 5,
};

/* A caller's may end early, so a field after the mask is read only if its bit is set. */
struct mr_init_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
	void *dmah;
	struct buffer *buf;
};

void *verb_alloc_buf(struct ibv_pd *pd, size_t size, struct buffer **buf) __asm__("ibv_alloc_buf");
void verb_free_buf(struct buffer *buf) __asm__("ibv_free_buf");
int verb_export_buf_dmabuf_fd(struct buffer *buf) __asm__("ibv_export_buf_dmabuf_fd");
struct ibv_mr *verb_reg_buf_mr(struct ibv_pd *pd, struct buffer *buf, void *addr, size_t length,
			       int access) __asm__("ibv_reg_buf_mr");
struct ibv_mr *verb_reg_mr_ex(struct ibv_pd *pd,
			      const struct mr_init_attr *attr) __asm__("ibv_reg_mr_ex");
int verb_query_port_speed(struct ibv_context *context, uint32_t port,
			  uint64_t *speed) __asm__("ibv_query_port_speed");
const char *verb_wr_opcode_str(enum ibv_wr_opcode opcode) __asm__("ibv_wr_opcode_str");
