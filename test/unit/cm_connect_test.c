/* SPDX-License-Identifier: BSD-3-Clause */
/* What two connection managers agree on, and how they refuse. */
#include <errno.h>

#include "cm_world.h"

static struct ibv_qp_attr attr_of(const struct user *user, enum ibv_qp_state state)
{
	struct abi_modify modify;

	assert_int_equal(cm_qp_attr(user->connection, state, &modify), 0);
	return modify.attr;
}

TEST(both_ends_agree_on_their_qps)
{
	w.a.path.remote.traffic_class = 0x68;
	connect_both();
	assert_string_equal((const char *)w.request.private_data, "hello");
	assert_int_equal(w.request.ece_vendor, 0x15b3);
	assert_int_equal(w.request.responder_resources, 3);
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTR).dest_qp_num, SERVER_QPN);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTR).dest_qp_num, CLIENT_QPN);
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTS).sq_psn,
			 attr_of(&w.server, IBV_QPS_RTR).rq_psn);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTS).sq_psn,
			 attr_of(&w.client, IBV_QPS_RTR).rq_psn);
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTS).max_rd_atomic, 3);
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTR).max_dest_rd_atomic, 1);
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTS).rnr_retry, 4);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTS).rnr_retry, 6);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTS).retry_cnt, 5);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTR).ah_attr.grh.traffic_class, 0x68);
	assert_int_equal(w.now, 0);
}

TEST(the_smaller_mtu_holds)
{
	w.doubles = true;
	w.b.path.mtu = IBV_MTU_1024;
	connect_both();
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTR).path_mtu, IBV_MTU_1024);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTR).path_mtu, IBV_MTU_1024);
	close_user(&w.client);
	close_user(&w.server);
	w.a.path.mtu = IBV_MTU_512;
	connect_both();
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTR).path_mtu, IBV_MTU_512);
}

TEST(private_data_that_does_not_fit_is_refused)
{
	await_request(IBV_QPT_RC, CLIENT_QPN);
	assert_int_equal(
		cm_accept(w.server.connection, w.now, &(struct abi_cm_terms){.private_len = 197}),
		-EINVAL);
	finish_connecting(SERVER_QPN);
}

TEST(a_missing_listener_refuses_and_keeps_nothing)
{
	ask(IBV_QPT_RC, SERVICE + 1, CLIENT_QPN);
	expect(&w.client, CM_EVENT_REJECTED, CM_REJ_INVALID_SERVICE_ID);
	close_user(&w.client);
	ask(IBV_QPT_UD, SERVICE + 1, 0);
	expect(&w.client, CM_EVENT_RESOLVED, CM_SIDR_UNSUPPORTED);
	assert_int_equal(cm_connection_count(w.b.cm), 0);
	assert_in_range(w.now, SECOND / 2, SECOND);
}

TEST(a_server_gets_a_moment_to_start_listening)
{
	w.not_listening = true;
	ask(IBV_QPT_RC, SERVICE, CLIENT_QPN);
	deliver();
	w.not_listening = false;
	tick();
	finish_connecting(SERVER_QPN);
}

TEST(every_qp_of_a_device_can_be_connected_at_once)
{
	static struct cm_connection *all[2 * PROCESS_SHARE(LIMIT_QP)];

	for (size_t i = 0; i < PROCESS_SHARE(LIMIT_QP); i++) {
		await_request(IBV_QPT_RC, i + 2);
		finish_connecting(i + 2);
		all[2 * i] = w.client.connection;
		all[2 * i + 1] = w.server.connection;
	}
	w.client.connection = w.server.connection = NULL;
	for (size_t i = 0; i < COUNT_OF(all); i++) {
		cm_close(all[i], w.now);
		deliver();
	}
	assert_int_equal(cm_counters(w.b.cm)->established, PROCESS_SHARE(LIMIT_QP));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(both_ends_agree_on_their_qps),
		CASE(the_smaller_mtu_holds),
		CASE(private_data_that_does_not_fit_is_refused),
		CASE(a_missing_listener_refuses_and_keeps_nothing),
		CASE(a_server_gets_a_moment_to_start_listening),
		CASE(every_qp_of_a_device_can_be_connected_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
