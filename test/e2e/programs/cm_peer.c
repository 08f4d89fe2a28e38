/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * cm_peer serve|call IP PORT COUNT [TOS]   COUNT connections in a row, each with a message each way
 * cm_peer hold|stay IP PORT                serve, or call, and stay connected until the peer goes
 * cm_peer deaf IP PORT BACKLOG             listen, and fetch nothing until standard input ends
 * cm_peer look IP PORT                     look up a datagram service
 * cm_peer offer IP PORT                    answer one look-up
 *
 * An event that it did not hope for ends it with status 1, and is named on standard error.
 */
#include <dirent.h>
#include <malloc.h>

#include "cm_steps.h"

static struct rdma_event_channel *channel;
static char line[100]; /* for standard output, off the heap that we measure */

static void receive(struct rdma_cm_id *id)
{
	struct ibv_wc wc;

	MUST(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
}

static struct rdma_cm_id *accept_one(struct rdma_event_channel *own)
{
	struct rdma_cm_id *id = with_qp(expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST));

	/* The next request may overtake this connection's last event. */
	MUST(rdma_migrate_id(id, own) == 0);
	post_empty_receive(id);
	MUST(rdma_accept(id, NULL) == 0);
	expect(own, RDMA_CM_EVENT_ESTABLISHED);
	receive(id);
	send_empty(id);
	return id;
}

static struct rdma_cm_id *call_one(struct sockaddr *address, uint8_t tos)
{
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

	MUST(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)) == 0);
	post_empty_receive(with_qp(resolve(id, address)));
	MUST(rdma_connect(id, NULL) == 0);
	expect(channel, RDMA_CM_EVENT_ESTABLISHED);
	send_empty(id);
	receive(id);
	return id;
}

static void hang_up(struct rdma_cm_id *id, bool first)
{
	MUST(!first || rdma_disconnect(id) == 0);
	expect(id->channel, RDMA_CM_EVENT_DISCONNECTED);
	MUST(first || rdma_disconnect(id) == 0);
	rdma_destroy_ep(id);
}

static void report_use(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int descriptors = 0;

	MUST(folder != NULL);
	while (readdir(folder))
		descriptors++;
	closedir(folder);
	printf("descriptors %d heap %zu\n", descriptors, mallinfo2().uordblks);
}

/* The server hangs up, for only it knows when the last acknowledgement has come. */
static void repeat(bool serving, struct sockaddr *address, int count, uint8_t tos)
{
	for (int i = 1; i <= count; i++) {
		struct rdma_event_channel *own = serving ? new_channel() : NULL;

		hang_up(serving ? accept_one(own) : call_one(address, tos), serving);
		if (own)
			rdma_destroy_event_channel(own);
		if (i == count / 10 || i == count)
			report_use();
	}
}

static void stay(struct rdma_cm_id *id)
{
	printf("connected, MTU %d\n", 128 << query_qp(id).path_mtu);
	hang_up(id, false);
}

static void look_up(bool serving, struct sockaddr *address)
{
	struct rdma_cm_id *id;

	if (serving) {
		id = with_qp(expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST));
		MUST(rdma_accept(id, NULL) == 0);
	} else {
		id = with_qp(resolve(new_id(channel, RDMA_PS_UDP), address));
		MUST(rdma_connect(id, NULL) == 0);
		expect(channel, RDMA_CM_EVENT_ESTABLISHED);
	}
	rdma_destroy_ep(id);
}

static bool is(const char *mode, const char *one, const char *other)
{
	return strcmp(mode, one) == 0 || strcmp(mode, other) == 0;
}

int main(int argc, char **argv)
{
	MUST(argc >= 4);

	const char *mode = argv[1];
	const bool datagram = is(mode, "offer", "look");
	const bool serving = is(mode, "serve", "hold") || is(mode, "deaf", "offer");
	const int count = argc > 4 ? number(argv[4]) : 0;
	struct sockaddr *address = at(argv[2], number(argv[3]));
	struct rdma_cm_id *listener = NULL;

	setvbuf(stdout, line, _IOLBF, sizeof(line));
	channel = new_channel();
	if (serving)
		listener = listen_at(channel, datagram ? RDMA_PS_UDP : RDMA_PS_TCP, address, count);
	if (datagram)
		look_up(serving, address);
	else if (is(mode, "serve", "call"))
		repeat(serving, address, count, argc > 5 ? number(argv[5]) : 0);
	else if (is(mode, "hold", "stay"))
		stay(serving ? accept_one(channel) : call_one(address, 0));
	else
		MUST(getchar() == EOF);
	if (listener)
		rdma_destroy_id(listener);
	rdma_destroy_event_channel(channel);
	return 0;
}
