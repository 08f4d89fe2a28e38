/* SPDX-License-Identifier: BSD-3-Clause */
/* A key stands for the pages that were registered, not for what has their addresses later. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <rdma/fi_domain.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/holes.h"
#include "access.h"
#include "api/uroce/uroce.h"

#define BLOCK ((size_t)64 << 10) /* whole pages everywhere */
#define SMALL 16
#define OURS 0x5a
#define ALL_ACCESS (RIG_ACCESS | IBV_ACCESS_REMOTE_ATOMIC)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define UCM_EVENT_VM_UNMAPPED (1 << 17)

static unsigned int ucx_events;

static char *map_filled(void *address, size_t len, int flags)
{
	char *bytes = mmap(address, len, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	assert_ptr_not_equal(bytes, MAP_FAILED);
	return memset(bytes, OURS, len);
}

static struct ibv_mr *region(void *bytes, size_t len)
{
	struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, len, ALL_ACCESS);

	assert_non_null(mr);
	return mr;
}

static void drop(struct ibv_mr *mr)
{
	const struct ibv_mr was = *mr;

	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(munmap(was.addr, was.length), 0);
}

static void assert_works(const struct ibv_mr *mr, size_t offset)
{
	char *bytes = memset((char *)mr->addr + offset, OURS, RIG_BYTES);

	assert_int_equal(try_access(PEER_READS, bytes_of(mr, offset, RIG_BYTES)), IBV_WC_SUCCESS);
	assert_true(is_all(rig.memory.target, RIG_BYTES, OURS));
	assert_int_equal(try_access(PEER_WRITES, bytes_of(mr, offset, RIG_BYTES)), IBV_WC_SUCCESS);
	assert_true(is_all(bytes, RIG_BYTES, PEER_BYTE));
}

/* Each access before `end`, both small and large, fails with a protection error. */
static void assert_accesses_fail(const struct ibv_mr *mr, size_t offset, enum access end)
{
	for (enum access access = 0; access < end; access++) {
		const bool remote =
			access == PEER_WRITES || access == PEER_ADDS || access == PEER_READS;

		for (uint32_t len = SMALL; len <= RIG_BYTES; len *= RIG_BYTES / SMALL) {
			assert_int_equal(try_access(access, bytes_of(mr, offset, len)),
					 remote ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_PROT_ERR);
			assert_true(is_all(rig.memory.target, RIG_BYTES, 0));
		}
	}
}

/* For addresses that have a new mapping, which can itself be registered. */
static void assert_out_of_reach(const struct ibv_mr *mr, size_t offset)
{
	char *bytes = memset((char *)mr->addr + offset, OURS, RIG_BYTES);
	struct ibv_mr *fresh = region(bytes, RIG_BYTES);

	assert_accesses_fail(mr, offset, ACCESSES);
	assert_true(is_all(bytes, RIG_BYTES, OURS));
	assert_works(fresh, 0);
	assert_int_equal(try_access(PEER_SENDS, bytes_of(fresh, 0, SMALL)), IBV_WC_SUCCESS);
	assert_int_equal(ibv_dereg_mr(fresh), 0);
}

/* Each of these puts other pages at the addresses of a block. */

static void by_munmap(char *block)
{
	assert_int_equal(munmap(block, BLOCK), 0);
	map_filled(block, BLOCK, MAP_FIXED_NOREPLACE);
}

static void by_syscall(char *block)
{
	assert_int_equal(syscall(SYS_munmap, block, BLOCK), 0);
	map_filled(block, BLOCK, MAP_FIXED_NOREPLACE);
}

static void by_mapping_over(char *block)
{
	map_filled(block, BLOCK, MAP_FIXED);
}

/* UCX 1.13's mremap() loses the last argument. */
static void by_moving_over(char *block)
{
	assert_int_equal(syscall(SYS_mremap, map_filled(NULL, BLOCK, 0), BLOCK, BLOCK,
				 MREMAP_MAYMOVE | MREMAP_FIXED, block),
			 (uintptr_t)block);
}

static void by_moving_away(char *block)
{
	char *moved = mremap(block, BLOCK, 2 * BLOCK, MREMAP_MAYMOVE);

	assert_true(moved != MAP_FAILED && moved != block);
	map_filled(block, BLOCK, MAP_FIXED_NOREPLACE);
	munmap(moved, 2 * BLOCK);
}

static void by_shrinking(char *block)
{
	assert_ptr_equal(mremap(block - BLOCK, 2 * BLOCK, BLOCK, 0), block - BLOCK);
	map_filled(block, BLOCK, MAP_FIXED_NOREPLACE);
}

