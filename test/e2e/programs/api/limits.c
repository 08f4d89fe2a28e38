/* SPDX-License-Identifier: BSD-3-Clause */
/* Each limit of ibv_query_device() can be reached, and one more is refused. QPs are in crowd.c. */
#include <stdio.h>
#include <stdlib.h>

#include "rig.h"

static struct ibv_device_attr limit;
static struct ibv_ah_attr address;

static int open_and_query(void **state)
{
	rig_open(state);
	address = own_address(1);
	return ibv_query_device(rig.context, &limit);
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int count = 0;

	while (fgets(line, sizeof(line), maps))
		count += strstr(line, "uroce-segment") != NULL;
	fclose(maps);
	return count;
}

/* `in_rig` of them exist already. */
#define EXHAUST(name, type, most, in_rig, create, destroy)                       \
	static void name(void **state)                                           \
	{                                                                        \
		const int room = (most) - (in_rig);                              \
		void **objects = calloc(room, sizeof(void *));                   \
                                                                                 \
		for (int i = 0; i < room; i++)                                   \
			assert_non_null(objects[i] = (create));                  \
		assert_refused(create, ENOMEM);                                  \
		assert_room_for_another_process();                               \
		assert_in_range(count_mappings(), 1, 16);                        \
		for (int i = 0; i < room; i++)                                   \
			assert_int_equal(destroy((struct type *)objects[i]), 0); \
		free(objects);                                                   \
	}

static struct ibv_qp *sized_qp(enum ibv_qp_type type, struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr attr = qp_attributes(rig.sent);

	attr.cap = cap;
	attr.qp_type = type;
	return ibv_create_qp(rig.pd, &attr);
}

static struct ibv_srq *sized_srq(uint32_t depth, uint32_t sges)
{
	return ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){.attr = {depth, sges, 0}});
}

EXHAUST(domains, ibv_pd, limit.max_pd, 1, ibv_alloc_pd(rig.context), ibv_dealloc_pd)
EXHAUST(regions, ibv_mr, limit.max_mr, 1, ibv_reg_mr(rig.pd, &rig, 1, 0), ibv_dereg_mr)
EXHAUST(windows, ibv_mw, limit.max_mw, 0, ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1), ibv_dealloc_mw)
EXHAUST(addresses, ibv_ah, limit.max_ah, 0, ibv_create_ah(rig.pd, &address), ibv_destroy_ah)
EXHAUST(cqs, ibv_cq, limit.max_cq, 2, ibv_create_cq(rig.context, 1, NULL, NULL, 0), ibv_destroy_cq)
EXHAUST(srqs, ibv_srq, limit.max_srq, 0, sized_srq(1, 1), ibv_destroy_srq)

static void queue_sizes(void **state)
{
	const struct ibv_qp_cap most = {limit.max_qp_wr, limit.max_qp_wr, limit.max_sge,
					limit.max_sge, 1024};
	struct ibv_qp_cap more[] = {most, most, most, most, most};
	struct ibv_cq *cq = ibv_create_cq(rig.context, limit.max_cqe, NULL, NULL, 0);
	struct ibv_srq *srq = sized_srq(limit.max_srq_wr, limit.max_srq_sge);
	struct ibv_qp *qp = sized_qp(IBV_QPT_RC, most);

	assert_true(cq && srq && qp);
	connect_qps(qp, qp);
	for (int i = 0; i <= limit.max_qp_wr; i++)
		assert_int_equal(post_recv(qp, i, span(rig.memory.target, 1)),
				 i < limit.max_qp_wr ? 0 : ENOMEM);
	assert_int_equal(ibv_destroy_qp(qp) | ibv_destroy_srq(srq) | ibv_destroy_cq(cq), 0);

	more[0].max_send_wr++;
	more[1].max_recv_wr++;
	more[2].max_send_sge++;
	more[3].max_recv_sge++;
	more[4].max_inline_data++;
	for (size_t i = 0; i < COUNT_OF(more); i++)
		assert_refused(sized_qp(IBV_QPT_RC, more[i]), EINVAL);
	assert_refused(sized_srq(limit.max_srq_wr + 1, 1), EINVAL);
	assert_refused(sized_srq(1, limit.max_srq_sge + 1), EINVAL);
	assert_refused(ibv_create_cq(rig.context, limit.max_cqe + 1, NULL, NULL, 0), EINVAL);
}

static const union ibv_gid *group(int number)
{
	static union ibv_gid gid = {.raw = {[10] = 0xff, 0xff, 239, 1}};

	gid.raw[14] = number >> 8;
	gid.raw[15] = number & 0xff;
	return &gid;
}

static void multicast_groups_and_members(void **state)
{
	const int most = limit.max_mcast_qp_attach;
	struct ibv_qp **members = calloc(most + 1, sizeof(struct ibv_qp *));

	assert_int_equal(limit.max_total_mcast_qp_attach, limit.max_mcast_grp * most);
	for (int i = 0; i <= most; i++) {
		members[i] = sized_qp(IBV_QPT_UD, (struct ibv_qp_cap){1, 1, 1, 1, 0});
		for (int number = 0; number <= limit.max_mcast_grp; number++)
			assert_int_equal(ibv_attach_mcast(members[i], group(number), 0),
					 i < most && number < limit.max_mcast_grp ? 0 : ENOMEM);
	}
	for (int i = 0; i <= most; i++) {
		for (int number = 0; number < limit.max_mcast_grp; number++)
			assert_int_equal(ibv_detach_mcast(members[i], group(number), 0),
					 i < most ? 0 : EINVAL);
		assert_int_equal(ibv_destroy_qp(members[i]), 0);
	}
	free(members);
}

static void reads_in_flight(void **state)
{
	move_to(rig.sender, IBV_QPS_SQD);
	for (int more = 0; more <= 1; more++) {
		struct ibv_qp_attr attr = {
			.max_rd_atomic = limit.max_qp_init_rd_atom + more,
			.max_dest_rd_atomic = limit.max_qp_rd_atom + more,
		};

		assert_int_equal(ibv_modify_qp(rig.sender, &attr, IBV_QP_MAX_QP_RD_ATOMIC),
				 more ? EINVAL : 0);
		assert_int_equal(ibv_modify_qp(rig.sender, &attr, IBV_QP_MAX_DEST_RD_ATOMIC),
				 more ? EINVAL : 0);
	}
}

int test_limits(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(queue_sizes),
		cmocka_unit_test(multicast_groups_and_members),
		cmocka_unit_test(reads_in_flight),
		cmocka_unit_test(domains),
		cmocka_unit_test(regions),
		cmocka_unit_test(windows),
		cmocka_unit_test(addresses),
		cmocka_unit_test(cqs),
		cmocka_unit_test(srqs),
	};

	return cmocka_run_group_tests(tests, open_and_query, rig_close);
}
