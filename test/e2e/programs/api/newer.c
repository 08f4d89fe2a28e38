/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs that came after rdma-core 44. They are looked up, since the installed one may lack
 * them. */
#include <dlfcn.h>
#include <unistd.h>

#include "client/region.h"
#include "rig.h"
#include "verbs/newer.h"

#define VERB(name) ((__typeof__(verb_##name) *)dlsym(RTLD_DEFAULT, "ibv_" #name))

static void a_buffer_is_whole_pages_that_the_engine_maps(void **state)
{
	const size_t page = getpagesize();
	const size_t sizes[] = {RIG_BYTES, 3 * page + 1, 9 * page, 3 << 20};

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct buffer *buffer;
		char *bytes = VERB(alloc_buf)(rig.pd, sizes[i], &buffer);
		struct ibv_mr *mr = VERB(reg_buf_mr)(rig.pd, buffer, bytes, sizes[i], RIG_ACCESS);
		char *last = bytes + sizes[i] - RIG_BYTES;

		assert_int_equal((uintptr_t)bytes % page, 0);
		assert_true(client_mr_of(mr)->region.mapped.segment);
		memset(rig.memory.source, 'a' + (int)i, RIG_BYTES);
		assert_int_equal(post_recv(rig.receiver, 1,
					   (struct ibv_sge){(uintptr_t)last, RIG_BYTES, mr->lkey}),
				 0);
		assert_int_equal(post_send(rig.sender, 2, span(rig.memory.source, RIG_BYTES), 0),
				 0);
		expect(rig.received, 1);
		assert_memory_equal(last, rig.memory.source, RIG_BYTES);
		assert_int_equal(ibv_dereg_mr(mr), 0);
		VERB(free_buf)(buffer);
	}
}

static void a_buffer_is_registered_within_itself_and_its_domain(void **state)
{
	struct ibv_pd *other = ibv_alloc_pd(rig.context);
	struct buffer *buffer;
	char *bytes = VERB(alloc_buf)(rig.pd, 100, &buffer);

	assert_int_equal(ibv_dereg_mr(VERB(reg_buf_mr)(rig.pd, buffer, bytes + 1, 99, 0)), 0);
	assert_refused(VERB(reg_buf_mr)(rig.pd, buffer, bytes + 1, 100, 0), EINVAL);
	assert_refused(VERB(reg_buf_mr)(rig.pd, buffer, bytes - 1, 2, 0), EINVAL);
	assert_refused(VERB(reg_buf_mr)(other, buffer, bytes, 100, 0), EINVAL);
	assert_int_equal(VERB(export_buf_dmabuf_fd)(buffer), -1);
	assert_int_equal(errno, ENODATA);
	VERB(free_buf)(buffer);
	assert_refused(VERB(alloc_buf)(rig.pd, SIZE_MAX, &buffer), ENOMEM);
	ibv_dealloc_pd(other);
}

static struct ibv_mr *register_with(uint64_t mask)
{
	const struct mr_init_attr attr = {
		.length = RIG_BYTES, .comp_mask = mask, .iova = 4096, .addr = rig.memory.source};

	return VERB(reg_mr_ex)(rig.pd, &attr);
}

static void extended_registration_follows_its_mask(void **state)
{
	struct ibv_mr *plain = register_with(MR_MASK_ADDR);
	struct ibv_mr *moved = register_with(MR_MASK_ADDR | MR_MASK_IOVA);

	assert_int_equal(client_mr_of(plain)->region.iova, (uintptr_t)rig.memory.source);
	assert_int_equal(client_mr_of(moved)->region.iova, 4096);
	assert_refused(register_with(MR_MASK_IOVA), EINVAL);
	assert_refused(register_with(MR_MASK_ADDR | MR_MASK_FD), EINVAL);
	assert_refused(register_with(MR_MASK_FD | MR_MASK_FD_OFFSET | MR_MASK_IOVA), EOPNOTSUPP);
	assert_refused(register_with(MR_MASK_ADDR | MR_MASK_DMAH), EOPNOTSUPP);
	ibv_dereg_mr(plain);
	ibv_dereg_mr(moved);
}

static void the_speed_is_in_units_of_100_mbit(void **state)
{
	uint64_t speed;

	assert_int_equal(VERB(query_port_speed)(rig.context, 1, &speed), 0);
	assert_int_equal(speed, 1000);
	assert_int_equal(VERB(query_port_speed)(rig.context, 2, &speed), EINVAL);
}

/* A field that we do not know reads as zero, and a caller's shorter struct is not overrun. */
static void structs_may_have_any_size(void **state)
{
	struct verbs_context *ops = verbs_get_ctx(rig.context);
	struct {
		struct ibv_gid_entry known;
		uint64_t later;
	} gids[8];
	union {
		struct ibv_port_attr port;
		struct ibv_device_attr_ex device;
		uint8_t bytes[1024];
	} out;

	memset(gids, 0xff, sizeof(gids));
	assert_true(_ibv_query_gid_table(rig.context, &gids[0].known, 8, 0, sizeof(gids[0])) > 1);
	assert_int_equal(gids[0].later, 0);
	assert_int_equal(gids[1].known.gid_index, 1);

	memset(&out, 0xff, sizeof(out));
	assert_int_equal(ops->query_port(rig.context, 1, &out.port, 48), 0);
	assert_int_equal(out.bytes[48], 0xff);
	assert_int_equal(ops->query_port(rig.context, 1, &out.port, 100), 0);
	assert_int_equal(out.bytes[99], 0);
	assert_int_equal(ops->query_device_ex(rig.context, NULL, &out.device, sizeof(out)), 0);
	assert_int_equal(out.bytes[sizeof(out) - 1], 0);
}

static void what_we_lack_fails_as_its_signature_demands(void **state)
{
	int (*gives_fd)(void *) = dlsym(RTLD_DEFAULT, "ibv_dm_export_dmabuf_fd");
	int (*gives_errno)(void *) = dlsym(RTLD_DEFAULT, "ibv_dealloc_dmah");
	void *(*gives_pointer)(void *, void *) = dlsym(RTLD_DEFAULT, "ibv_alloc_dmah");

	assert_refused(gives_pointer(rig.context, NULL), EOPNOTSUPP);
	assert_int_equal(gives_errno(NULL), EOPNOTSUPP);
	errno = 0;
	assert_int_equal(gives_fd(NULL), -1);
	assert_int_equal(errno, EOPNOTSUPP);
}

int test_newer(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_buffer_is_whole_pages_that_the_engine_maps),
		rig_test(a_buffer_is_registered_within_itself_and_its_domain),
		rig_test(extended_registration_follows_its_mask),
		rig_test(the_speed_is_in_units_of_100_mbit),
		rig_test(structs_may_have_any_size),
		rig_test(what_we_lack_fails_as_its_signature_demands),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