static void by_dontneed(char *block)
{
	assert_int_equal(madvise(block, BLOCK, MADV_DONTNEED), 0);
}

static void by_lazy_free(char *block)
{
	assert_int_equal(madvise(block, BLOCK, MADV_FREE), 0);
}

static char *attach_segment(void *address, size_t len, int flags)
{
	const int id = shmget(IPC_PRIVATE, len, 0600);
	char *bytes = shmat(id, address, flags);

	shmctl(id, IPC_RMID, NULL);
	assert_ptr_not_equal(bytes, MAP_FAILED);
	return bytes;
}

static void by_attaching_over(char *block)
{
	attach_segment(block, BLOCK, SHM_REMAP);
}

static void a_key_loses_just_the_pages_that_were_replaced(void **state)
{
	void (*const ways[])(char *block) = {
		by_munmap,    by_syscall,  by_mapping_over, by_moving_over,    by_moving_away,
		by_shrinking, by_dontneed, by_lazy_free,    by_attaching_over,
	};

	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		struct ibv_mr *mr = region(map_filled(NULL, 3 * BLOCK, 0), 3 * BLOCK);

		assert_works(mr, BLOCK);
		ways[i]((char *)mr->addr + BLOCK);
		assert_out_of_reach(mr, BLOCK);
		assert_works(mr, BLOCK - RIG_BYTES);
		assert_works(mr, 2 * BLOCK);
		drop(mr);
	}
}

static void unmapped_memory_crashes_nothing(void **state)
{
	struct ibv_mr *mr = region(map_filled(NULL, BLOCK, 0), BLOCK);

	assert_int_equal(munmap(mr->addr, BLOCK), 0);
	assert_accesses_fail(mr, 0, ACCESSES);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void what_keeps_the_pages_keeps_the_key(void **state)
{
	char *bytes = map_filled(NULL, 2 * BLOCK, 0);
	struct ibv_mr *mr = region(bytes, BLOCK);
	struct ibv_mr *shared = region(attach_segment(NULL, BLOCK, 0), BLOCK);
	pid_t child;
	int status;

	assert_int_equal(munmap(bytes + BLOCK, BLOCK), 0);
	assert_ptr_equal(mremap(bytes, BLOCK, 2 * BLOCK, MREMAP_MAYMOVE), bytes);
	assert_int_equal(munmap(bytes + 1, BLOCK), -1);
	assert_int_equal(errno, EINVAL);
	assert_int_equal(madvise(bytes, BLOCK, MADV_WILLNEED), 0);
	assert_int_equal(madvise(shared->addr, BLOCK, MADV_DONTNEED), 0);
	child = fork();
	if (child == 0)
		_exit(munmap(bytes, BLOCK));
	assert_true(waitpid(child, &status, 0) == child && status == 0);
	assert_works(mr, 0);
	assert_works(shared, 0);
	drop(mr);
	drop(shared);
}

static void a_detached_segment_is_out_of_reach(void **state)
{
	char *bytes = attach_segment(NULL, 2 * BLOCK, 0);
	struct ibv_mr *mr = region(bytes + BLOCK, BLOCK);

	assert_int_equal(mprotect(bytes, BLOCK, PROT_READ), 0); /* splits the mapping */
	assert_works(mr, 0);
	assert_int_equal(shmdt(bytes), 0);
	map_filled(mr->addr, BLOCK, MAP_FIXED_NOREPLACE);
	assert_out_of_reach(mr, 0);
	drop(mr);
}

/* ASan's allocator makes raw system calls. */
static void skip_unless_glibc_allocates(void)
{
	if (dlsym(RTLD_DEFAULT, "__asan_init"))
		skip();
}

static void a_block_that_free_or_realloc_unmaps_is_out_of_reach(void **state)
{
	skip_unless_glibc_allocates();
	mallopt(M_MMAP_THRESHOLD, BLOCK);
	for (int shrink = 0; shrink <= 1; shrink++) {
		char *block = malloc(256 * BLOCK);
		struct ibv_mr *mr =
			region((void *)(((uintptr_t)block + 2 * BLOCK) & -BLOCK), BLOCK);
		char *rest = shrink ? realloc(block, BLOCK) : (free(block), NULL);

		map_filled(mr->addr, BLOCK, MAP_FIXED_NOREPLACE);
		assert_out_of_reach(mr, 0);
		drop(mr);
		free(rest);
	}
}

static void the_top_of_a_trimmed_heap_is_out_of_reach(void **state)
{
	char *volatile block, *volatile room; /* or the compiler drops the allocations */
	struct ibv_mr *mr;

	skip_unless_glibc_allocates();
	mallopt(M_MMAP_THRESHOLD, 256 * BLOCK);
	room = malloc(16 * BLOCK);
	block = malloc(128 * BLOCK);
	free(room); /* so that what registering allocates lies below the block */
	mr = region(block + 126 * BLOCK, BLOCK);
	free(block);
	assert_true((char *)sbrk(0) < (char *)mr->addr);
	block = malloc(192 * BLOCK);
	assert_true((char *)sbrk(0) > (char *)mr->addr + BLOCK);
	assert_out_of_reach(mr, 0);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	free(block);
}

static void a_lowered_break_is_out_of_reach(void **state)
{
	const uintptr_t start = (uintptr_t)sbrk(2 * BLOCK);
	const char *end = sbrk(0);
	struct ibv_mr *mr = region((void *)((start + BLOCK - 1) & -BLOCK), BLOCK);

	assert_ptr_equal(sbrk(0), end);
	assert_int_equal(brk((void *)start), 0);
	assert_int_equal((uintptr_t)sbrk(2 * BLOCK), start);
	assert_out_of_reach(mr, 0);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void a_peer_has_no_right_that_the_program_lacks(void **state)
{
	for (int on_demand = 0; on_demand <= 1; on_demand++) {
		char *bytes = map_filled(NULL, BLOCK, 0);
		struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, BLOCK,
					       ALL_ACCESS | (on_demand ? IBV_ACCESS_ON_DEMAND : 0));

		assert_works(mr, 0);
		memset(bytes, OURS, BLOCK);
		assert_int_equal(mprotect(bytes, BLOCK, PROT_READ), 0);
		assert_accesses_fail(mr, 0, PEER_SENDS);
		assert_int_equal(mprotect(bytes, BLOCK, PROT_NONE), 0);
		assert_accesses_fail(mr, 0, ACCESSES);
		assert_int_equal(mprotect(bytes, BLOCK, PROT_READ), 0);
		assert_accesses_fail(mr, 0, PEER_READS);
		assert_true(is_all(bytes, BLOCK, OURS));
		assert_int_equal(try_access(PEER_READS, bytes_of(mr, 0, RIG_BYTES)),
				 IBV_WC_SUCCESS);
		assert_null(ibv_reg_mr(rig.pd, bytes, BLOCK, ALL_ACCESS));
		assert_int_equal(mprotect(bytes, BLOCK, READ_WRITE), 0);
		assert_works(mr, 0);
		drop(mr);
	}
}

static void an_on_demand_region_follows_the_mappings(void **state)
{
	char *bytes = map_filled(NULL, BLOCK, 0);
	struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, BLOCK, ALL_ACCESS | IBV_ACCESS_ON_DEMAND);

	by_munmap(bytes);
	assert_works(mr, 0);
	drop(mr);
}

