/* SPDX-License-Identifier: BSD-3-Clause */
/* What is particular to an engine inside the program. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "rig.h"

/* Far more than the rounds of one post can send. */
#define LONG_BYTES ((size_t)4 << 20)
#define PATIENCE_S 30
#define STALLED_QPS 128

static struct ibv_mr *map_region(size_t len)
{
	void *bytes = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, len, RIG_ACCESS);

	assert_non_null(mr);
	return mr;
}

static void unmap_region(struct ibv_mr *mr)
{
	const struct ibv_mr was = *mr;

	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(munmap(was.addr, was.length), 0);
}

static void post_long_write(struct ibv_qp *qp, const struct ibv_mr *from, const struct ibv_mr *to)
{
	struct ibv_sge sge = {(uintptr_t)from->addr, LONG_BYTES, from->lkey};
	struct ibv_send_wr *bad, wr = {.sg_list = &sge, .num_sge = 1};

	wr.opcode = IBV_WR_RDMA_WRITE;
	wr.send_flags = IBV_SEND_SIGNALED;
	wr.wr.rdma.remote_addr = (uintptr_t)to->addr;
	wr.wr.rdma.rkey = to->rkey;
	assert_int_equal(ibv_post_send(qp, &wr, &bad), 0);
}

static void work_goes_on_while_the_program_spins_on_memory(void **state)
{
	struct ibv_mr *from = map_region(LONG_BYTES), *to = map_region(LONG_BYTES);
	const volatile char *last = (char *)to->addr + LONG_BYTES - 1;
	const time_t deadline = time(NULL) + PATIENCE_S;

	for (char turn = 1; turn <= 5; turn++) {
		memset(from->addr, turn, LONG_BYTES);
		post_long_write(rig.sender, from, to);
		while (*last != turn)
			assert_true(time(NULL) < deadline);
		expect(rig.sent, 0);
	}
	unmap_region(from);
	unmap_region(to);
}

static void a_forked_child_finds_the_device_and_exits_alone(void **state)
{
	int status;
	const pid_t child = fork();

	if (child == 0)
		exit(ibv_close_device(open_device()));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	deliver(rig.sender, rig.receiver, 1);
}

static void the_engine_takes_no_signal(void **state)
{
	sigset_t wanted;
	int taken;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &wanted, NULL);
	kill(getpid(), SIGUSR1);
	assert_int_equal(sigwait(&wanted, &taken), 0);
}

static void pause_at(const char *point)
{
	puts(point);
	fflush(stdout);
	getchar();
}

/* The peer named by $PEER is stopped, so the port fills up and frames queue behind it. */
static void memory_is_unmapped_behind_a_full_port(void **state)
{
	struct ibv_mr *mr = map_region(LONG_BYTES);
	struct ibv_ah_attr peer = own_address(2);
	const char *address = getenv("PEER");
	const bool stays_registered = getenv("STAYS_REGISTERED");
	struct ibv_qp *qps[STALLED_QPS];
	struct ibv_cq *cq = ibv_create_cq(rig.context, STALLED_QPS, NULL, NULL, 0);
	struct ibv_wc wc;

	assert_true(address && inet_pton(AF_INET6, address, &peer.grh.dgid) == 1);
	pause_at("stop the peer now");
	for (int i = 0; i < STALLED_QPS; i++) {
		qps[i] = create_qp(cq);
		peer.grh.dgid.raw[14] = (uint8_t)i; /* for a congestion window of its own */
		connect_to_peer(qps[i], peer, 2, IBV_MTU_4096);
	}
	for (int i = 0; i < STALLED_QPS; i++)
		post_long_write(qps[i], mr, mr);
	/* Each turn gives the engine time for a round, and 17 rounds fill the port. */
	for (int i = 0; i < 200; i++) {
		unmap_region(map_region(1));
		ibv_poll_cq(cq, 1, &wc);
	}
	if (stays_registered)
		assert_int_equal(munmap(mr->addr, mr->length), 0);
	else
		unmap_region(mr);
	pause_at("resume the peer now");
	if (stays_registered)
		assert_int_equal(ibv_dereg_mr(mr), 0);
	for (int i = 0; i < STALLED_QPS; i++)
		assert_int_equal(ibv_destroy_qp(qps[i]), 0);
	assert_int_equal(ibv_destroy_cq(cq), 0);
}

int test_in_process(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(work_goes_on_while_the_program_spins_on_memory),
		rig_test(a_forked_child_finds_the_device_and_exits_alone),
		rig_test(the_engine_takes_no_signal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int test_stalled_port(void)
{
	const struct CMUnitTest tests[] = {rig_test(memory_is_unmapped_behind_a_full_port)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
