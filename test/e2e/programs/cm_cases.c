/* SPDX-License-Identifier: BSD-3-Clause */
/* cm_cases CASE OWN_IP: what uroce's librdmacm promises beyond the transcript that Linux gave. */
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uroce/rdma_cma.h>

#include "cm_steps.h"
#include "newer.h"

#define PORT 7471
#define THREADS 4
#define LAST_MESSAGES 50
#define DIALOGUE_TURNS 200
#define UNREAD_EVENTS 1000 /* more than a socket has room for one by one */
#define FAILS(call, error) MUST((call) == -1 && errno == (error))

static const char *own_ip;

struct link {
	struct rdma_event_channel *near, *far;
	struct rdma_cm_id *listener, *client, *server;
};

static struct link prepare(const char *listen_ip, const char *call_ip)
{
	struct link link = {.near = new_channel(), .far = new_channel()};

	link.listener = listen_at(link.far, RDMA_PS_TCP, at(listen_ip, 0), 0);
	link.client = resolve(new_id(link.near, RDMA_PS_TCP),
			      at(call_ip, ntohs(rdma_get_src_port(link.listener))));
	return link;
}

static struct link open_link(const char *listen_ip, const char *call_ip)
{
	struct link link = prepare(listen_ip, call_ip);

	link.server = connect_to_self(link.client, link.far);
	return link;
}

static void close_link(const struct link *link)
{
	rdma_destroy_ep(link->client);
	rdma_destroy_ep(link->server);
	rdma_destroy_id(link->listener);
	rdma_destroy_event_channel(link->near);
	rdma_destroy_event_channel(link->far);
}

static void use_and_close(struct link link)
{
	post_empty_receive(link.server);
	send_empty(link.client);
	close_link(&link);
}

