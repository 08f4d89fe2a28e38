/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * cm_transcript OWN_IP ABSENT_NEIGHBOUR
 *
 * Prints what librdmacm's calls and events give. Linux and uroce must print the same.
 */
#include <fcntl.h>

#include "cm_steps.h"

#define SHOW(call) show(#call, call)
#define PORT 7471

static const char *own_ip;
static struct rdma_event_channel *near, *far; /* of clients, and of servers */

static void show(const char *call, int result)
{
	printf("%s: %s\n", call, result ? strerrorname_np(errno) : "ok");
}

static struct rdma_cm_id *show_event(struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event = next_event(channel);
	const struct rdma_conn_param *conn = &event->param.conn;
	struct rdma_cm_id *id = event->id;

	printf("%s status %d", rdma_event_str(event->event), event->status);
	if (conn->private_data_len)
		printf(", %d bytes \"%.20s\"", conn->private_data_len,
		       (const char *)conn->private_data);
	if (id->qp_type == IBV_QPT_UD)
		printf(", qkey %#x", event->param.ud.qkey);
	else if (conn->qp_num)
		printf(", resources %d depth %d retries %d rnr %d", conn->responder_resources,
		       conn->initiator_depth, conn->retry_count, conn->rnr_retry_count);
	putchar('\n');
	rdma_ack_cm_event(event);
	return id;
}

static void show_qp(struct rdma_cm_id *id)
{
	const struct ibv_qp_attr attr = query_qp(id);

	printf("QP: state %d access %#x mtu %d reads %d/%d timeout %d retries %d rnr %d timer %d "
	       "class %#x\n",
	       attr.qp_state, attr.qp_access_flags & 0xf, attr.path_mtu, attr.max_rd_atomic,
	       attr.max_dest_rd_atomic, attr.timeout, attr.retry_cnt, attr.rnr_retry,
	       attr.min_rnr_timer, attr.ah_attr.grh.traffic_class);
}

static struct rdma_cm_id *client_for(enum rdma_port_space ps, int port)
{
	return resolve(new_id(near, ps), at(own_ip, port));
}

static int set_int(struct rdma_cm_id *id, int option, int value)
{
	return rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value));
}

static int set_byte(struct rdma_cm_id *id, int option, uint8_t value)
{
	return rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value));
}

static void bind_both(const char *first_ip, const char *second_ip, int option)
{
	struct rdma_cm_id *first = new_id(far, RDMA_PS_TCP), *second = new_id(far, RDMA_PS_TCP);

	MUST(!option || (set_int(first, option, 1) == 0 && set_int(second, option, 1) == 0));
	MUST(rdma_bind_addr(first, at(first_ip ? first_ip : own_ip, PORT)) == 0);
	printf("%s, then %s, option %d: ", first_ip ? first_ip : "own",
	       second_ip ? second_ip : "own", option);
	show("bind", rdma_bind_addr(second, at(second_ip ? second_ip : own_ip, PORT)));
	SHOW(rdma_listen(first, 1));
	rdma_destroy_id(first);
	rdma_destroy_id(second);
}

static void binding(void)
{
	struct rdma_cm_id *id = new_id(far, RDMA_PS_TCP);

	bind_both(NULL, NULL, 0);
	bind_both("0.0.0.0", NULL, 0);
	bind_both(NULL, "0.0.0.0", 0);
	bind_both("::", "0.0.0.0", 0);
	bind_both("::", "0.0.0.0", RDMA_OPTION_ID_AFONLY);
	bind_both("127.0.0.1", "127.0.0.1", 0);
	bind_both(NULL, NULL, RDMA_OPTION_ID_REUSEADDR);
	SHOW(rdma_bind_addr(id, at("198.51.100.1", PORT)));
	SHOW(rdma_bind_addr(id, at("0.0.0.0", 0)));
	printf("device %d, port chosen %d\n", id->verbs != NULL,
	       ntohs(rdma_get_src_port(id)) > 1023);
	SHOW(rdma_bind_addr(id, at("0.0.0.0", 0)));
	SHOW(set_int(id, RDMA_OPTION_ID_REUSEADDR, 0));
	SHOW(set_int(id, RDMA_OPTION_ID_TOS, 0));
	SHOW(set_int(id, 99, 0));
	SHOW(rdma_listen(id, 0));
	SHOW(rdma_resolve_addr(id, NULL, at(own_ip, PORT), RESOLVE_MS));
	rdma_destroy_id(id);
}

