/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that changes while it runs. Its arguments name the steps that it takes, in order. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define NOBODY 65534

static char **next_step;
static pthread_t ended_thread;
static bool has_closed_streams;

static void take_steps(void);

static void open_rig(void)
{
	const int dumpable = prctl(PR_GET_DUMPABLE);

	assert_int_equal(rig_open(NULL), 0);
	assert_int_equal(prctl(PR_GET_DUMPABLE), dumpable);
}

static void check_closed_streams(void)
{
	for (int fd = 0; has_closed_streams && fd <= STDERR_FILENO; fd++)
		assert_true(write(fd, "stray", 5) < 0 && errno == EBADF);
}

/* Too long to travel in a queue entry, so the engine must reach the old region and a new one. */
static void receive_into(unsigned int access)
{
	char *heap = calloc(1, RIG_BYTES);
	struct ibv_mr *mr = ibv_reg_mr(rig.pd, heap, RIG_BYTES, access);

	assert_non_null(mr);
	check_closed_streams();
	assert_int_equal(
		post_recv(rig.receiver, 1, (struct ibv_sge){(uintptr_t)heap, RIG_BYTES, mr->lkey}),
		0);
	assert_int_equal(
		post_send(rig.sender, 1, span(rig.memory.source, RIG_BYTES), IBV_SEND_SIGNALED), 0);
	expect(rig.sent, 1);
	expect(rig.received, 1);
	assert_memory_equal(heap, rig.memory.source, RIG_BYTES);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	free(heap);
}

static void transfer(void)
{
	receive_into(RIG_ACCESS);
	receive_into(RIG_ACCESS | IBV_ACCESS_ON_DEMAND);
}

static void use_rdma_cm(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	assert_non_null(channel);
	check_closed_streams();
	assert_int_equal(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_destroy_id(id), 0);
	rdma_destroy_event_channel(channel);
}

static void drop_root(void)
{
	assert_int_equal(setgroups(0, NULL), 0);
	assert_int_equal(setgid(NOBODY), 0);
	assert_int_equal(setuid(NOBODY), 0);
}

static void stop_being_dumpable(void)
{
	assert_int_equal(prctl(PR_SET_DUMPABLE, 0), 0);
}

static void close_streams(void)
{
	has_closed_streams = true;
	assert_int_equal(close_range(0, STDERR_FILENO, 0), 0);
}

static void *carry_on(void *unused)
{
	char link[1];

	assert_int_equal(pthread_join(ended_thread, NULL), 0);
	/* A thread can be joined a moment before the kernel has taken its memory away. */
	while (readlink("/proc/self/exe", link, sizeof(link)) >= 0)
		sched_yield();
	take_steps();
	return NULL;
}

/* From here on the process ends with its last thread, and not by exit(). */
static void end_thread(void)
{
	pthread_t next;

	ended_thread = pthread_self();
	assert_int_equal(pthread_create(&next, NULL, carry_on, NULL), 0);
	pthread_exit(NULL);
}

/* The child takes the remaining steps. The parent's device must outlast it. */
static void fork_and_wait(void)
{
	const pid_t child = fork();
	int status;

	if (child == 0)
		return;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	transfer();
	exit(EXIT_SUCCESS);
}

static void outlive_parent(void (*end)(int status))
{
	const pid_t parent = getpid();

	if (fork() != 0)
		end(EXIT_SUCCESS);
	while (getppid() == parent)
		usleep(1000);
}

static void parent_exits(void)
{
	outlive_parent(exit);
}

static void parent_dies(void)
{
	outlive_parent(_exit);
}

static void say_done(void)
{
	puts("done");
	fflush(stdout);
}

static void take_steps(void)
{
	static const struct {
		const char *name;
		void (*take)(void);
	} steps[] = {
		{"open", open_rig},
		{"transfer", transfer},
		{"rdma_cm", use_rdma_cm},
		{"drop_root", drop_root},
		{"undumpable", stop_being_dumpable},
		{"close_streams", close_streams},
		{"end_thread", end_thread},
		{"fork", fork_and_wait},
		{"parent_exits", parent_exits},
		{"parent_dies", parent_dies},
		{"done", say_done},
	};

	while (*next_step) {
		const char *name = *next_step++;
		size_t i = 0;

		while (strcmp(name, steps[i].name) != 0)
			assert_true(++i < COUNT_OF(steps));
		steps[i].take();
	}
}

int main(int argc, char **argv)
{
	/* Outside of its own runner, cmocka otherwise fails without a word. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	next_step = argv + 1;
	take_steps();
	return EXIT_SUCCESS;
}
