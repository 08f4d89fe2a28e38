/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that speaks abi/control.h: sound requests about its own objects, then damaged. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/control.h"
#include "abi/doorbell.h"
#include "abi/shared_memory.h"
#include "fuzz/control.h"
#include "sim/node.h"

#define PLACE_LEN 8192U
#define PLACES 32U
#define SEGMENT_LEN (PLACES * PLACE_LEN)
#define OPS 36
#define DEPTH 8
#define IPV4_GID 1

struct program {
	int socket;
	int segment_fd;
	uint8_t *segment;
	struct abi_fds opened; /* what ABI_OPEN gave */
	struct abi_context *shared;
	uint32_t rung;
	bool lends_memory;
	uint8_t favourite_type;
	uint32_t next_place;
	uint32_t made[OPS][2]; /* the last two handles that each kind of request gave */
	uint32_t last_handle;
	struct ibv_sge region; /* the last region and QP that were made */
	struct abi_qp qp;
	uint32_t qpn;
	uint32_t target_qpn; /* of the last XRC target */
	enum ibv_qp_state state;
	bool connected;
};

/* The only memory of ours that the engine is ever told of. */
static uint8_t set_aside[PLACE_LEN];

/*
 * The last word on every request. Either the engine can't reach this process at all, because its
 * probe fails, or each region lies within `set_aside`.
 */
static void confine(const struct program *program, struct abi_request *request)
{
	struct abi_region *region = &request->region;

	if (request->op == ABI_OPEN) {
		request->open.probe_address = program->lends_memory ? (uintptr_t)set_aside : 0;
	} else if (program->lends_memory &&
		   (request->op == ABI_REG_MR || request->op == ABI_REREG_MR)) {
		const uint64_t offset = region->address % sizeof(set_aside);

		region->address = (uintptr_t)set_aside + offset;
		region->length = RTE_MIN(region->length, sizeof(set_aside) - offset);
	}
}

static uint32_t take_handle(const struct program *program, struct input *input, enum abi_op maker)
{
	return program->made[maker][take_rarely(input)];
}

static struct abi_place new_place(struct program *program)
{
	return (struct abi_place){program->made[ABI_ADD_SEGMENT][0],
				  program->next_place++ % PLACES * PLACE_LEN};
}

static struct ibv_ah_attr own_address(void)
{
	return (struct ibv_ah_attr){
		.grh = {.dgid.raw = {[10] = 0xff, 0xff, IN_LOOPBACKNET, 0, 0, 1},
			.sgid_index = IPV4_GID},
		.is_global = 1,
		.port_num = 1,
	};
}

static union ibv_gid take_group(struct input *input)
{
	return (union ibv_gid){.raw = {[10] = 0xff, 0xff, 239, 0, 0, take_flag(input)}};
}

static void draft_qp(struct program *program, struct input *input, struct abi_qp *qp)
{
	static const uint32_t types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND};

	qp->type = types[(program->favourite_type + take_rarely(input)) % COUNT_OF(types)];
	qp->pd = take_handle(program, input, ABI_ALLOC_PD);
	qp->send_cq = take_handle(program, input, ABI_CREATE_CQ);
	qp->recv_cq = take_handle(program, input, ABI_CREATE_CQ);
	qp->srq = take_flag(input) ? take_handle(program, input, ABI_CREATE_SRQ) : 0;
	qp->cap = (struct ibv_qp_cap){DEPTH, DEPTH, 1, 1, 0};
	qp->send_memory = new_place(program);
	qp->recv_memory = new_place(program);
}

/* The next step in connecting the QP to itself. */
static void draft_modify(const struct program *program, struct input *input,
			 struct abi_modify *modify)
{
	modify->attr = endpoint_defaults();
	modify->attr.qp_state = program->state < IBV_QPS_RTS ? program->state + 1
							     : take_below(input, IBV_QPS_ERR + 1);
	modify->attr.ah_attr = own_address();
	modify->attr.dest_qp_num = program->qpn;
	modify->mask = connect_mask(program->qp.type, modify->attr.qp_state);
}

static void draft_impairment(struct input *input, struct abi_impair *impair)
{
	static const char *const items[] = {
		"loss=10.5%",	 "duplicate",	"reorder=50%", "corrupt=5%",
		"mark",		 "delay=2.5us", "dir=both",    "opcode=RC_ACK",
		"qp=0-0xffffff", "psn=1",	"nth=2-5",     "seed=7",
	};
	size_t len = 0;

	impair->change = !take_rarely(input);
	for (uint32_t count = 1 + take_below(input, 12); count; count--) {
		const char *item = take_from(input, items);
		const char *before = take_below(input, 4) == 3 ? ";" : ",";

		len += sprintf(impair->text + len, "%s%s", len ? before : "", item);
	}
	if (take_rarely(input))
		memset(impair->text + len, '0', sizeof(impair->text) - len - take_flag(input));
	scribble_rarely(input, impair->text, len);
}

