/* SPDX-License-Identifier: BSD-3-Clause */
/* As many QPs as a process may have. The daemon must be fresh, with no memory to reuse. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "rig.h"

#define QPS 65536
#define IN_RIG 2
#define PAIRS_USED 1024
#define IDLE_BYTES_MAX 2048

/* The queues are shared memory, and so not part of this. */
static long daemons_private_bytes(void)
{
	struct ucred daemon;
	socklen_t len = sizeof(daemon);
	char text[256];
	long kib = 0;
	FILE *status;

	assert_int_equal(getsockopt(rig.context->cmd_fd, SOL_SOCKET, SO_PEERCRED, &daemon, &len),
			 0);
	snprintf(text, sizeof(text), "/proc/%d/status", daemon.pid);
	assert_non_null(status = fopen(text, "r"));
	while (!kib && fgets(text, sizeof(text), status)) {
		if (strncmp(text, "RssAnon:", strlen("RssAnon:")) == 0)
			kib = strtol(text + strlen("RssAnon:"), NULL, 10);
	}
	fclose(status);
	return kib * 1024;
}

static void use_once(struct ibv_qp *sender, struct ibv_qp *receiver, int id)
{
	connect_qps(sender, receiver);
	rig.memory.target[id] = 0;
	deliver(sender, receiver, id);
	assert_int_equal(expect(rig.received, id).qp_num, receiver->qp_num);
	assert_int_equal(rig.memory.target[id], rig.memory.source[id]);
}

static void all_fit_and_work_and_are_small_when_idle(void **state)
{
	static struct ibv_qp *qps[QPS - IN_RIG];
	const int count = COUNT_OF(qps);
	struct ibv_qp_init_attr attr = qp_attributes(rig.sent);
	struct ibv_device_attr limit;
	long before, each;

	assert_int_equal(ibv_query_device(rig.context, &limit), 0);
	assert_int_equal(limit.max_qp, QPS);
	deliver(rig.sender, rig.receiver, 0);
	expect(rig.received, 0);

	before = daemons_private_bytes();
	for (int i = 0; i < count; i++)
		qps[i] = create_qp(i % 2 ? rig.received : rig.sent);
	assert_refused(ibv_create_qp(rig.pd, &attr), ENOMEM);
	assert_room_for_another_process();
	each = (daemons_private_bytes() - before) / count;

	/* What a QP keeps from having been busy counts too. */
	before = daemons_private_bytes();
	for (int i = 0; i < PAIRS_USED; i++) {
		const int first = i * (QPS / PAIRS_USED);

		use_once(qps[first], qps[first + 1], i);
	}
	each += (daemons_private_bytes() - before) / (2L * PAIRS_USED);
	printf("an idle QP takes %ld bytes\n", each);
	assert_in_range(each, 1, IDLE_BYTES_MAX - 1);

	for (int i = 0; i < count; i++)
		assert_int_equal(ibv_destroy_qp(qps[i]), 0);
}

int test_crowd(void)
{
	const struct CMUnitTest tests[] = {rig_test(all_fit_and_work_and_are_small_when_idle)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