static void a_window_is_no_way_round(void **state)
{
	char *bytes = map_filled(NULL, BLOCK, 0);
	struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, BLOCK, ALL_ACCESS | IBV_ACCESS_MW_BIND);
	struct ibv_mw *mw = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = {mr, (uintptr_t)bytes, BLOCK, IBV_ACCESS_REMOTE_WRITE},
	};
	struct ibv_sge through = {.addr = (uintptr_t)bytes, .length = SMALL};

	assert_int_equal(ibv_bind_mw(rig.sender, mw, &bind), 0);
	expect(rig.sent, 0);
	through.lkey = mw->rkey;
	assert_int_equal(try_access(PEER_WRITES, through), IBV_WC_SUCCESS);
	by_munmap(bytes);
	assert_int_equal(try_access(PEER_WRITES, through), IBV_WC_REM_ACCESS_ERR);
	assert_true(is_all(bytes, BLOCK, OURS));
	assert_int_equal(ibv_dealloc_mw(mw), 0);
	drop(mr);
}

/* The message is in its completion, and would be copied by the poll or by deregistering. */
static void a_small_receive_never_lands_late(void **state)
{
	for (int round = 0; round < 4; round++) {
		const bool remaps = round & 1, polls = round & 2;
		char *bytes = map_filled(NULL, BLOCK, 0);
		struct ibv_mr *mr = region(bytes, SMALL);

		reconnect();
		post_access(PEER_SENDS, bytes_of(mr, 0, SMALL));
		expect(rig.sent, 0);
		assert_int_equal(munmap(bytes, BLOCK), 0);
		if (remaps)
			map_filled(bytes, BLOCK, MAP_FIXED_NOREPLACE);
		if (polls)
			next_completion(rig.received);
		assert_int_equal(ibv_dereg_mr(mr), 0);
		if (remaps)
			assert_true(is_all(bytes, BLOCK, OURS) && munmap(bytes, BLOCK) == 0);
	}
}

