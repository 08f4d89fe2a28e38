/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Valgrind can't see a daemon write to the program. A region is declared defined when it is
 * registered, but a registration cache keeps it while its memory is freed and allocated again. So
 * under valgrind, and only there, posting also declares what each request will fill.
 */
#include <valgrind/memcheck.h>

#include "client/send.h"
#include "driver.h"

static struct ibv_context_ops plain;
static __typeof__(((struct ibv_qp_ex *)0)->wr_set_sge_list) plain_set_sge_list;

static void declare_defined(const struct ibv_sge *sges, long count)
{
	for (long i = 0; i < count; i++)
		VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(sges[i].addr, sges[i].length);
}

static bool fetches(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **bad)
{
	for (const struct ibv_send_wr *wr = first; wr; wr = wr->next)
		if (fetches(wr->opcode))
			declare_defined(wr->sg_list, wr->num_sge);
	return plain.post_send(qp, first, bad);
}

static struct ibv_recv_wr *declare_receives(struct ibv_recv_wr *first)
{
	for (const struct ibv_recv_wr *wr = first; wr; wr = wr->next)
		declare_defined(wr->sg_list, wr->num_sge);
	return first;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *first, struct ibv_recv_wr **bad)
{
	return plain.post_recv(qp, declare_receives(first), bad);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *first, struct ibv_recv_wr **bad)
{
	return plain.post_srq_recv(srq, declare_receives(first), bad);
}

static void wr_set_sge_list(struct ibv_qp_ex *verbs, size_t count, const struct ibv_sge *sges)
{
	struct client_qp *qp = client_qp_of(&verbs->qp_base);

	plain_set_sge_list(verbs, count, sges);
	if (!qp->batch_error && fetches(client_send_last(qp)->opcode))
		declare_defined(sges, (long)count);
}

static void wr_set_sge(struct ibv_qp_ex *verbs, uint32_t lkey, uint64_t address, uint32_t length)
{
	wr_set_sge_list(verbs, 1, &(struct ibv_sge){address, length, lkey});
}

void install_memcheck_ops(struct verbs_context *context)
{
	struct ibv_context_ops *ops = &context->context.ops;

	if (!RUNNING_ON_VALGRIND)
		return;
	plain = *ops;
	ops->post_send = post_send;
	ops->post_recv = post_recv;
	ops->post_srq_recv = post_srq_recv;
}

void install_memcheck_send_ops(struct ibv_qp_ex *qp)
{
	if (!RUNNING_ON_VALGRIND)
		return;
	plain_set_sge_list = qp->wr_set_sge_list;
	qp->wr_set_sge_list = wr_set_sge_list;
	qp->wr_set_sge = wr_set_sge;
}
