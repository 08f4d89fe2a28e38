/* SPDX-License-Identifier: BSD-3-Clause */
/* What keeps programs apart: limits for each process, and numbers that can't be guessed. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/device/context.h"
#include "rig.h"

/* As the daemon was told. */
#define QPS 3
#define REGIONS 3
#define REGISTERED (4 << 20)
#define SAMPLES 64

static char plenty[REGISTERED];

void assert_room_for_another_process(void)
{
	const pid_t child = fork();
	int status;

	if (child == 0) {
		struct ibv_ah_attr address;

		setenv("CMOCKA_TEST_ABORT", "1", 1);
		rig_open(NULL);
		address = own_address(1);
		_exit(!ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1) || !ibv_create_ah(rig.pd, &address) ||
		      !ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}}));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void opening_again_escapes_no_limit(void **state)
{
	struct ibv_context *again = open_device();
	struct ibv_pd *pd = ibv_alloc_pd(again);
	struct ibv_qp_init_attr attr = qp_attributes(ibv_create_cq(again, 1, NULL, NULL, 0));
	struct ibv_qp *qp = ibv_create_qp(pd, &attr);
	const size_t rest = REGISTERED - sizeof(rig.memory);
	struct ibv_mr *large = ibv_reg_mr(pd, plenty, rest, 0);
	struct ibv_mr *small;

	assert_true(qp && large);
	assert_refused(ibv_create_qp(pd, &attr), ENOMEM);
	assert_refused(ibv_reg_mr(pd, plenty, 1, 0), ENOMEM);
	assert_int_equal(
		ibv_rereg_mr(large, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, plenty, rest - 2, 0), 0);
	small = ibv_reg_mr(pd, plenty, 1, 0);
	assert_non_null(small);
	assert_refused(ibv_reg_mr(pd, plenty, 1, 0), ENOMEM);

	assert_int_equal(ibv_destroy_qp(qp) | ibv_dereg_mr(large) | ibv_dereg_mr(small), 0);
	assert_non_null(large = ibv_reg_mr(rig.pd, plenty, rest, 0));
	assert_int_equal(ibv_dereg_mr(large) | ibv_destroy_qp(create_qp(rig.sent)), 0);
	assert_int_equal(ibv_destroy_cq(attr.send_cq) | ibv_dealloc_pd(pd), 0);
	assert_int_equal(ibv_close_device(again), 0);
}

static void the_lower_limits_are_reported_and_reached(void **state)
{
	struct ibv_qp_init_attr attr = qp_attributes(rig.sent);
	struct ibv_device_attr limit;
	struct ibv_qp *qp;
	struct ibv_cq *cq;

	assert_int_equal(ibv_query_device(rig.context, &limit), 0);
	assert_int_equal(limit.max_qp, QPS);
	assert_int_equal(limit.max_mr, REGIONS);
	assert_int_equal(limit.max_mr_size, REGISTERED);
	attr.cap = (struct ibv_qp_cap){limit.max_qp_wr, limit.max_qp_wr, limit.max_sge,
				       limit.max_sge, 1024};
	assert_non_null(qp = ibv_create_qp(rig.pd, &attr));
	assert_non_null(cq = ibv_create_cq(rig.context, limit.max_cqe, NULL, NULL, 0));
	assert_refused(ibv_create_cq(rig.context, 4 * limit.max_cqe, NULL, NULL, 0), ENOMEM);
	assert_int_equal(ibv_destroy_qp(qp) | ibv_destroy_cq(cq), 0);
}

static void each_handle_of_an_xrc_target_counts_as_a_qp(void **state)
{
	struct ibv_xrcd_init_attr domain = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					    O_CREAT};
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_XRC_RECV,
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
		.xrcd = ibv_open_xrcd(rig.context, &domain),
	};
	struct ibv_qp *target = ibv_create_qp_ex(rig.context, &attr);
	struct ibv_qp_open_attr again = {IBV_QP_OPEN_ATTR_RESERVED - 1, target->qp_num, attr.xrcd,
					 NULL, IBV_QPT_XRC_RECV};

	assert_refused(ibv_create_qp_ex(rig.context, &attr), ENOMEM);
	assert_refused(ibv_open_qp(rig.context, &again), ENOMEM);
	assert_int_equal(ibv_destroy_qp(target), 0);
	assert_int_equal(ibv_close_xrcd(attr.xrcd), 0);
}

int test_quota(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(opening_again_escapes_no_limit),
		rig_test(the_lower_limits_are_reported_and_reached),
		rig_test(each_handle_of_an_xrc_target_counts_as_a_qp),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Memory that is never touched takes none of the machine's. */
static void sharing_stops_short_of_the_machines_memory(void **state)
{
	const size_t all = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
	void *memory;

	for (size_t shared = 0;
	     client_shm_alloc(client_context_of(rig.context), all / 16, &memory) == 0;) {
		shared += all / 16;
		assert_true(shared <= all / 2);
	}
	assert_room_for_another_process();
}

int test_sharing(void)
{
	const struct CMUnitTest tests[] = {rig_test(sharing_stops_short_of_the_machines_memory)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

static void print_numbers(void **state)
{
	for (int i = 0; i < SAMPLES; i++) {
		struct ibv_qp *qp = create_qp(rig.sent);
		struct ibv_mr *mr = ibv_reg_mr(rig.pd, plenty, 1, 0);

		printf("qpn %u key %u\n", qp->qp_num, mr->rkey);
		assert_int_equal(ibv_destroy_qp(qp) | ibv_dereg_mr(mr), 0);
	}
}

int test_numbers(void)
{
	const struct CMUnitTest tests[] = {rig_test(print_numbers)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