static void holes_past_the_limit_are_still_holes(void **state)
{
	const size_t count = ABI_HOLES_MAX + 2;
	struct ibv_mr *mr = region(map_filled(NULL, 2 * count * BLOCK, 0), 2 * count * BLOCK);

	for (size_t i = 0; i < count; i++)
		by_mapping_over((char *)mr->addr + 2 * i * BLOCK);
	assert_out_of_reach(mr, 2 * (count - 1) * BLOCK);
	assert_works(mr, (2 * ABI_HOLES_MAX - 3) * BLOCK);
	drop(mr);
}

/* As a container's default profile does. */
static void forbid_userfaultfd_and_io_uring(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
	};

	assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			       &(struct sock_fprog){COUNT_OF(code), code}),
			 0);
}

static void *function_of(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_LAZY);

	assert_non_null(handle);
	return dlsym(handle, name);
}

static void count_ucx_event(int type, void *event, void *arg)
{
	ucx_events++;
}

static void start_ucx_hooks(void)
{
	int (*subscribe)(int, int, void *, void *) =
		function_of("libucs.so.0", "ucm_set_event_handler");

	assert_int_equal(subscribe(UCM_EVENT_VM_UNMAPPED, 0, count_ucx_event, NULL) & 0xff, 0);
}

/* Its hooks come with a domain's cache of registrations. */
static void start_libfabric_hooks(void)
{
	__typeof__(fi_getinfo) *get_info = function_of("libfabric.so.1", "fi_getinfo");
	__typeof__(fi_fabric) *open_fabric = function_of("libfabric.so.1", "fi_fabric");
	const uint64_t before = *(volatile uint64_t *)function_of("libc.so.6", "munmap");
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fi_info *info;

	setenv("FI_PROVIDER", "verbs", 1);
	setenv("FI_MR_CACHE_MONITOR", "memhooks", 1);
	assert_int_equal(get_info(FI_VERSION(1, 9), NULL, NULL, 0, NULL, &info), 0);
	assert_int_equal(open_fabric(info->fabric_attr, &fabric, NULL), 0);
	assert_int_equal(fi_domain(fabric, info, &domain, NULL), 0);
	assert_int_not_equal(*(volatile uint64_t *)function_of("libc.so.6", "munmap"), before);
}

static void register_once(void)
{
	rig_open(NULL);
	rig_close(NULL);
}

/* This program has its own copy of the native API, and so of the hooks. */
static void register_natively(void)
{
	static struct uroce *uroce;
	struct uroce_region *unused;

	assert_int_equal(uroce_open(NULL, &uroce), 0);
	assert_int_equal(uroce_register(uroce, &ucx_events, sizeof(ucx_events), 0, &unused), 0);
}

/* $HOOKS says whose hooks come in which order: UCX's, libfabric's, or our two libraries'. */
static int prepare(void **state)
{
	static void (*const install[])(void) = {
		['u'] = start_ucx_hooks,
		['f'] = start_libfabric_hooks,
		['v'] = register_once,
		['n'] = register_natively,
	};

	forbid_userfaultfd_and_io_uring();
	for (const char *who = getenv("HOOKS"); who && *who; who++)
		install[(int)*who]();
	return 0;
}

static void ucx_still_sees_what_is_unmapped(void **state)
{
	const char *hooks = getenv("HOOKS");
	const unsigned int before = ucx_events;

	munmap(map_filled(NULL, BLOCK, 0), BLOCK);
	assert_int_equal(ucx_events > before, hooks && strchr(hooks, 'u'));
}

int test_pinning(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_key_loses_just_the_pages_that_were_replaced),
		rig_test(unmapped_memory_crashes_nothing),
		rig_test(what_keeps_the_pages_keeps_the_key),
		rig_test(a_detached_segment_is_out_of_reach),
		rig_test(a_block_that_free_or_realloc_unmaps_is_out_of_reach),
		rig_test(the_top_of_a_trimmed_heap_is_out_of_reach),
		rig_test(a_lowered_break_is_out_of_reach),
		rig_test(a_peer_has_no_right_that_the_program_lacks),
		rig_test(an_on_demand_region_follows_the_mappings),
		rig_test(a_window_is_no_way_round),
		rig_test(a_small_receive_never_lands_late),
		rig_test(holes_past_the_limit_are_still_holes),
		rig_test(ucx_still_sees_what_is_unmapped),
	};

	return cmocka_run_group_tests(tests, prepare, NULL);
}