static void draft(struct program *program, struct input *input, struct abi_request *request)
{
	const uint32_t pd = take_handle(program, input, ABI_ALLOC_PD);
	const uint32_t xrcd = program->made[ABI_OPEN_XRCD][0];

	request->handle = take_handle(program, input, ABI_CREATE_QP);
	switch (request->op) {
	case ABI_OPEN:
		strcpy(request->open.device, "uroce0");
		break;
	case ABI_QUERY_GID:
		request->gid_index = take_below(input, 2 * LIMIT_GIDS);
		break;
	case ABI_REG_MR:
	case ABI_REREG_MR:
		request->handle = take_handle(program, input, ABI_REG_MR);
		request->region = (struct abi_region){pd, ACCESS_ALL, .length = PLACE_LEN};
		if (!take_flag(input))
			request->region.mapped = new_place(program);
		break;
	case ABI_ALLOC_MW:
		request->window = (struct abi_window){pd, IBV_MW_TYPE_1 + take_flag(input)};
		break;
	case ABI_CREATE_CQ:
	case ABI_RESIZE_CQ:
		request->handle = take_handle(program, input, ABI_CREATE_CQ);
		request->cq = (struct abi_cq){DEPTH, program->made[ABI_CREATE_CHANNEL][0],
					      new_place(program)};
		break;
	case ABI_CREATE_SRQ:
	case ABI_CREATE_XRC_SRQ:
		request->srq = (struct abi_srq){pd, DEPTH, 1, .memory = new_place(program)};
		request->srq.xrcd = xrcd;
		request->srq.cq = program->made[ABI_CREATE_CQ][0];
		break;
	case ABI_OPEN_XRCD:
		request->xrcd = (struct abi_xrcd){!take_rarely(input), take_mostly(input, O_CREAT)};
		break;
	case ABI_OPEN_XRC_TARGET:
		request->target =
			(struct abi_xrc_target){xrcd, !take_flag(input), program->target_qpn};
		break;
	case ABI_MODIFY_SRQ:
	case ABI_QUERY_SRQ:
		request->handle = take_handle(program, input, ABI_CREATE_SRQ);
		request->srq = (struct abi_srq){
			.depth = take_below(input, DEPTH + 1),
			.memory = new_place(program),
			.mask = take_below(input, 4),
			.limit = take_below(input, 2 * DEPTH),
		};
		break;
	case ABI_CREATE_QP:
		draft_qp(program, input, &request->qp);
		break;
	case ABI_MODIFY_QP:
		draft_modify(program, input, &request->modify);
		break;
	case ABI_CREATE_AH:
		request->ah = (struct abi_ah){pd, own_address()};
		break;
	case ABI_ATTACH_MCAST:
	case ABI_DETACH_MCAST:
		request->group = take_group(input);
		break;
	case ABI_IMPAIR:
		draft_impairment(input, &request->impair);
		break;
	case ABI_DESTROY:
		request->handle = program->last_handle - take_below(input, 16);
		break;
	default:
		break;
	}
}

static void learn(struct program *program, const struct abi_request *request,
		  const struct abi_reply *reply, struct abi_fds *fds)
{
	size_t size;

	if (reply->handle) {
		program->made[request->op][1] = program->made[request->op][0];
		program->made[request->op][0] = program->last_handle = reply->handle;
	}
	if (request->op == ABI_OPEN) {
		assert_int_equal(abi_memory_map(fds->list[0], (void **)&program->shared, &size), 0);
		program->opened = *fds;
		fds->count = 0;
	} else if (request->op == ABI_OPEN_CM) {
		close(program->socket);
		program->socket = control_connect();
	} else if (request->op == ABI_REG_MR) {
		program->region = (struct ibv_sge){request->region.iova, 0, reply->key};
	} else if (request->op == ABI_OPEN_XRC_TARGET) {
		program->target_qpn = reply->qp.qpn;
	} else if (request->op == ABI_CREATE_QP) {
		program->qp = request->qp;
		program->qpn = reply->qp.qpn;
		program->state = IBV_QPS_RESET;
	} else if (request->op == ABI_MODIFY_QP && (request->modify.mask & IBV_QP_STATE)) {
		program->state = request->modify.attr.qp_state;
		program->connected |= program->state == IBV_QPS_RTS;
	}
}