/* Nothing is waited for: each completion must be there by the time of the event that follows it. */
static void last_message(void)
{
	for (int round = 0; round < LAST_MESSAGES; round++) {
		struct link link = open_link(own_ip, own_ip);
		struct ibv_wc wc;

		post_empty_receive(link.server);
		MUST(rdma_post_sendv(link.client, NULL, NULL, 0, 0) == 0);
		MUST(rdma_disconnect(link.client) == 0);
		expect(link.far, RDMA_CM_EVENT_DISCONNECTED);
		MUST(ibv_poll_cq(link.server->recv_cq, 1, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
		close_link(&link);
	}
}

/* The dialogue is long enough for ACKs to be delayed. */
static void last_acknowledgement(void)
{
	struct link link = open_link(own_ip, own_ip);
	struct rdma_cm_id *from = link.client, *to = link.server;
	struct ibv_wc wc;

	for (int turn = 0; turn < DIALOGUE_TURNS; turn++) {
		from = turn % 2 ? link.server : link.client;
		to = turn % 2 ? link.client : link.server;
		post_empty_receive(to);
		MUST(rdma_post_sendv(from, NULL, NULL, 0, 0) == 0);
		while (ibv_poll_cq(to->recv_cq, 1, &wc) == 0)
			continue;
		MUST(ibv_poll_cq(to->send_cq, 1, &wc) == (turn > 0));
	}
	MUST(rdma_disconnect(to) == 0);
	expect(from->channel, RDMA_CM_EVENT_DISCONNECTED);
	MUST(ibv_poll_cq(from->send_cq, 1, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	close_link(&link);
}

static void rnr_timer(void)
{
	struct link link = open_link(own_ip, own_ip);

	MUST(query_qp(link.client).min_rnr_timer == 0 && query_qp(link.server).min_rnr_timer == 0);
	FAILS(rdma_set_min_rnr_timer(link.client, 1), EINVAL);
	FAILS(rdma_set_min_rnr_timer(link.server, 1), EINVAL);
	close_link(&link);

	link = prepare(own_ip, own_ip);
	FAILS(rdma_set_min_rnr_timer(link.client, 32), EINVAL);
	MUST(rdma_set_min_rnr_timer(link.client, 31) == 0);
	MUST(rdma_connect(with_qp(link.client), NULL) == 0);
	FAILS(rdma_set_min_rnr_timer(link.client, 1), EINVAL);
	link.server = with_qp(expect(link.far, RDMA_CM_EVENT_CONNECT_REQUEST));
	MUST(rdma_set_min_rnr_timer(link.server, 12) == 0);
	MUST(rdma_accept(link.server, NULL) == 0);
	expect(link.near, RDMA_CM_EVENT_ESTABLISHED);
	MUST(query_qp(link.client).min_rnr_timer == 31 &&
	     query_qp(link.server).min_rnr_timer == 12);
	close_link(&link);
}

static void addresses(void)
{
	use_and_close(open_link("127.0.0.1", "127.0.0.1"));
	use_and_close(open_link("::1", "::1"));
	use_and_close(open_link("0.0.0.0", "127.0.0.1"));
	use_and_close(open_link("0.0.0.0", "0.0.0.0"));
	use_and_close(open_link("::", own_ip));
}

/* The child tears down all that it inherited, and then connects by itself. */
static void forking(void)
{
	const struct link link = open_link(own_ip, own_ip);
	struct rdma_cm_id *waiting = new_id(link.near, RDMA_PS_TCP);
	struct rdma_cm_event *event;
	int status;

	MUST(rdma_resolve_addr(waiting, NULL, at(own_ip, PORT), RESOLVE_MS) == 0);
	MUST(is_readable(link.near, RESOLVE_MS));
	if (fork() == 0) {
		MUST(rdma_get_cm_event(link.near, &event) == -1);
		MUST(rdma_disconnect(link.client) == -1);
		rdma_destroy_id(waiting);
		close_link(&link);
		use_and_close(open_link(own_ip, own_ip));
		_exit(0);
	}
	MUST(wait(&status) > 0 && status == 0);
	MUST(!is_readable(link.far, 0));
	rdma_destroy_id(expect(link.near, RDMA_CM_EVENT_ADDR_RESOLVED));
	use_and_close(link);
}

static void *connect_often(void *arg)
{
	for (int i = 0; i < 25; i++)
		use_and_close(open_link(own_ip, own_ip));
	return arg;
}

static void *wait_in_vain(void *channel)
{
	return next_event(channel);
}

static void threads(void)
{
	struct rdma_event_channel *quiet = new_channel();
	pthread_t waiter, workers[THREADS];
	void *result;

	MUST(pthread_create(&waiter, NULL, wait_in_vain, quiet) == 0);
	for (int i = 0; i < THREADS; i++)
		MUST(pthread_create(&workers[i], NULL, connect_often, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(workers[i], NULL);
	pthread_cancel(waiter);
	MUST(pthread_join(waiter, &result) == 0 && result == PTHREAD_CANCELED);
	rdma_destroy_event_channel(quiet);

	/* As when rping's event thread loses the race with its clean-up. */
	MUST(pthread_create(&waiter, NULL, wait_in_vain, quiet) == 0);
	pthread_cancel(waiter);
	MUST(pthread_join(waiter, &result) == 0 && result == PTHREAD_CANCELED);
}

static void shared_receive_queue(void)
{
	struct link link = prepare(own_ip, own_ip);
	struct ibv_wc wc;

	MUST(rdma_create_srq(link.client, NULL, &(struct ibv_srq_init_attr){.attr = {4, 1, 0}}) ==
	     0);
	link.server = connect_to_self(link.client, link.far);
	MUST(link.client->qp->srq == link.client->srq);
	post_empty_receive(link.client);
	send_empty(link.server);
	MUST(rdma_get_recv_comp(link.client, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	close_link(&link);
}

static struct rdma_cm_id *uc_endpoint(int flags, struct rdma_event_channel *channel)
{
	const struct rdma_addrinfo hints = {
		.ai_flags = flags, .ai_qp_type = IBV_QPT_UC, .ai_port_space = RDMA_PS_IB};
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	MUST(rdma_getaddrinfo(own_ip, "7471", &hints, &info) == 0);
	MUST(rdma_create_ep(&id, info, NULL, NULL) == 0 && rdma_migrate_id(id, channel) == 0);
	rdma_freeaddrinfo(info);
	return id;
}

static void unreliable_connection(void)
{
	struct link link = {.near = new_channel(), .far = new_channel()};
	struct ibv_wc wc;

	link.listener = uc_endpoint(RAI_PASSIVE, link.far);
	MUST(rdma_listen(link.listener, 0) == 0);
	link.client = uc_endpoint(0, link.near);
	link.server = connect_to_self(link.client, link.far);
	MUST(link.server->qp->qp_type == IBV_QPT_UC);
	post_empty_receive(link.server);
	send_empty(link.client);
	MUST(rdma_get_recv_comp(link.server, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	close_link(&link);
}

/* The test ends the daemon, and closes our input once it has started another. */
static void daemon_ends(void)
{
	const struct link link = open_link(own_ip, own_ip);
	struct rdma_cm_event *event;

	puts("connected");
	fflush(stdout);
	MUST(expect(link.near, RDMA_CM_EVENT_DEVICE_REMOVAL) == link.client);
	FAILS(rdma_get_cm_event(link.near, &event), ENODEV);
	close_link(&link);
	MUST(getchar() == EOF);
	use_and_close(open_link(own_ip, own_ip));
}

static void edges(void)
{
	static struct rdma_cm_id *ids[UNREAD_EVENTS];
	struct rdma_event_channel *channel = new_channel();
	struct epoll_event edge = {.events = EPOLLIN | EPOLLET};
	const int epoll = epoll_create1(0);

	MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, channel->fd, &edge) == 0);
	for (int i = 0; i < UNREAD_EVENTS; i++) {
		if (i == 3 || i == 4)
			MUST(expect(channel, RDMA_CM_EVENT_ADDR_RESOLVED) == ids[i - 3]);
		ids[i] = new_id(channel, RDMA_PS_TCP);
		MUST(epoll_wait(epoll, &edge, 1, 0) == 0);
		MUST(rdma_resolve_addr(ids[i], NULL, at(own_ip, PORT), RESOLVE_MS) == 0);
		MUST(epoll_wait(epoll, &edge, 1, RESOLVE_MS) == 1);
	}
	for (int i = 0; i < UNREAD_EVENTS; i++) {
		MUST(is_readable(channel, 0));
		rdma_destroy_id(ids[i]);
	}
	MUST(!is_readable(channel, 0));
	rdma_destroy_event_channel(channel);
}

/* The numbers are those of rdma-core's newest header. */
static void newer_calls(void)
{
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);
	const uint64_t argument = 0x1122334455667788;
	struct rdma_addrinfo *info;
	struct rdma_cm_event *event;

	FAILS(cm_write_cm_event(id, RDMA_CM_EVENT_ESTABLISHED, 0, 0), EINVAL);
	MUST(cm_write_cm_event(id, 18, 5, argument) == 0);
	event = next_event(channel);
	MUST(event->id == id && (int)event->event == 18 && event->status == 5);
	MUST(memcmp(&event->param, &argument, sizeof(argument)) == 0);
	rdma_ack_cm_event(event);

	FAILS(cm_query_addrinfo(id, &info), ENOENT);
	FAILS(cm_resolve_addrinfo(id, NULL, "1", &(struct rdma_addrinfo){.ai_flags = 0x10}),
	      EOPNOTSUPP);
	FAILS(cm_resolve_addrinfo(id, "x", NULL,
				  &(struct rdma_addrinfo){.ai_flags = RAI_NUMERICHOST}),
	      ENXIO);
	MUST(cm_resolve_addrinfo(id, own_ip, "7471", NULL) == 0);
	FAILS(cm_resolve_addrinfo(id, own_ip, "7471", NULL), EBUSY);
	MUST(expect(channel, 16) == id && !is_readable(channel, 0));
	MUST(cm_query_addrinfo(id, &info) == 0);
	MUST(memcmp(info->ai_dst_addr, at(own_ip, PORT), info->ai_dst_len) == 0);
	rdma_freeaddrinfo(info);
	MUST(cm_resolve_addrinfo(id, own_ip, NULL, NULL) == 0);
	rdma_destroy_id(id);
	rdma_destroy_event_channel(channel);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{"rnr_timer", rnr_timer},
		{"addresses", addresses},
		{"last_message", last_message},
		{"last_acknowledgement", last_acknowledgement},
		{"fork", forking},
		{"threads", threads},
		{"srq", shared_receive_queue},
		{"daemon_ends", daemon_ends},
		{"uc", unreliable_connection},
		{"edges", edges},
		{"newer", newer_calls},
	};

	MUST(argc == 3);
	own_ip = argv[2];
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
