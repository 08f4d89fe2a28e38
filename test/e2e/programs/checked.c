/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For memory checkers: receives into fresh heap memory in each way, and branches on every byte.
 * With an argument it also makes the mistakes that they must still find.
 */
#include <infiniband/verbs.h>
#include <pthread.h>
#include <valgrind/memcheck.h>

#include "cm_steps.h"

#define BYTES 10000
#define FILL 0x5a
#define ACCESS                                                                       \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)

static struct rdma_cm_id *client, *server;
static struct ibv_mr *source, *target;

static void complete(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) == 0)
		;
	MUST(wc.status == IBV_WC_SUCCESS);
}

static void post(enum ibv_wr_opcode opcode, struct ibv_mr *local, struct ibv_mr *remote,
		 uint32_t length)
{
	struct ibv_sge sge = {(uintptr_t)local->addr, length, local->lkey};
	struct ibv_send_wr wr, *bad; /* As in most programs, unused fields stay undefined. */

	wr.wr_id = 0;
	wr.next = NULL;
	wr.sg_list = &sge;
	wr.num_sge = 1;
	wr.opcode = opcode;
	wr.send_flags = 0;
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = (uintptr_t)remote->addr;
		wr.wr.atomic.rkey = remote->rkey;
		wr.wr.atomic.compare_add = 0;
	} else if (remote) {
		wr.wr.rdma.remote_addr = (uintptr_t)remote->addr;
		wr.wr.rdma.rkey = remote->rkey;
	}
	MUST(ibv_post_send(client->qp, &wr, &bad) == 0);
	complete(client->send_cq);
}

/* Then leaves the target as if it had been freed and allocated again under a cached region. */
static void check(size_t length)
{
	char *bytes = target->addr;

	for (size_t i = 0; i < length; i++)
		MUST(bytes[i] == FILL);
	memset(bytes, 0, BYTES);
	VALGRIND_MAKE_MEM_UNDEFINED(bytes, BYTES);
}

static void read_extended(void)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(client->qp);

	ibv_wr_start(qp);
	ibv_wr_rdma_read(qp, source->rkey, (uintptr_t)source->addr);
	ibv_wr_set_sge(qp, target->lkey, (uintptr_t)target->addr, BYTES);
	MUST(ibv_wr_complete(qp) == 0);
	complete(client->send_cq);
}

/* A thread of its own, as the C library changes its stack's mapping when it ends. */
static void *receive_in_each_way(void *unused)
{
	post(IBV_WR_RDMA_WRITE, source, target, BYTES);
	check(BYTES);
	for (uint32_t length = 10; length <= BYTES; length *= 1000) {
		MUST(rdma_post_recv(server, NULL, target->addr, BYTES, target) == 0);
		post(IBV_WR_SEND, source, NULL, length);
		complete(server->recv_cq);
		check(length);
	}
	post(IBV_WR_RDMA_READ, target, source, BYTES);
	check(BYTES);
	post(IBV_WR_ATOMIC_FETCH_AND_ADD, target, source, sizeof(uint64_t));
	check(sizeof(uint64_t));
	read_extended();
	check(BYTES);
	return unused;
}

static void connect_both(struct rdma_event_channel *near, struct rdma_cm_id *listener)
{
	struct rdma_conn_param depths = {
		.responder_resources = 1, .initiator_depth = 1, .retry_count = 7};
	struct ibv_qp_init_attr_ex attr = {
		.cap = {4, 4, 1, 1, 0},
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_READ,
	};

	client = resolve(new_id(near, RDMA_PS_TCP), rdma_get_local_addr(listener));
	MUST(rdma_create_qp_ex(client, &attr) == 0 && rdma_connect(client, &depths) == 0);
	server = with_qp(expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST));
	MUST(rdma_accept(server, &depths) == 0);
	expect(near, RDMA_CM_EVENT_ESTABLISHED);
	expect(listener->channel, RDMA_CM_EVENT_ESTABLISHED);
}

int main(int argc, char **argv __attribute__((unused)))
{
	struct rdma_event_channel *near = new_channel(), *far = new_channel();
	struct rdma_cm_id *listener = listen_at(far, RDMA_PS_TCP, at("127.0.0.1", 0), 0);
	char *from = malloc(BYTES), *to = malloc(BYTES);
	const volatile size_t past_the_end = BYTES; /* so that the compiler does not object */
	pthread_t thread;

	connect_both(near, listener);
	memset(from, FILL, BYTES);
	source = ibv_reg_mr(client->pd, from, BYTES, ACCESS);
	target = ibv_reg_mr(client->pd, to, BYTES, ACCESS);
	MUST(pthread_create(&thread, NULL, receive_in_each_way, NULL) == 0);
	MUST(pthread_join(thread, NULL) == 0);
	puts("all bytes arrived");
	fflush(stdout);
	if (argc > 1 && to[0] + to[past_the_end] == FILL)
		puts("by chance");

	ibv_dereg_mr(source);
	ibv_dereg_mr(target);
	free(from);
	free(to);
	rdma_destroy_ep(client);
	rdma_destroy_ep(server);
	rdma_destroy_id(listener);
	rdma_destroy_event_channel(near);
	rdma_destroy_event_channel(far);
	return 0;
}
