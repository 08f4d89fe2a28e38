/* SPDX-License-Identifier: BSD-3-Clause */
/* <uroce/uroce.h> */
#include <arpa/inet.h>
#include <poll.h>
#include <sys/mman.h>

#include "rig.h"

#define DEPTH 15

struct side {
	struct uroce *uroce;
	struct uroce_conn *conn;
	struct uroce_region *region;
	uint8_t *memory;
};

static struct side near, far;
static struct uroce_listener *listener;

static struct uroce_event next_event(const struct side *side, enum uroce_type type, int status)
{
	struct uroce_event event;

	assert_int_equal(uroce_poll(side->uroce, &event, 1, 30000), 1);
	assert_int_equal(event.type, type);
	assert_int_equal(event.status, status);
	return event;
}

static void side_open(struct side *side, const struct uroce_options *device)
{
	OK(uroce_open(device, &side->uroce));
	side->memory = uroce_alloc(side->uroce, MIB);
	OK(uroce_register(side->uroce, side->memory, MIB, UROCE_REMOTE_READ | UROCE_REMOTE_WRITE,
			  &side->region));
}

static struct uroce_event call(void)
{
	const struct uroce_conn_options options = {.context = &near,
						   .greeting = "hello",
						   .greeting_size = 5,
						   .send_depth = DEPTH,
						   .receive_depth = DEPTH + 1};
	struct uroce_event event;

	OK(uroce_connect(near.uroce, server_ip, port, &options, &near.conn));
	while (uroce_poll(far.uroce, &event, 1, 0) == 0)
		OK(uroce_poll(near.uroce, &event, 1, 0));
	assert_int_equal(event.type, UROCE_CALLING);
	return event;
}

static int setup(void **state)
{
	const struct uroce_conn_options options = {.greeting = "welcome", .greeting_size = 7};

	(void)state;
	side_open(&near, &client_device);
	side_open(&far, &server_device);
	OK(uroce_listen(far.uroce, NULL, port, &listener));
	far.conn = call().conn;
	OK(uroce_accept(far.conn, &options));
	next_event(&near, UROCE_CONNECTED, 0);
	next_event(&far, UROCE_CONNECTED, 0);
	return 0;
}

static int teardown(void **state)
{
	(void)state;
	uroce_close(near.uroce);
	uroce_close(far.uroce);
	return 0;
}

static struct uroce_request request(const struct side *side, enum uroce_type type, uint32_t length)
{
	return (struct uroce_request){.type = type,
				      .buffer = side->memory,
				      .region = side->region,
				      .length = length,
				      .remote_address = (uintptr_t)far.memory,
				      .remote_key = uroce_key(far.region)};
}

static void post(const struct side *side, struct uroce_request one)
{
	assert_int_equal(uroce_post(side->conn, &one, 1), 1);
}

static void test_each_end_learns_of_the_other(void **state)
{
	static const char hello[UROCE_GREETING_SIZE] = "hello";
	const struct sockaddr_in *address = (const void *)uroce_peer_address(near.conn);

	(void)state;
	assert_memory_equal(uroce_greeting(far.conn), hello, sizeof(hello));
	assert_string_equal(uroce_greeting(near.conn), "welcome");
	assert_ptr_equal(uroce_context(near.conn), &near);
	assert_string_equal(inet_ntoa(address->sin_addr), server_ip);
	assert_int_equal(ntohs(address->sin_port), port);
}

static void test_a_batch_moves_data_and_finishes_in_order(void **state)
{
	struct uroce_request batch[] = {
		request(&near, UROCE_WRITE, 70000),
		request(&near, UROCE_RECEIVE, 0),
		request(&near, UROCE_READ, 70000),
		{UROCE_SEND, UROCE_INLINE | UROCE_IMMEDIATE, &far, "ping", .length = 5,
		 .immediate = 0x01020304},
	};
	struct uroce_request receive = request(&far, UROCE_RECEIVE, 100);
	struct uroce_event event;

	(void)state;
	fill(near.memory, 70000, 1);
	batch[0].flags = UROCE_QUIET;
	batch[2].buffer = near.memory + MIB / 2;
	receive.buffer = far.memory + MIB / 2;
	assert_int_equal(uroce_post(near.conn, batch, 4), 4);
	next_event(&near, UROCE_READ, 0);
	assert_true(holds(near.memory + MIB / 2, 70000, 1));

	post(&far, receive);
	event = next_event(&far, UROCE_RECEIVE, 0);
	assert_int_equal(event.length, 5);
	assert_int_equal(event.flags, UROCE_IMMEDIATE);
	assert_int_equal(event.immediate, 0x01020304);
	assert_string_equal(receive.buffer, "ping");
	assert_ptr_equal(next_event(&near, UROCE_SEND, 0).context, &far);
}

