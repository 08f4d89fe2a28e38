/* SPDX-License-Identifier: BSD-3-Clause */
/* The extended verbs, and the helpers beside them. */
#include <time.h>

#include "abi/queue.h"
#include "rig.h"

#define QKEY 0x1234

static struct ibv_qp *create_extended_qp(struct ibv_pd *pd, enum ibv_qp_type type, uint64_t ops)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = rig.sent,
		.recv_cq = rig.received,
		.cap = {RIG_DEPTH, RIG_DEPTH, 1, 1, 0},
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = ops,
	};

	return ibv_create_qp_ex(rig.context, &attr);
}

static void add_write(struct ibv_qp_ex *qp, uint64_t id, size_t length)
{
	const struct ibv_data_buf halves[] = {
		{rig.memory.source, length / 2},
		{rig.memory.source + length / 2, length / 2},
	};

	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, rig.mr->rkey, (uintptr_t)rig.memory.target);
	ibv_wr_set_inline_data_list(qp, COUNT_OF(halves), halves);
}

static void a_batch_is_posted_whole_or_not_at_all(void **state)
{
	struct ibv_qp *plain = create_extended_qp(rig.pd, IBV_QPT_RC, IBV_QP_EX_WITH_RDMA_WRITE);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(plain);

	assert_null(ibv_qp_to_qp_ex(rig.sender));
	connect_qps(plain, plain);
	ibv_wr_start(qp);
	add_write(qp, 1, 2);
	ibv_wr_abort(qp);

	ibv_wr_start(qp);
	add_write(qp, 2, 2);
	add_write(qp, 3, RIG_BYTES);
	assert_int_equal(ibv_wr_complete(qp), EINVAL);

	for (int count = RIG_DEPTH + 1; count >= RIG_DEPTH; count--) {
		ibv_wr_start(qp);
		for (int i = 0; i < count; i++)
			add_write(qp, count, 64);
		assert_int_equal(ibv_wr_complete(qp), count > RIG_DEPTH ? ENOMEM : 0);
	}
	for (int i = 0; i < RIG_DEPTH; i++)
		expect(rig.sent, RIG_DEPTH);
	assert_memory_equal(rig.memory.target, rig.memory.source, 64);
	assert_int_equal(ibv_destroy_qp(plain), 0);
}

static uint64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static uint64_t device_clock(void)
{
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};

	assert_int_equal(ibv_query_rt_values_ex(rig.context, &values), 0);
	return nanoseconds(values.raw_clock);
}

static void completions_carry_their_time(void **state)
{
	/* The engine reads its clock once a round, which may have begun before the post. */
	const uint64_t slack = 1000000000;
	struct ibv_cq_init_attr_ex attr = {
		.cqe = RIG_DEPTH,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
			    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
	};
	struct ibv_cq_ex *cq = ibv_create_cq_ex(rig.context, &attr);
	struct ibv_qp *sender = create_qp(rig.sent), *receiver = create_qp(ibv_cq_ex_to_cq(cq));
	struct ibv_poll_cq_attr none = {0};
	struct timespec wall;
	uint64_t before;

	connect_qps(sender, receiver);
	assert_int_equal(ibv_start_poll(cq, &none), ENOENT);
	clock_gettime(CLOCK_REALTIME, &wall);
	before = device_clock();
	deliver(sender, receiver, 5);

	assert_int_equal(ibv_start_poll(cq, &none), 0);
	assert_true(cq->wr_id == 5 && cq->status == IBV_WC_SUCCESS &&
		    ibv_wc_read_byte_len(cq) == 1);
	assert_in_range(ibv_wc_read_completion_ts(cq), before - slack, device_clock());
	assert_in_range(ibv_wc_read_completion_wallclock_ns(cq), nanoseconds(wall) - slack,
			nanoseconds(wall) + device_clock() - before + slack);
	for (int i = 0; i < 100; i++)
		assert_int_equal(ibv_wc_read_completion_wallclock_ns(cq),
				 ibv_wc_read_completion_wallclock_ns(cq));
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	assert_int_equal(ibv_destroy_qp(sender) | ibv_destroy_qp(receiver), 0);
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
}

static void a_parent_domain_stands_for_its_protection_domain(void **state)
{
	struct ibv_td *td = ibv_alloc_td(rig.context, &(struct ibv_td_init_attr){0});
	struct ibv_parent_domain_init_attr attr = {.pd = rig.pd, .td = td};
	struct ibv_pd *parent = ibv_alloc_parent_domain(rig.context, &attr);
	struct ibv_qp *qp = create_extended_qp(parent, IBV_QPT_RC, IBV_QP_EX_WITH_SEND);

	connect_qps(qp, qp);
	deliver(qp, qp, 1);
	expect(rig.received, 1);
	assert_int_equal(ibv_dealloc_pd(parent), EBUSY);
	assert_int_equal(ibv_destroy_qp(qp), 0);
	assert_int_equal(ibv_dealloc_td(td), EBUSY);
	assert_int_equal(ibv_dealloc_pd(parent), 0);
	assert_int_equal(ibv_dealloc_td(td), 0);
}

static struct ibv_qp *ready_datagram_qp(void)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN,
	};
	struct ibv_qp *qp = create_extended_qp(rig.pd, IBV_QPT_UD, IBV_QP_EX_WITH_SEND);
	struct ibv_qp_attr attr = {.port_num = 1, .qkey = QKEY};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]), 0);
	return qp;
}

