/* SPDX-License-Identifier: BSD-3-Clause */
/* Playing the UD QPs that datagrams went to. Each must arrive whole, behind its IP header. */
#include <errno.h>

#include "playback/as_responder.h"
#include "playback/play.h"

struct as_receiver {
	const struct play_config *config;
	struct role role;
	struct host host;
	const struct record *datagram;
	bool completed;
	uint8_t buffer[GRH_LEN + FRAME_MAX];
};

static void on_frame(void *arg, const struct record *record, bool sent)
{
	struct as_receiver *receiver = arg;

	if (play_transcribe(receiver->config, record, sent))
		receiver->host.error = -ENOMEM;
}

static void on_completion(void *arg, const struct abi_cqe *got)
{
	struct as_receiver *receiver = arg;
	const struct record *datagram = receiver->datagram;
	const struct packet *packet = &datagram->packet;
	const size_t ip_len = ip_is_v4(&packet->src) ? IPV4_LEN : IPV6_LEN;
	const struct message message = {.first = datagram, .length = GRH_LEN + packet->payload_len};
	struct abi_cqe expected = as_responder_expects(&message, 0);

	expected.flags |= IBV_WC_GRH;
	expected.src_qpn = packet->headers.src_qpn;
	receiver->completed = true;
	compare_completions(&receiver->role, datagram, &expected, got);
	compare_bytes(&receiver->role, datagram, "the IP header received", packet->ip,
		      receiver->buffer + GRH_LEN - ip_len, ip_len);
	compare_bytes(&receiver->role, datagram, "the message received", packet->payload,
		      receiver->buffer + GRH_LEN, packet->payload_len);
}

static int receive(struct as_receiver *receiver, const struct record *datagram)
{
	const struct packet *packet = &datagram->packet;
	const struct end self = {.address = packet->dst, .qpn = packet->headers.dest_qpn};
	const struct host_config config = {
		.machine = receiver->config->machine,
		.hooks = {receiver, on_frame, on_completion},
		.type = IBV_QPT_UD,
		.self = &self,
		.peer = &receiver->config->conversation->ends[0],
		.vlan_tci = packet->vlan_tci,
		.requests = 1,
		.now = datagram->time_ns,
	};
	struct host *host = &receiver->host;

	play_count(receiver->config);
	receiver->datagram = datagram;
	receiver->completed = false;
	poison(receiver->buffer + GRH_LEN, packet->payload, packet->payload_len);
	if (!host_open(host, &config) &&
	    !play_ready_qp(host, &(struct ibv_qp_attr){.qkey = packet->headers.qkey})) {
		host_post_receive(host, 0, receiver->buffer, GRH_LEN + packet->payload_len);
		host_deliver(host, datagram);
	}
	if (!receiver->completed)
		role_mismatch(&receiver->role, datagram,
			      phrase("a completion for %s", describe(datagram).text),
			      describe(NULL));
	host_close(host);
	return host->error;
}

int play_datagram_receiver(const struct play_config *config, struct verdict *verdict)
{
	struct as_receiver receiver = {.config = config, .role = {verdict, "receiver"}};
	struct machine *machine = config->machine;
	int result = 0;

	key_table_add(&machine->keys, &machine->everything.entry);
	RECORDS_FOREACH(record, &config->conversation->script) {
		if (!result && ip_equal(&record->packet.dst, &config->address))
			result = receive(&receiver, record);
	}
	key_table_remove(&machine->keys, &machine->everything.entry);
	return result;
}