static void resolving(const char *absent)
{
	struct rdma_cm_id *id = new_id(near, RDMA_PS_TCP);

	SHOW(rdma_resolve_addr(id, NULL, at("198.51.100.1", PORT), RESOLVE_MS));
	rdma_destroy_id(id);
	id = new_id(near, RDMA_PS_TCP);
	SHOW(rdma_resolve_addr(id, NULL, at(absent, PORT), 300));
	show_event(near);
	rdma_destroy_id(id);
}

static void channels(void)
{
	struct rdma_event_channel *other = new_channel();
	struct rdma_cm_id *id = new_id(near, RDMA_PS_TCP);
	struct rdma_cm_event *event;

	fcntl(other->fd, F_SETFL, O_NONBLOCK);
	SHOW(rdma_get_cm_event(other, &event));
	MUST(rdma_resolve_addr(id, NULL, at(own_ip, PORT), RESOLVE_MS) == 0);
	MUST(is_readable(near, RESOLVE_MS));
	SHOW(rdma_migrate_id(id, other));
	printf("readable: old %d, new %d\n", is_readable(near, 0), is_readable(other, 0));
	show_event(other);
	printf("readable: %d\n", is_readable(other, 0));
	SHOW(rdma_connect(id, &(struct rdma_conn_param){.qp_num = 5}));
	SHOW(rdma_disconnect(id));
	MUST(rdma_resolve_route(id, RESOLVE_MS) == 0 && is_readable(other, RESOLVE_MS));
	rdma_destroy_id(id);
	printf("readable with its id gone: %d\n", is_readable(other, 0));
	rdma_destroy_event_channel(other);
}

static void connecting(void)
{
	static const char text[200] = "hello";
	struct rdma_conn_param offer = {text, 57, 2, 4, 0, 5, 6, 0, 0};
	struct rdma_conn_param answer = {text, 196, 4, 1, 0, 0, 4, 0, 0};
	struct rdma_cm_id *client = with_qp(client_for(RDMA_PS_TCP, PORT));

	SHOW(rdma_connect(client, &offer));
	rdma_destroy_ep(client);
	offer.private_data_len = 56;
	client = new_id(near, RDMA_PS_TCP);
	SHOW(set_byte(client, RDMA_OPTION_ID_TOS, 0x68));
	SHOW(set_byte(client, RDMA_OPTION_ID_ACK_TIMEOUT, 19));
	with_qp(resolve(client, at(own_ip, PORT)));
	SHOW(rdma_connect(client, &offer));

	struct rdma_cm_id *server = with_qp(show_event(far));

	MUST(rdma_get_dst_port(server) == rdma_get_src_port(client));
	MUST(rdma_get_src_port(server) == htons(PORT));
	SHOW(set_byte(server, RDMA_OPTION_ID_ACK_TIMEOUT, 18));
	SHOW(rdma_accept(server, &answer));
	show_event(near);
	show_event(far);
	show_qp(client);
	show_qp(server);
	SHOW(rdma_notify(server, IBV_EVENT_COMM_EST));
	SHOW(rdma_accept(server, &answer));
	post_empty_receive(server);
	send_empty(client);
	SHOW(rdma_disconnect(client));
	show_event(far);
	SHOW(rdma_disconnect(server));
	show_event(near);
	SHOW(rdma_disconnect(client));
	rdma_destroy_ep(server);

	struct rdma_cm_event *event;

	MUST(rdma_get_cm_event(near, &event) == 0);
	puts(rdma_event_str(event->event));
	rdma_ack_cm_event(event);
	rdma_destroy_ep(client);
}