static void test_full_queues_hand_every_request_back_before_the_end(void **state)
{
	struct uroce_request sends[DEPTH + 2], receives[DEPTH + 2];
	int send_events[DEPTH + 2] = {0}, receive_events[DEPTH + 2] = {0};
	struct uroce_event event;

	(void)state;
	for (int i = 0; i < DEPTH + 2; i++) {
		sends[i] = request(&near, UROCE_SEND, 1000);
		sends[i].flags = i % 2 ? 0 : UROCE_QUIET;
		sends[i].context = &send_events[i];
		receives[i] = request(&near, UROCE_RECEIVE, 1000);
		receives[i].context = &receive_events[i];
	}
	assert_int_equal(uroce_post(near.conn, sends, DEPTH + 2), DEPTH);
	assert_int_equal(uroce_post(near.conn, sends, 1), -EAGAIN);
	assert_int_equal(uroce_post(near.conn, receives, DEPTH + 2), DEPTH + 1);
	assert_int_equal(uroce_post(near.conn, receives, 1), -EAGAIN);

	uroce_disconnect(near.conn);
	assert_int_equal(uroce_post(near.conn, sends, 1), -ENOTCONN);
	while (uroce_poll(near.uroce, &event, 1, -1) == 1 && event.type != UROCE_CLOSED) {
		assert_int_equal(event.status, -ECANCELED);
		++*(int *)event.context;
	}
	OK(event.status);
	for (int i = 0; i < DEPTH + 2; i++) {
		assert_int_equal(send_events[i], i < DEPTH);
		assert_int_equal(receive_events[i], i < DEPTH + 1);
	}
	OK(uroce_poll(near.uroce, &event, 1, 1));
	next_event(&far, UROCE_CLOSED, -ECONNRESET);
}

static void test_a_write_out_of_range_ends_the_connection(void **state)
{
	struct uroce_request write = request(&near, UROCE_WRITE, 100);
	struct uroce_event event;

	(void)state;
	write.remote_address += MIB - 99;
	post(&near, write);
	next_event(&near, UROCE_WRITE, -EACCES);
	next_event(&near, UROCE_CLOSED, -EACCES);
	assert_int_equal(uroce_poll(far.uroce, &event, 1, -1), 1);
	assert_int_equal(event.type, UROCE_CLOSED);
}

static void assert_write_misses(const struct uroce_region *region, uint8_t *memory)
{
	struct uroce_request write = request(&near, UROCE_WRITE, 100);

	fill(memory, write.length, 1);
	write.remote_address = (uintptr_t)memory;
	write.remote_key = uroce_key(region);
	post(&near, write);
	next_event(&near, UROCE_WRITE, -EACCES);
	assert_true(holds(memory, write.length, 1));
}

static void test_a_key_does_not_reach_the_next_user_of_freed_memory(void **state)
{
	uint8_t *memory = uroce_alloc(far.uroce, 100);
	struct uroce_region *region;

	(void)state;
	OK(uroce_register(far.uroce, memory, 100, UROCE_REMOTE_WRITE, &region));
	OK(uroce_free(far.uroce, memory));
	assert_ptr_equal(uroce_alloc(far.uroce, 100), memory);
	assert_write_misses(region, memory);
}

static void test_a_key_does_not_reach_a_new_mapping(void **state)
{
	const int rights = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
	uint8_t *memory = mmap(NULL, MIB, rights, flags, -1, 0);
	struct uroce_region *region;

	(void)state;
	OK(uroce_register(far.uroce, memory, MIB, UROCE_REMOTE_WRITE, &region));
	OK(munmap(memory, MIB));
	assert_ptr_equal(mmap(memory, MIB, rights, flags | MAP_FIXED_NOREPLACE, -1, 0), memory);
	assert_write_misses(region, memory);
}

static void test_a_caller_can_be_refused(void **state)
{
	const struct uroce_event event = call();

	(void)state;
	assert_ptr_equal(event.context, listener);
	uroce_disconnect(event.conn);
	next_event(&far, UROCE_CLOSED, 0);
	next_event(&near, UROCE_CLOSED, -ECONNREFUSED);
}