/* Sends to the QP itself, and then destroys the address handle. */
static struct ibv_wc bounce(struct ibv_qp *plain, struct ibv_ah *ah)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(plain);

	assert_non_null(ah);
	assert_int_equal(post_recv(plain, 1, span(rig.memory.target, RIG_BYTES)), 0);
	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, rig.mr->lkey, (uintptr_t)rig.memory.source, 8);
	ibv_wr_set_ud_addr(qp, ah, plain->qp_num, QKEY);
	assert_int_equal(ibv_wr_complete(qp), 0);
	assert_int_equal(ibv_destroy_ah(ah), 0);
	return expect(rig.received, 1);
}

static void a_datagram_shows_the_way_back(void **state)
{
	struct ibv_grh *grh = (struct ibv_grh *)rig.memory.target;
	struct ibv_qp *qp = ready_datagram_qp();

	/* IPv6 first, whose header then lingers before IPv4's. */
	for (uint8_t gid = 2; gid >= 1; gid--) {
		struct ibv_ah_attr there = own_address(gid), back;
		struct ibv_wc wc;

		there.grh.traffic_class = 0x60;
		wc = bounce(qp, ibv_create_ah(rig.pd, &there));
		assert_int_equal(ibv_init_ah_from_wc(rig.context, 1, &wc, grh, &back), 0);
		assert_memory_equal(&back.grh.dgid, &there.grh.dgid, sizeof(union ibv_gid));
		assert_int_equal(back.grh.sgid_index, gid);
		assert_int_equal(back.grh.traffic_class & 0xfc, 0x60);
		bounce(qp, ibv_create_ah_from_wc(rig.pd, &wc, grh, 1));
	}
	assert_int_equal(ibv_destroy_qp(qp), 0);
}

static void device_memory_takes_a_message_and_lasts_as_long_as_its_regions(void **state)
{
	struct ibv_alloc_dm_attr attr = {0};
	struct ibv_device_attr_ex device;
	struct ibv_dm *dm;
	struct ibv_mr *mr;

	assert_int_equal(ibv_query_device_ex(rig.context, NULL, &device), 0);
	attr.length = device.max_dm_size;
	assert_non_null(dm = ibv_alloc_dm(rig.context, &attr));
	assert_refused(ibv_alloc_dm(rig.context, &attr), ENOMEM);
	assert_non_null(
		mr = ibv_reg_dm_mr(rig.pd, dm, 8, RIG_BYTES, RIG_ACCESS | IBV_ACCESS_ZERO_BASED));
	for (uint32_t length = 4; length <= RIG_BYTES; length *= 32) {
		assert_int_equal(post_recv(rig.receiver, 1, (struct ibv_sge){0, length, mr->lkey}),
				 0);
		assert_int_equal(post_send(rig.sender, 1, span(rig.memory.source, length), 0), 0);
		expect(rig.received, 1);
		assert_int_equal(ibv_memcpy_from_dm(rig.memory.target, dm, 8, length), 0);
		assert_memory_equal(rig.memory.target, rig.memory.source, length);
	}
	assert_int_equal(ibv_memcpy_to_dm(dm, attr.length - 4, rig.memory.source, 8), EFAULT);
	assert_int_equal(ibv_free_dm(dm), EBUSY);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(ibv_free_dm(dm), 0);
	assert_int_equal(ibv_free_dm(ibv_alloc_dm(rig.context, &attr)), 0);
}

static void what_we_lack_is_refused_and_not_advertised(void **state)
{
	struct ibv_cq_init_attr_ex tagged = {.cqe = 1, .wc_flags = IBV_WC_EX_WITH_TM_INFO};
	struct ibv_device_attr_ex device = {0};

	assert_refused(create_extended_qp(rig.pd, IBV_QPT_RAW_PACKET, 0), EOPNOTSUPP);
	assert_refused(create_extended_qp(rig.pd, IBV_QPT_RC, IBV_QP_EX_WITH_TSO), EOPNOTSUPP);
	assert_refused(create_extended_qp(rig.pd, IBV_QPT_UC, IBV_QP_EX_WITH_RDMA_READ),
		       EOPNOTSUPP);
	assert_refused(ibv_create_cq_ex(rig.context, &tagged), EOPNOTSUPP);
	assert_refused(ibv_reg_mr(rig.pd, &rig.memory, 1, ABI_ACCESS_FLUSH_PERSISTENT), EOPNOTSUPP);
	assert_refused(ibv_reg_dmabuf_mr(rig.pd, 0, 1, 0, -1, 0), EOPNOTSUPP);
	assert_refused(ibv_import_pd(rig.context, rig.pd->handle), EOPNOTSUPP);
	assert_int_equal(ibv_query_ece(rig.sender, &(struct ibv_ece){0}), EOPNOTSUPP);

	assert_int_equal(ibv_query_device_ex(rig.context, NULL, &device), 0);
	assert_false(device.raw_packet_caps);
}

static void the_old_query_port_stays_within_the_old_struct(void **state)
{
	struct ibv_port_attr attr = {.port_cap_flags2 = 0xabcd};

	assert_int_equal((ibv_query_port)(rig.context, 1, (struct _compat_ibv_port_attr *)&attr),
			 0);
	assert_int_equal(attr.link_layer, IBV_LINK_LAYER_ETHERNET);
	assert_int_equal(attr.port_cap_flags2, 0xabcd);
}

int test_extended(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_batch_is_posted_whole_or_not_at_all),
		rig_test(completions_carry_their_time),
		rig_test(a_parent_domain_stands_for_its_protection_domain),
		rig_test(a_datagram_shows_the_way_back),
		rig_test(device_memory_takes_a_message_and_lasts_as_long_as_its_regions),
		rig_test(what_we_lack_is_refused_and_not_advertised),
		rig_test(the_old_query_port_stays_within_the_old_struct),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
