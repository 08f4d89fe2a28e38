/* SPDX-License-Identifier: BSD-3-Clause */
#include "access.h"

#include <string.h>

void reconnect(void)
{
	struct ibv_qp_attr attr = {.qp_access_flags = RIG_ACCESS | IBV_ACCESS_REMOTE_ATOMIC};

	move_to(rig.sender, IBV_QPS_RESET);
	move_to(rig.receiver, IBV_QPS_RESET);
	connect_qps(rig.sender, rig.receiver);
	move_to(rig.sender, IBV_QPS_SQD);
	assert_int_equal(ibv_modify_qp(rig.sender, &attr, IBV_QP_TIMEOUT), 0);
	move_to(rig.sender, IBV_QPS_RTS);
	assert_int_equal(ibv_modify_qp(rig.receiver, &attr, IBV_QP_ACCESS_FLAGS), 0);
	memset(rig.memory.source, PEER_BYTE, RIG_BYTES);
	memset(rig.memory.target, 0, RIG_BYTES);
}

void post_access(enum access access, struct ibv_sge bytes)
{
	const struct ibv_sge source = span(rig.memory.source, bytes.length);
	const struct ibv_sge target = span(rig.memory.target, bytes.length);
	struct {
		enum ibv_wr_opcode opcode;
		struct ibv_sge local, remote;
	} ways[ACCESSES] = {
		[PEER_WRITES] = {IBV_WR_RDMA_WRITE, source, bytes},
		[PEER_SENDS] = {IBV_WR_SEND, source, bytes},
		[PEER_ADDS] = {IBV_WR_ATOMIC_FETCH_AND_ADD, span(rig.memory.target, 8), bytes},
		[OWNER_READS] = {IBV_WR_RDMA_READ, bytes, source},
		[PEER_READS] = {IBV_WR_RDMA_READ, target, bytes},
		[OWNER_WRITES] = {IBV_WR_RDMA_WRITE, bytes, target},
	};
	const struct ibv_sge *remote = &ways[access].remote;
	struct ibv_send_wr *bad, wr = {.sg_list = &ways[access].local, .num_sge = 1};

	wr.opcode = ways[access].opcode;
	wr.send_flags = IBV_SEND_SIGNALED;
	if (access == PEER_ADDS) {
		wr.wr.atomic.remote_addr = remote->addr;
		wr.wr.atomic.rkey = remote->lkey;
		wr.wr.atomic.compare_add = 1;
	} else {
		wr.wr.rdma.remote_addr = remote->addr;
		wr.wr.rdma.rkey = remote->lkey;
	}
	if (access == PEER_SENDS)
		assert_int_equal(post_recv(rig.receiver, 0, bytes), 0);
	assert_int_equal(ibv_post_send(rig.sender, &wr, &bad), 0);
}

enum ibv_wc_status try_access(enum access access, struct ibv_sge bytes)
{
	enum ibv_wc_status status;

	reconnect();
	post_access(access, bytes);
	status = next_completion(rig.sent).status;
	return access == PEER_SENDS ? next_completion(rig.received).status : status;
}

bool is_all(const char *bytes, size_t len, char value)
{
	return bytes[0] == value && memcmp(bytes, bytes + 1, len - 1) == 0;
}