static void test_accepting_a_caller_who_has_gone_ends_in_its_event(void **state)
{
	const struct uroce_conn_options options = {.context = &far};
	struct uroce_conn *gone = call().conn;

	(void)state;
	uroce_disconnect(near.conn);
	next_event(&near, UROCE_CLOSED, 0);
	OK(uroce_accept(gone, &options));
	assert_ptr_equal(uroce_context(next_event(&far, UROCE_CLOSED, -ECONNRESET).conn), &far);
}

static void test_bad_arguments_are_refused(void **state)
{
	const struct uroce_request bad[] = {
		{.type = 0},
		{.type = UROCE_CLOSED},
		{.type = UROCE_SEND, .flags = 1 << 3},
		{.type = UROCE_SEND, .length = 1},
		{.type = UROCE_SEND, .reserved[4] = 1},
		{.type = UROCE_SEND, .flags = UROCE_INLINE, .length = UROCE_INLINE_MAX + 1},
		{.type = UROCE_READ, .flags = UROCE_INLINE},
		{.type = UROCE_RECEIVE, .flags = UROCE_QUIET},
	};
	const struct uroce_conn_options wordy = {.greeting = far.memory, .greeting_size = 57};
	struct uroce_options device = client_device;
	struct uroce_listener *second;
	struct uroce_region *region;
	struct uroce_conn *conn;
	struct uroce *uroce;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(uroce_post(near.conn, &bad[i], 1), -EINVAL);
	assert_int_equal(uroce_connect(near.uroce, server_ip, port, &wordy, &conn), -EINVAL);
	assert_int_equal(uroce_accept(far.conn, NULL), -EINVAL);
	assert_int_equal(uroce_listen(far.uroce, NULL, port, &second), -EADDRINUSE);
	assert_int_equal(uroce_register(near.uroce, near.memory, 1, 1 << 3, &region), -EINVAL);
	assert_int_equal(uroce_register(near.uroce, NULL, 1, 0, &region), -EFAULT);
	assert_int_equal(uroce_free(near.uroce, near.memory + 1), -EINVAL);
	device.device = "none";
	assert_int_equal(uroce_open(&device, &uroce), -ENODEV);
	device.reserved[5] = 1;
	assert_int_equal(uroce_open(&device, &uroce), -EINVAL);
}

static void test_the_descriptor_wakes_a_sleeper(void **state)
{
	struct pollfd work = {.fd = uroce_fd(far.uroce), .events = POLLIN};
	struct uroce_event event;

	(void)state;
	for (int round = 0; round < 3; round++) {
		post(&far, request(&far, UROCE_RECEIVE, 8));
		OK(uroce_arm(far.uroce));
		OK(poll(&work, 1, 0));
		post(&near, request(&near, UROCE_SEND, 8));
		assert_int_equal(poll(&work, 1, 30000), 1);
		assert_int_equal(uroce_poll(far.uroce, &event, 1, 0), 1);
	}
	OK(uroce_arm(far.uroce));
	uroce_disconnect(near.conn);
	assert_int_equal(poll(&work, 1, 30000), 1);
	next_event(&far, UROCE_CLOSED, -ECONNRESET);
}

static void driven_write_of_mapped_memory(void **state)
{
	(void)state;
	fill(near.memory, MIB, 2);
	await_driver("connected");
	post(&near, request(&near, UROCE_WRITE, MIB));
	next_event(&near, UROCE_WRITE, 0);
	assert_true(holds(far.memory, MIB, 2));
	await_driver("written");
}

int test_core(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)
	const struct CMUnitTest tests[] = {
		TEST(test_each_end_learns_of_the_other),
		TEST(test_a_batch_moves_data_and_finishes_in_order),
		TEST(test_full_queues_hand_every_request_back_before_the_end),
		TEST(test_a_write_out_of_range_ends_the_connection),
		TEST(test_a_key_does_not_reach_the_next_user_of_freed_memory),
		TEST(test_a_key_does_not_reach_a_new_mapping),
		TEST(test_a_caller_can_be_refused),
		TEST(test_accepting_a_caller_who_has_gone_ends_in_its_event),
		TEST(test_bad_arguments_are_refused),
		TEST(test_the_descriptor_wakes_a_sleeper),
		TEST(driven_write_of_mapped_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
