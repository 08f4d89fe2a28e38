/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * flush_peer serve|call IP PORT: the caller writes to the server's memory, and flushes it.
 *
 * It spells out the ABI of rdma-core 45 for itself, as a program built there has it.
 */
#include "cm_steps.h"

#define ACCESS_FLUSH_GLOBAL (1 << 8)
#define WITH_FLUSH (1 << 11)
#define WC_FLUSH 8
#define FLUSH_GLOBAL 1
#define FLUSH_RANGE 0
#define FLUSH_MR 1
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

typedef void wr_flush_fn(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t va, size_t length,
			 uint8_t type, uint8_t level);

struct offer {
	uint64_t va;
	uint32_t rkey;
	uint32_t unflushable_rkey;
};

static char bytes[3000];

static void serve(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id = with_qp(expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST));
	struct ibv_mr *mr = ibv_reg_mr(id->pd, bytes, sizeof(bytes), ACCESS | ACCESS_FLUSH_GLOBAL);
	struct ibv_mr *plain = ibv_reg_mr(id->pd, bytes, sizeof(bytes), ACCESS);
	struct offer offer = {.va = (uintptr_t)bytes};

	MUST(mr && plain);
	offer.rkey = mr->rkey;
	offer.unflushable_rkey = plain->rkey;
	MUST(rdma_accept(id, &(struct rdma_conn_param){&offer, sizeof(offer),
						       .responder_resources = 1}) == 0);
	expect(channel, RDMA_CM_EVENT_ESTABLISHED);
	expect(channel, RDMA_CM_EVENT_DISCONNECTED);
	MUST(bytes[0] == 'x' && bytes[sizeof(bytes) - 1] == 'x');
	MUST(ibv_dereg_mr(mr) == 0 && ibv_dereg_mr(plain) == 0);
	rdma_destroy_ep(id);
}

static enum ibv_wc_status flush(struct rdma_cm_id *id, uint32_t rkey, uint64_t va, size_t length,
				uint8_t level)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(id->qp);
	wr_flush_fn *wr_flush;
	struct ibv_wc wc;

	memcpy(&wr_flush,
	       (char *)qp + offsetof(struct ibv_qp_ex, wr_atomic_write) + sizeof(wr_flush),
	       sizeof(wr_flush));
	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	wr_flush(qp, rkey, va, length, FLUSH_GLOBAL, level);
	MUST(ibv_wr_complete(qp) == 0 && rdma_get_send_comp(id, &wc) == 1);
	MUST(wc.status != IBV_WC_SUCCESS || (int)wc.opcode == WC_FLUSH);
	return wc.status;
}

static void call(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr_ex attr = {
		.cap = {4, 1, 1, 1, 0},
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | WITH_FLUSH,
	};
	struct rdma_cm_event *event;
	struct offer offer;
	struct ibv_mr *mr;

	MUST(rdma_create_qp_ex(id, &attr) == 0 && rdma_connect(id, NULL) == 0);
	event = next_event(id->channel);
	MUST(event->event == RDMA_CM_EVENT_ESTABLISHED);
	memcpy(&offer, event->param.conn.private_data, sizeof(offer));
	rdma_ack_cm_event(event);

	mr = rdma_reg_msgs(id, memset(bytes, 'x', sizeof(bytes)), sizeof(bytes));
	MUST(mr &&
	     rdma_post_write(id, NULL, bytes, sizeof(bytes), mr, 0, offer.va, offer.rkey) == 0);
	MUST(flush(id, offer.rkey, offer.va, sizeof(bytes), FLUSH_RANGE) == IBV_WC_SUCCESS);
	MUST(flush(id, offer.rkey, offer.va, 10 * sizeof(bytes), FLUSH_MR) == IBV_WC_SUCCESS);
	MUST(flush(id, offer.unflushable_rkey, offer.va, 8, FLUSH_RANGE) == IBV_WC_REM_ACCESS_ERR);
	MUST(rdma_disconnect(id) == 0 && ibv_dereg_mr(mr) == 0);
}

int main(int argc, char **argv)
{
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *id;

	MUST(argc == 4);
	if (strcmp(argv[1], "serve") == 0) {
		id = listen_at(channel, RDMA_PS_TCP, at(argv[2], number(argv[3])), 0);
		serve(channel);
	} else {
		id = resolve(new_id(channel, RDMA_PS_TCP), at(argv[2], number(argv[3])));
		call(id);
	}
	rdma_destroy_ep(id);
	rdma_destroy_event_channel(channel);
	return 0;
}