static void connecting_with_no_qp(void)
{
	struct rdma_cm_id *client = client_for(RDMA_PS_TCP, PORT);
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTR};
	struct ibv_ece ece = {.vendor_id = 0x15b3, .options = 5};
	int mask;

	SHOW(rdma_set_local_ece(client, &ece));
	SHOW(rdma_connect(client, &(struct rdma_conn_param){.qp_num = 0x1234}));

	struct rdma_cm_id *server = show_event(far);

	SHOW(rdma_get_remote_ece(server, &ece));
	printf("ECE %#x %d\n", ece.vendor_id, ece.options);
	SHOW(rdma_accept(server, &(struct rdma_conn_param){.qp_num = 0x4321}));
	show_event(near);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		attr.qp_state = state;
		SHOW(rdma_init_qp_attr(client, &attr, &mask));
		printf("mask %#x peer %#x\n", mask, attr.dest_qp_num);
	}
	SHOW(rdma_establish(client));
	show_event(far);
	rdma_destroy_id(client);
	show_event(far);
	rdma_destroy_id(server);
}

static struct rdma_cm_id *ask(enum rdma_port_space ps, int port)
{
	struct rdma_cm_id *client = with_qp(client_for(ps, port));

	MUST(rdma_connect(client, &(struct rdma_conn_param){0}) == 0);
	return client;
}

static void refusing(enum rdma_port_space ps)
{
	struct rdma_cm_id *server;

	ask(ps, PORT + 1);
	rdma_destroy_ep(show_event(near));

	ask(ps, PORT);
	server = show_event(far);
	SHOW(rdma_reject(server, "not today", 10));
	rdma_destroy_ep(show_event(near));
	rdma_destroy_id(server);

	ask(ps, PORT);
	rdma_destroy_id(show_event(far));
	rdma_destroy_ep(show_event(near));
}

static void giving_up(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *client = ask(RDMA_PS_TCP, PORT), *server = show_event(far);

	/* By the time that a later request is refused, the server has heard. It gets no event. */
	rdma_destroy_ep(client);
	ask(RDMA_PS_TCP, PORT + 1);
	rdma_destroy_ep(show_event(near));
	printf("readable: %d\n", is_readable(far, 0));
	SHOW(rdma_accept(server, &(struct rdma_conn_param){.qp_num = 7}));
	rdma_destroy_id(server);

	ask(RDMA_PS_TCP, PORT);
	MUST(is_readable(far, RESOLVE_MS));
	rdma_destroy_id(listener);
	rdma_destroy_ep(show_event(near));
}

static void datagrams(void)
{
	struct rdma_cm_id *listener = listen_at(far, RDMA_PS_UDP, at(own_ip, PORT), 0);
	struct rdma_cm_id *client = ask(RDMA_PS_UDP, PORT), *server = with_qp(show_event(far));

	SHOW(rdma_accept(server, &(struct rdma_conn_param){"welcome", 8, .qp_num = 0}));
	show_event(near);
	rdma_destroy_ep(client);
	rdma_destroy_ep(server);
	refusing(RDMA_PS_UDP);
	rdma_destroy_id(listener);
}

static void synchronous(void)
{
	struct ibv_qp_init_attr attr = {.cap = {1, 1, 1, 1, 0}};
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	SHOW(rdma_getaddrinfo(own_ip, "7471", &(struct rdma_addrinfo){.ai_port_space = RDMA_PS_TCP},
			      &info));
	printf("family %d, QP type %d, lengths %d and %d\n", info->ai_family, info->ai_qp_type,
	       info->ai_src_len, info->ai_dst_len);
	SHOW(rdma_create_ep(&id, info, NULL, &attr));
	SHOW(rdma_connect(id, NULL));
	rdma_destroy_ep(id);
	rdma_freeaddrinfo(info);
}

int main(int argc, char **argv)
{
	MUST(argc == 3);
	setlinebuf(stdout);
	own_ip = argv[1];
	near = new_channel();
	far = new_channel();
	binding();
	resolving(argv[2]);
	channels();
	synchronous();

	struct rdma_cm_id *listener = listen_at(far, RDMA_PS_TCP, at("::", PORT), 0);

	connecting();
	connecting_with_no_qp();
	refusing(RDMA_PS_TCP);
	giving_up(listener);
	datagrams();
	rdma_destroy_event_channel(near);
	rdma_destroy_event_channel(far);
	return 0;
}
