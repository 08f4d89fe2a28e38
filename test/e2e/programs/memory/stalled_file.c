/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Regions in a mapped file whose server stops answering. Each time that a page fault is stuck, the
 * server prints "stalled" and a number, and it goes on after a line on stdin. Needs root.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "access.h"
#include "client/memory/patch.h"

#define FILE_BYTES (64 << 10)
#define FILE_BYTE 0x21
#define FILE_NODE 2
#define MOUNT_POINT "stalling"

/* Shared with the server. */
static struct {
	atomic_bool stall_next_read;
	atomic_bool resumed;
} * server;

static void reply(int fuse, const struct fuse_in_header *request, int error, const void *body,
		  size_t len)
{
	struct fuse_out_header header = {sizeof(header) + len, -error, request->unique};

	if (writev(fuse, (struct iovec[]){{&header, sizeof(header)}, {(void *)body, len}}, 2) < 0)
		perror("FUSE");
}

static void stall_if_asked(void)
{
	static int stalls;

	if (atomic_exchange(&server->stall_next_read, false)) {
		dprintf(STDOUT_FILENO, "stalled %d\n", stalls++);
		getchar();
		server->resumed = true;
	}
}

/* Any name is the one file. It forgets what is written to it. */
static void serve(int fuse)
{
	static const struct fuse_init_out init = {7, 31, .max_write = 4096};
	static const struct fuse_entry_out entry = {
		.nodeid = FILE_NODE,
		.attr_valid = INT32_MAX,
		.attr = {.ino = FILE_NODE, .size = FILE_BYTES, .mode = S_IFREG | 0600, .nlink = 1},
	};
	static char contents[FILE_BYTES];
	static struct {
		struct fuse_in_header header;
		struct fuse_read_in io; /* begins as fuse_write_in does */
		char data[FILE_BYTES];
	} in;

	memset(contents, FILE_BYTE, FILE_BYTES);
	while (read(fuse, &in, sizeof(in)) > 0) {
		switch (in.header.opcode) {
		case FUSE_INIT:
			reply(fuse, &in.header, 0, &init, sizeof(init));
			break;
		case FUSE_LOOKUP:
			reply(fuse, &in.header, 0, &entry, sizeof(entry));
			break;
		case FUSE_OPEN:
			reply(fuse, &in.header, 0, &(struct fuse_open_out){0},
			      sizeof(struct fuse_open_out));
			break;
		case FUSE_READ:
			stall_if_asked();
			reply(fuse, &in.header, 0, contents, in.io.size);
			break;
		case FUSE_WRITE:
			reply(fuse, &in.header, 0, &(struct fuse_write_out){.size = in.io.size},
			      sizeof(struct fuse_write_out));
			break;
		case FUSE_FORGET:
		case FUSE_BATCH_FORGET:
			break;
		default:
			reply(fuse, &in.header, ENOSYS, NULL, 0);
		}
	}
}

static int mount_file_system(void **state)
{
	const int fuse = open("/dev/fuse", O_RDWR);
	char options[64];

	server = mmap(NULL, sizeof(*server), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", fuse);
	assert_int_equal(unshare(CLONE_NEWNS), 0);
	assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	assert_int_equal(mkdir(MOUNT_POINT, 0700), 0);
	assert_int_equal(mount("stalling", MOUNT_POINT, "fuse", 0, options), 0);
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		serve(fuse);
		_exit(0);
	}
	return close(fuse);
}

static void evict(int file, char *bytes)
{
	assert_int_equal(msync(bytes, FILE_BYTES, MS_SYNC), 0);
	assert_int_equal(madvise(bytes, FILE_BYTES, MADV_DONTNEED), 0);
	assert_int_equal(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED), 0);
}

static void assert_done_once(enum access access, const char *bytes)
{
	if (access == PEER_ADDS)
		assert_int_equal(*(const uint64_t *)bytes, 0x0101010101010101 * FILE_BYTE + 1);
	else if (access < PEER_READS)
		assert_true(is_all(bytes, RIG_BYTES, PEER_BYTE));
	else
		assert_true(is_all(rig.memory.target, RIG_BYTES, FILE_BYTE));
}

static void each_access_waits_for_its_page(void **state)
{
	const int file = open(MOUNT_POINT "/file", O_RDWR);
	char *bytes = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	struct ibv_mr *mr =
		ibv_reg_mr(rig.pd, bytes, FILE_BYTES, RIG_ACCESS | IBV_ACCESS_REMOTE_ATOMIC);

	assert_non_null(mr);
	for (enum access access = 0; access < ACCESSES; access++) {
		evict(file, bytes);
		server->stall_next_read = true;
		assert_int_equal(try_access(access, bytes_of(mr, 0, RIG_BYTES)), IBV_WC_SUCCESS);
		assert_done_once(access, bytes);
	}
	assert_int_equal(ibv_dereg_mr(mr) | munmap(bytes, FILE_BYTES) | close(file), 0);
}

/* A raw system call puts the file under a region that the library takes for anonymous memory. */
static void the_worker_itself_waits(void **state)
{
	const int file = open(MOUNT_POINT "/file", O_RDWR);
	char *bytes = mmap(NULL, FILE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, FILE_BYTES, IBV_ACCESS_REMOTE_READ);
	const long over[6] = {(long)bytes, FILE_BYTES, PROT_READ, MAP_SHARED | MAP_FIXED, file};

	assert_int_equal(patch_raw_syscall(SYS_mmap, over), (long)bytes);
	server->stall_next_read = true;
	reconnect();
	post_access(PEER_READS, bytes_of(mr, 0, RIG_BYTES));
	while (server->stall_next_read)
		sched_yield();

	/* Unmapping waits for the round that is using the pages. */
	assert_int_equal(munmap(bytes, FILE_BYTES), 0);
	assert_true(server->resumed);
	expect(rig.sent, 0);
	assert_int_equal(ibv_dereg_mr(mr) | close(file), 0);
}

int test_hidden_file(void)
{
	const struct CMUnitTest tests[] = {rig_test(the_worker_itself_waits)};

	return cmocka_run_group_tests(tests, mount_file_system, NULL);
}

int test_stalled_file(void)
{
	const struct CMUnitTest tests[] = {rig_test(each_access_waits_for_its_page)};

	return cmocka_run_group_tests(tests, mount_file_system, NULL);
}