static void ask(struct program *program, struct input *input, uint32_t op)
{
	struct abi_request request;
	struct abi_reply reply;
	struct exchange exchange = {&request, sizeof(request), .reply = &reply,
				    .reply_len = sizeof(reply)};

	memset(&request, 0, sizeof(request));
	request.version = ABI_VERSION;
	request.op = op;
	draft(program, input, &request);
	if (take_below(input, 8) == 7)
		scribble(input, &request, offsetof(struct abi_request, qp) + sizeof(request.qp));
	scribble_rarely(input, &request, sizeof(request));
	confine(program, &request);
	if ((op == ABI_ADD_SEGMENT || op == ABI_OPEN_XRCD) != take_rarely(input)) {
		exchange.request_fds.list[0] =
			take_rarely(input) ? program->socket : program->segment_fd;
		exchange.request_fds.count = 1;
	}

	control_exchange(program->socket, input, &exchange);
	assert_int_equal(reply.version, ABI_VERSION);
	assert_non_null(memchr(reply.reason, 0, sizeof(reply.reason)));
	if (reply.error)
		assert_int_equal(exchange.reply_fds.count, 0);
	else
		learn(program, &request, &reply, &exchange.reply_fds);
	abi_fds_close(&exchange.reply_fds);
}

static void append(struct program *program, const struct abi_place *place, const void *entry,
		   size_t len, uint32_t stride)
{
	const uint64_t offset = place->offset % SEGMENT_LEN / PLACE_LEN * PLACE_LEN;
	struct abi_work_queue *queue = (void *)(program->segment + offset);

	memcpy(queue->slots + queue->produced % DEPTH * stride, entry, len);
	queue->produced++;
}

/* To the QP itself, or to a group. */
static void address_datagram(const struct program *program, struct input *input,
			     struct abi_send_wqe *head)
{
	const bool to_group = take_flag(input);
	const union ibv_gid gid = to_group ? take_group(input) : own_address().grh.dgid;

	head->opcode = IBV_WR_SEND;
	head->datagram.address = (struct abi_address){.sgid_index = IPV4_GID};
	memcpy(head->datagram.address.dgid, &gid, sizeof(gid));
	head->datagram.qpn = to_group ? MULTICAST_QPN : program->qpn;
	head->datagram.qkey = NODE_QKEY;
}

/* Keeps the worker busy with the objects that the requests then change. */
static void post(struct program *program, struct input *input)
{
	struct {
		struct abi_send_wqe head;
		struct ibv_sge sge;
	} send = {{.flags = IBV_SEND_SIGNALED, .num_sge = 1}, program->region};
	struct {
		struct abi_recv_wqe head;
		struct ibv_sge sge;
	} receive = {{.num_sge = 1}, program->region};

	send.head.opcode = take_below(input, IBV_WR_ATOMIC_FETCH_AND_ADD + 1);
	send.head.remote.va = send.sge.addr;
	send.head.remote.rkey = send.sge.lkey;
	send.sge.length = sizeof(uint64_t) << take_below(input, 11);
	receive.sge.length = PLACE_LEN;
	if (program->qp.type == IBV_QPT_UD)
		address_datagram(program, input, &send.head);
	scribble_rarely(input, &send, sizeof(send));
	append(program, &program->qp.recv_memory, &receive, sizeof(receive), abi_recv_stride(1));
	append(program, &program->qp.send_memory, &send, sizeof(send), abi_send_stride(1, 0));
	if (!program->shared)
		return;
	abi_doorbell_ring(program->shared->doorbells, program->rung++,
			  take_mostly(input, program->qpn));
	assert_int_equal(write(program->opened.list[2], &(uint64_t){1}, sizeof(uint64_t)),
			 sizeof(uint64_t));
	if (take_flag(input))
		control_settle();
}

bool control_run_verbs(struct input *input)
{
	static const enum abi_op opening[] = {
		ABI_OPEN,      ABI_ADD_SEGMENT, ABI_ALLOC_PD,  ABI_CREATE_CQ, ABI_REG_MR,
		ABI_OPEN_XRCD, ABI_CREATE_QP,	ABI_MODIFY_QP, ABI_MODIFY_QP, ABI_MODIFY_QP,
	};
	const uint32_t opening_len =
		take_flag(input) ? take_below(input, COUNT_OF(opening)) : COUNT_OF(opening);
	struct program program = {.socket = control_connect(), .lends_memory = take_flag(input)};
	size_t size;

	program.favourite_type = take(input, 1);
	memset(set_aside, 0, sizeof(set_aside));
	program.segment_fd = abi_memory_create("fuzz", SEGMENT_LEN);
	assert_int_equal(abi_memory_map(program.segment_fd, (void **)&program.segment, &size), 0);
	for (uint32_t i = 0; i < opening_len; i++)
		ask(&program, &(struct input){0}, opening[i]);
	for (unsigned int step = 0; input->left && step < CONTROL_STEPS; step++) {
		const uint32_t op = take_below(input, OPS + 12);

		if (op < OPS + 6)
			ask(&program, input, op < OPS ? op : ABI_MODIFY_QP);
		else
			post(&program, input);
	}

	close(program.socket);
	close(program.segment_fd);
	munmap(program.segment, size);
	if (program.shared)
		munmap(program.shared, sizeof(*program.shared) + sizeof(struct abi_doorbell));
	abi_fds_close(&program.opened);
	return program.connected;
}
