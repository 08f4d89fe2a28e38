/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions, windows and device memory. */
#include "client/dm.h"
#include "client/send.h"
#include "driver.h"

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	const struct client_mr_attr attr = {client_pd_of(pd), addr, length, iova, access};
	struct client_mr *mr;
	const int error = client_mr_create(&attr, &mr);

	return error ? fail(error) : &mr->verbs;
}

/* The parentheses keep verbs.h's macros of the same names out. */
struct ibv_mr *(ibv_reg_mr_iova)(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				 int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, iova, (unsigned int)access);
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned int)access);
}

int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	const bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
	const bool new_pd = flags & IBV_REREG_MR_CHANGE_PD;
	const bool new_access = flags & IBV_REREG_MR_CHANGE_ACCESS;
	const struct abi_region *old = &client_mr_of(mr)->region;
	const struct client_mr_attr attr = {
		.pd = client_pd_of(new_pd ? pd : mr->pd),
		.address = moves ? addr : mr->addr,
		.length = moves ? length : mr->length,
		.iova = moves ? (uintptr_t)addr : old->iova,
		.access = new_access ? (unsigned int)access : old->access,
	};

	if (!flags || (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) || (moves && (!addr || !length)) ||
	    (new_pd && !pd) || (access && !new_access)) {
		errno = -client_refuse(
			__func__, EINVAL,
			"flags must name each change, and each needs its pd, access, or addr and length");
		return IBV_REREG_MR_ERR_INPUT;
	}
	return errno_or_zero(client_mr_change(client_mr_of(mr), &attr)) ? IBV_REREG_MR_ERR_CMD : 0;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return errno_or_zero(client_mr_destroy(client_mr_of(mr)));
}

static int advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		     struct ibv_sge *sges, uint32_t count)
{
	const bool writable = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	const bool fault = writable || advice == IBV_ADVISE_MR_ADVICE_PREFETCH;
	int error = 0;

	if (!fault && advice != IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return errno_or_zero(client_refuse("ibv_advise_mr", EOPNOTSUPP,
						   "there is no advice %d", advice));
	if (flags & ~(uint32_t)IBV_ADVISE_MR_FLAG_FLUSH)
		return errno_or_zero(client_refuse("ibv_advise_mr", EINVAL,
						   "flags %#x has unknown bits", flags));
	for (uint32_t i = 0; i < count && !error; i++)
		error = client_mr_prefetch(client_pd_of(pd), &sges[i], writable, fault);
	return errno_or_zero(error);
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw;
	const int error = client_mw_create(client_pd_of(pd), type, &mw);

	return error ? fail(error) : mw;
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return errno_or_zero(client_mw_destroy(mw));
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	return errno_or_zero(client_post_bind(client_qp_of(qp), mw, bind));
}

static int memcpy_to_dm(struct ibv_dm *dm, uint64_t offset, const void *from, size_t length)
{
	void *bytes;
	const int error = client_dm_locate(client_dm_of(dm), offset, length, &bytes);

	if (!error && length)
		memcpy(bytes, from, length);
	return errno_or_zero(error);
}

static int memcpy_from_dm(void *to, struct ibv_dm *dm, uint64_t offset, size_t length)
{
	void *bytes;
	const int error = client_dm_locate(client_dm_of(dm), offset, length, &bytes);

	if (!error && length)
		memcpy(to, bytes, length);
	return errno_or_zero(error);
}

static struct ibv_dm *alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	struct client_dm *dm;
	int error;

	if (attr->comp_mask)
		return fail(client_refuse("ibv_alloc_dm", EINVAL, "comp_mask must be 0"));
	error = client_dm_create(client_context_of(context), attr->length, attr->log_align_req,
				 &dm);
	if (error)
		return fail(error);
	dm->verbs.memcpy_to_dm = memcpy_to_dm;
	dm->verbs.memcpy_from_dm = memcpy_from_dm;
	return &dm->verbs;
}

static int free_dm(struct ibv_dm *dm)
{
	return errno_or_zero(client_dm_destroy(client_dm_of(dm)));
}

static struct ibv_mr *reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
				size_t length, unsigned int access)
{
	struct client_mr *mr;
	const int error =
		client_dm_register(client_dm_of(dm), client_pd_of(pd), offset, length, access, &mr);

	return error ? fail(error) : &mr->verbs;
}

void install_memory_ops(struct verbs_context *context)
{
	context->advise_mr = advise_mr;
	context->alloc_dm = alloc_dm;
	context->free_dm = free_dm;
	context->reg_dm_mr = reg_dm_mr;
	context->context.ops.alloc_mw = alloc_mw;
	context->context.ops.dealloc_mw = dealloc_mw;
	context->context.ops.bind_mw = bind_mw;
}
