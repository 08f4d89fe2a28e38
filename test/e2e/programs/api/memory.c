/* SPDX-License-Identifier: BSD-3-Clause */
/* Registration, and the small messages that the library itself copies. */
#include <sys/mman.h>
#include <unistd.h>

#include "client/memory/populate.h"
#include "client/region.h"
#include "rig.h"

#define SMALL 16

/* A writable page, a read-only page, and a page with no rights. */
static char *three_pages(size_t page)
{
	char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_int_equal(mprotect(pages, page, PROT_READ | PROT_WRITE), 0);
	assert_int_equal(mprotect(pages + page, page, PROT_READ), 0);
	return pages;
}

static void assert_registers(void *address, size_t length, bool writable, int error)
{
	struct ibv_mr *mr =
		ibv_reg_mr(rig.pd, address, length, writable ? IBV_ACCESS_LOCAL_WRITE : 0);

	assert_int_equal(mr ? ibv_dereg_mr(mr) : errno, error);
	assert_int_equal(client_check_mapped((uintptr_t)address, length, writable), -error);
}

static void registration_checks_the_memory(void **state)
{
	const size_t page = getpagesize();
	char *pages = three_pages(page);

	assert_registers(pages + 1, page - 1, true, 0);
	assert_registers(pages + 1, page, true, EFAULT);
	assert_registers(pages + 1, 2 * page - 1, false, 0);
	assert_registers(pages + 1, 2 * page, false, EFAULT);
	assert_registers((void *)8, 8, false, EFAULT);
	assert_refused(ibv_reg_mr(rig.pd, pages, SIZE_MAX, 0), EINVAL);
	assert_refused(ibv_reg_mr(rig.pd, pages, 1, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	munmap(pages, 3 * page);
}

static void assert_send_fails(struct ibv_sge sge)
{
	assert_int_equal(post_send(rig.sender, 1, sge, 0), 0);
	assert_int_equal(next_completion(rig.sent).status, IBV_WC_LOC_PROT_ERR);
	move_to(rig.sender, IBV_QPS_RESET);
	move_to(rig.receiver, IBV_QPS_RESET);
	connect_qps(rig.sender, rig.receiver);
}

static void a_small_send_is_checked_like_any_other(void **state)
{
	const uintptr_t first = (uintptr_t)rig.memory.source;
	struct ibv_pd *other_pd = ibv_alloc_pd(rig.context);
	struct ibv_mr *foreign = ibv_reg_mr(other_pd, rig.memory.source, SMALL, 0);
	struct ibv_mr *mr = ibv_reg_mr(rig.pd, rig.memory.source + 1, SMALL, 0);
	const uint32_t key = mr->lkey;

	assert_send_fails((struct ibv_sge){first, SMALL, foreign->lkey});
	assert_send_fails((struct ibv_sge){first, SMALL, key});
	assert_send_fails((struct ibv_sge){first + 2, SMALL, key});
	assert_send_fails((struct ibv_sge){first + 1, SMALL, key ^ 1});
	assert_int_equal(ibv_dereg_mr(mr) | ibv_dereg_mr(foreign) | ibv_dealloc_pd(other_pd), 0);
	assert_send_fails((struct ibv_sge){first + 1, SMALL, key});
}

static void an_empty_region_gives_access_to_nothing(void **state)
{
	struct ibv_mr *mr = ibv_reg_mr(rig.pd, rig.memory.source, 0, RIG_ACCESS);
	struct ibv_sge sge = {.addr = (uintptr_t)rig.memory.source};

	assert_non_null(mr);
	sge.lkey = mr->lkey;
	assert_int_equal(post_recv(rig.receiver, 1, sge), 0);
	assert_int_equal(post_send(rig.sender, 1, sge, 0), 0);
	assert_int_equal(expect(rig.received, 1).byte_len, 0);
	sge.length = 1;
	assert_send_fails(sge);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_registers(NULL, 0, true, 0);
}

static void binding_a_window_updates_its_key(void **state)
{
	struct ibv_mr *mr = ibv_reg_mr(rig.pd, rig.memory.source, SMALL, IBV_ACCESS_MW_BIND);
	struct ibv_mw *mw = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_2);
	const uint32_t key = ibv_inc_rkey(mw->rkey);
	struct ibv_sge sge = span(rig.memory.target, SMALL);
	struct ibv_send_wr *bad;
	struct ibv_send_wr bind = {
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = {mw,
			    key & 0xff,
			    {mr, (uintptr_t)mr->addr, SMALL, IBV_ACCESS_REMOTE_READ}},
	};
	struct ibv_send_wr fetch = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_READ,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = {(uintptr_t)mr->addr, key},
	};

	assert_int_equal(ibv_post_send(rig.receiver, &bind, &bad), 0);
	expect(rig.received, 0);
	assert_int_equal(mw->rkey, key);
	assert_int_equal(ibv_post_send(rig.sender, &fetch, &bad), 0);
	expect(rig.sent, 0);
	assert_memory_equal(rig.memory.target, rig.memory.source, SMALL);
	assert_int_equal(ibv_dealloc_mw(mw), 0);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void small_messages_follow_the_iova(void **state)
{
	struct ibv_mr *mr =
		ibv_reg_mr_iova(rig.pd, &rig.memory, sizeof(rig.memory), 0x1000, RIG_ACCESS);

	assert_int_equal(
		post_recv(rig.receiver, 1, (struct ibv_sge){0x1000 + RIG_BYTES, SMALL, mr->lkey}),
		0);
	assert_int_equal(post_send(rig.sender, 1, (struct ibv_sge){0x1005, SMALL, mr->lkey}, 0), 0);
	expect(rig.received, 1);
	assert_memory_equal(rig.memory.target, &rig.memory.source[5], SMALL);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void a_small_receive_lands_before_its_region_ends(void **state)
{
	for (int reregister = 0; reregister <= 1; reregister++) {
		char buffer[SMALL] = {0};
		struct ibv_mr *mr = ibv_reg_mr(rig.pd, buffer, SMALL, IBV_ACCESS_LOCAL_WRITE);

		assert_int_equal(post_recv(rig.receiver, 1,
					   (struct ibv_sge){(uintptr_t)buffer, SMALL, mr->lkey}),
				 0);
		assert_int_equal(
			post_send(rig.sender, 1, span(rig.memory.source, SMALL), IBV_SEND_SIGNALED),
			0);
		expect(rig.sent, 1);
		assert_int_equal(
			reregister ? ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0)
				   : ibv_dereg_mr(mr),
			0);
		assert_memory_equal(buffer, rig.memory.source, SMALL);

		memset(buffer, 0, SMALL);
		assert_int_equal(expect(rig.received, 1).byte_len, SMALL);
		assert_int_equal(buffer[0], 0);
		if (reregister)
			assert_int_equal(ibv_dereg_mr(mr), 0);
	}
}

static void a_failed_reregistration_leaves_the_region_as_it_was(void **state)
{
	assert_int_equal(ibv_rereg_mr(rig.mr, 0, NULL, NULL, 0, 0), IBV_REREG_MR_ERR_INPUT);
	assert_int_equal(
		ibv_rereg_mr(rig.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, (void *)8, 8, 0),
		IBV_REREG_MR_ERR_CMD);
	assert_int_equal(errno, EFAULT);
	deliver(rig.sender, rig.receiver, 1);
	expect(rig.received, 1);
}

static bool is_resident(void *page)
{
	unsigned char resident = 0;

	assert_int_equal(mincore(page, 1, &resident), 0);
	return resident & 1;
}

static int prefetch(const struct ibv_mr *mr, const char *address, uint32_t length)
{
	struct ibv_sge sge = {(uintptr_t)address, length, mr->lkey};

	return ibv_advise_mr(rig.pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH,
			     &sge, 1);
}

static void on_demand_pages_come_when_they_are_asked_for(void **state)
{
	const size_t page = getpagesize();
	char *pages = three_pages(page);
	struct ibv_mr *mr =
		ibv_reg_mr(rig.pd, pages, 3 * page, IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE);
	struct ibv_mr *all = ibv_reg_mr(rig.pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND);

	assert_true(mr && all && !is_resident(pages));
	assert_int_equal(prefetch(mr, pages, 1), 0);
	assert_true(is_resident(pages));
	assert_int_equal(prefetch(mr, pages - 1, 2), EFAULT);
	assert_int_equal(prefetch(mr, pages + page, 1), EFAULT);
	assert_int_equal(prefetch(all, pages, 1), EPERM);
	assert_int_equal(prefetch(rig.mr, rig.memory.source, 1), EFAULT);

	/* A page that is missing fails the request, not the program. */
	munmap(pages, 3 * page);
	assert_send_fails((struct ibv_sge){8, SMALL, all->lkey});
	assert_int_equal(ibv_dereg_mr(mr) | ibv_dereg_mr(all), 0);
}

static void allocated_memory_is_mapped_by_the_engine(void **state)
{
	struct client_context *context = client_context_of(rig.context);
	struct ibv_mr *mr;
	void *memory;

	assert_int_equal(client_shm_alloc(context, RIG_BYTES, &memory), 0);
	mr = ibv_reg_mr(rig.pd, (char *)memory + 1, RIG_BYTES - 1, RIG_ACCESS);
	assert_int_not_equal(client_mr_of(mr)->region.mapped.segment, 0);
	assert_int_equal(client_mr_of(rig.mr)->region.mapped.segment, 0);

	assert_int_equal(post_recv(rig.receiver, 1,
				   (struct ibv_sge){(uintptr_t)mr->addr, mr->length, mr->lkey}),
			 0);
	assert_int_equal(post_send(rig.sender, 1, span(rig.memory.source, mr->length), 0), 0);
	expect(rig.received, 1);
	assert_memory_equal(mr->addr, rig.memory.source, mr->length);
	assert_int_equal(ibv_dereg_mr(mr) | client_shm_free(context, memory), 0);
	assert_int_equal(client_shm_free(context, memory), -EINVAL);
}

static void freed_memory_comes_back_zeroed(void **state)
{
	struct client_context *context = client_context_of(rig.context);
	void *first, *again;

	for (size_t size = 1; size < 8 << 20; size = size * 7 + 3) {
		assert_int_equal(client_shm_alloc(context, size, &first), 0);
		assert_int_equal((uintptr_t)first % CACHE_LINE, 0);
		memset(first, 1, size);
		assert_int_equal(client_shm_free(context, first), 0);
		if (size > 2 << 20)
			assert_false(is_resident(first));
		assert_int_equal(client_shm_alloc(context, size, &again), 0);
		assert_ptr_equal(again, first);
		assert_null(memchr(again, 1, size));
	}
	assert_int_equal(client_shm_alloc(context, SIZE_MAX, &first), -ENOMEM);
	assert_int_equal(client_shm_alloc(context, LIMIT_SEGMENT_BYTES, &first), -ENOMEM);
}

int test_memory(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(registration_checks_the_memory),
		rig_test(a_small_send_is_checked_like_any_other),
		rig_test(an_empty_region_gives_access_to_nothing),
		rig_test(binding_a_window_updates_its_key),
		rig_test(small_messages_follow_the_iova),
		rig_test(a_small_receive_lands_before_its_region_ends),
		rig_test(a_failed_reregistration_leaves_the_region_as_it_was),
		rig_test(on_demand_pages_come_when_they_are_asked_for),
		rig_test(allocated_memory_is_mapped_by_the_engine),
		rig_test(freed_memory_comes_back_zeroed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
