/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues, plain and extended, and their channels. */

#include "client/events.h"
#include "client/poll.h"
#include "driver.h"

#define WC_FLAGS_SUPPORTED                                                                    \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_CVLAN | \
	 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

struct extended_cq {
	struct client_cq cq;
	struct client_lock reader; /* from a successful ibv_start_poll() to ibv_end_poll() */
	struct ibv_wc wc;
	struct client_wc_extra extra;
};

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct client_channel *channel;
	const int error = client_channel_create(client_context_of(context), &channel);

	return error ? fail(error) : &channel->verbs;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	return errno_or_zero(client_channel_destroy(client_channel_of(channel)));
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	struct client_cq *found;
	const int error = client_get_cq_event(client_channel_of(channel), &found);

	if (error)
		return minus_one_or_zero(error);
	*cq = &found->verbs;
	*cq_context = found->verbs.cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	client_source_ack(&client_cq_of(cq)->source, (int)nevents);
}

static struct client_cq *create(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
				size_t size)
{
	struct client_cq *cq;
	int error;

	if (attr->comp_vector >= (uint32_t)context->num_comp_vectors)
		return fail(client_refuse("ibv_create_cq", EINVAL,
					  "comp_vector must be below num_comp_vectors, which is %d",
					  context->num_comp_vectors));
	error = client_cq_create(client_context_of(context), attr->cqe,
				 client_channel_of(attr->channel), size, &cq);
	if (error)
		return fail(error);
	cq->verbs.cq_context = attr->cq_context;
	return cq;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	const struct ibv_cq_init_attr_ex attr = {
		.cqe = (uint32_t)cqe,
		.cq_context = cq_context,
		.channel = channel,
		.comp_vector = (uint32_t)comp_vector,
	};

	return (struct ibv_cq *)create(context, &attr, sizeof(struct client_cq));
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	return errno_or_zero(client_cq_resize(client_cq_of(cq), (uint32_t)cqe));
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	return errno_or_zero(client_cq_destroy(client_cq_of(cq)));
}

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	return client_cq_poll(client_cq_of(cq), count, wc);
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	return errno_or_zero(client_cq_arm(client_cq_of(cq), solicited_only));
}

static struct extended_cq *extended_of(struct ibv_cq_ex *verbs)
{
	return (struct extended_cq *)verbs;
}

static int next_poll(struct ibv_cq_ex *verbs)
{
	struct extended_cq *cq = extended_of(verbs);

	if (!client_cq_take(&cq->cq, 1, &cq->wc, &cq->extra))
		return ENOENT;
	verbs->wr_id = cq->wc.wr_id;
	verbs->status = cq->wc.status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *verbs)
{
	client_unlock(&extended_of(verbs)->reader);
}

static int start_poll(struct ibv_cq_ex *verbs, struct ibv_poll_cq_attr *attr)
{
	struct extended_cq *cq = extended_of(verbs);

	if (attr && attr->comp_mask)
		return -refuse_mask("ibv_start_poll", EINVAL, attr->comp_mask);
	if (client_is_inherited(client_context_of(verbs->context)))
		return CLIENT_GONE;
	client_lock(&cq->reader);
	if (next_poll(verbs) == 0)
		return 0;
	end_poll(verbs);
	client_cq_idle(&cq->cq);
	return ENOENT;
}

#define READER(type, name, field)                        \
	static type read_##name(struct ibv_cq_ex *verbs) \
	{                                                \
		return extended_of(verbs)->field;        \
	}

READER(enum ibv_wc_opcode, opcode, wc.opcode)
READER(uint32_t, vendor_err, wc.vendor_err)
READER(uint32_t, byte_len, wc.byte_len)
READER(__be32, imm_data, wc.imm_data)
READER(uint32_t, qp_num, wc.qp_num)
READER(uint32_t, src_qp, wc.src_qp)
READER(unsigned int, wc_flags, wc.wc_flags)
READER(uint32_t, slid, wc.slid)
READER(uint8_t, sl, wc.sl)
READER(uint8_t, dlid_path_bits, wc.dlid_path_bits)
READER(uint64_t, completion_ts, extra.timestamp)
READER(uint16_t, cvlan, extra.vlan_tci)

/* The coarse clocks step together, so within a tick they give the offset with no jitter. */
static uint64_t read_completion_wallclock_ns(struct ibv_cq_ex *verbs)
{
	int64_t monotonic, wall;

	do {
		monotonic = client_now_ns(CLOCK_MONOTONIC_COARSE);
		wall = client_now_ns(CLOCK_REALTIME_COARSE);
	} while (monotonic != client_now_ns(CLOCK_MONOTONIC_COARSE));
	return read_completion_ts(verbs) + wall - monotonic;
}

static void install_readers(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_opcode = read_opcode;
	cq->read_vendor_err = read_vendor_err;
	cq->read_byte_len = read_byte_len;
	cq->read_imm_data = read_imm_data;
	cq->read_qp_num = read_qp_num;
	cq->read_src_qp = read_src_qp;
	cq->read_wc_flags = read_wc_flags;
	cq->read_slid = read_slid;
	cq->read_sl = read_sl;
	cq->read_dlid_path_bits = read_dlid_path_bits;
	cq->read_completion_ts = read_completion_ts;
	cq->read_cvlan = read_cvlan;
	cq->read_completion_wallclock_ns = read_completion_wallclock_ns;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	const uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
	struct client_cq *cq;

	if (attr->comp_mask & ~(uint32_t)(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD))
		return fail(refuse_mask("ibv_create_cq_ex", EINVAL, attr->comp_mask));
	if ((attr->wc_flags & ~(uint64_t)WC_FLAGS_SUPPORTED) ||
	    (flags & ~(uint32_t)IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return fail(client_refuse("ibv_create_cq_ex", EOPNOTSUPP,
					  "wc_flags %#llx or flags %#x ask for what uroce lacks",
					  (unsigned long long)attr->wc_flags, flags));
	cq = create(context, attr, sizeof(struct extended_cq));
	if (!cq)
		return NULL;
	install_readers(&cq->extended);
	return &cq->extended;
}

void install_cq_ops(struct verbs_context *context)
{
	context->create_cq_ex = create_cq_ex;
	context->context.ops.poll_cq = poll_cq;
	context->context.ops.req_notify_cq = req_notify_cq;
}
