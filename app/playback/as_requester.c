/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/as_requester.h"

#include <errno.h>
#include <stdlib.h>

#include "wire/aeth.h"

/* How many timers may run out before we conclude that the transport will not act. */
#define WAITS_MAX 1024
#define RETRIES_MAX 7U
#define TIMEOUT_UNIT_NS 4096
#define TIMEOUT_CODE_MAX 31U

int as_requester_open(struct as_requester *requester, struct host *host,
		      const struct stream *stream, uint32_t mtu, struct verdict *verdict)
{
	*requester = (struct as_requester){
		.role = {verdict, "requester"},
		.host = host,
		.stream = stream,
		.mtu = mtu,
		.buffers = calloc(stream->message_count + 1, sizeof(*requester->buffers)),
	};
	host->first_msn = stream->first_msn;
	return requester->buffers ? 0 : -ENOMEM;
}

void as_requester_close(struct as_requester *requester)
{
	for (uint32_t i = 0; i < requester->posted; i++)
		free(requester->buffers[i]);
	free((void *)requester->buffers);
}

/* A requester whose last copy of a packet got an RNR NAK, or silence, has run out of retries. */
void as_requester_infer_retries(struct as_requester *requester, struct ibv_qp_attr *attr)
{
	const struct slot *open = &requester->stream->slots[requester->stream->covered];

	attr->retry_cnt = RETRIES_MAX;
	attr->rnr_retry = RETRIES_MAX;
	if (!open->message || open->copies > RETRIES_MAX + 1)
		return;
	if (requester->stream->unacknowledged) {
		const uint64_t interval =
			(open->last_request->time_ns - open->request->time_ns) / (open->copies - 1);

		attr->timeout =
			RTE_MIN(rte_fls_u64(interval / TIMEOUT_UNIT_NS / 2 | 1), TIMEOUT_CODE_MAX);
		attr->retry_cnt = open->copies - 1;
		requester->final_status = IBV_WC_RETRY_EXC_ERR;
	} else if (open->rnr_nak && open->rnr_naks == open->copies && open->copies <= RETRIES_MAX) {
		attr->rnr_retry = open->copies - 1;
		requester->final_status = IBV_WC_RNR_RETRY_EXC_ERR;
	}
}

static const struct verb {
	uint32_t traits; /* that the message's last packet has */
	uint8_t wr_opcode;
	uint8_t wc_opcode;
} verbs[] = {
	{IS_SEND | HAS_IMMEDIATE, IBV_WR_SEND_WITH_IMM, IBV_WC_SEND},
	{IS_SEND | HAS_IETH, IBV_WR_SEND_WITH_INV, IBV_WC_SEND},
	{IS_SEND, IBV_WR_SEND, IBV_WC_SEND},
	{IS_ATOMIC_WRITE, IBV_WR_ATOMIC_WRITE, IBV_WC_ATOMIC_WRITE},
	{IS_WRITE | HAS_IMMEDIATE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE},
	{IS_WRITE, IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE},
	{IS_READ, IBV_WR_RDMA_READ, IBV_WC_RDMA_READ},
	{0, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD},
};

static struct verb verb_of(const struct message *message)
{
	const struct packet *end = message_end(message);
	const struct verb *verb = verbs;

	if (end->headers.opcode == OP_COMPARE_SWAP)
		return (struct verb){0, IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP};
	while ((end->traits & verb->traits) != verb->traits)
		verb++;
	return *verb;
}

static struct abi_send_wqe work_request(const struct message *message, uint32_t index)
{
	const struct record *first = message->first;
	const struct headers *head = &first->packet.headers;
	const struct headers *end = &message_end(message)->headers;
	const bool swaps = head->opcode == OP_COMPARE_SWAP;
	struct abi_send_wqe request = {
		.wr_id = index,
		.opcode = verb_of(message).wr_opcode,
		.flags = end->solicited ? IBV_SEND_SOLICITED : 0,
		.immediate = end->immediate,
	};

	if (message_traits(message) & HAS_DETH) {
		memcpy(request.datagram.address.dgid, &first->packet.dst,
		       sizeof(first->packet.dst));
		memcpy(request.datagram.address.dmac, first->bytes, MAC_LEN);
		request.datagram.qpn = head->dest_qpn;
		request.datagram.qkey = head->qkey;
	} else {
		request.remote.va = head->va;
		request.remote.rkey = head->rkey;
		request.remote.compare_add = swaps ? head->compare : head->operand;
		request.remote.swap = head->operand;
	}
	return request;
}

static void post_next(struct as_requester *requester)
{
	const uint32_t index = requester->posted++;
	const struct message *message = &requester->stream->messages[index];
	const struct abi_send_wqe request = work_request(message, index);
	uint8_t *data = message->data;

	if (message_traits(message) & (IS_READ | IS_ATOMIC)) {
		data = requester->buffers[index] = poisoned_copy(message->data, message->length);
		if (!data) {
			requester->host->error = -ENOMEM;
			return;
		}
	}
	host_post_send(requester->host, &request, data, message->length);
	host_run(requester->host);
}

/* The recorded request for a relative PSN. Within a READ it is that READ, for only the rest. */
static const struct record *recorded_at(const struct as_requester *requester, uint32_t rel_psn,
					struct packet *packet)
{
	const struct slot *slot = &requester->stream->slots[rel_psn];
	const struct message *message = slot->message;
	const struct record *record =
		message_traits(message) & IS_READ ? message->first : slot->request;

	*packet = record->packet;
	if (message_traits(message) & IS_READ) {
		const uint32_t skipped = rel_psn - message->rel_psn;

		packet->headers.psn = psn_add(packet->headers.psn, skipped);
		packet->headers.va += (uint64_t)skipped * requester->mtu;
		packet->headers.length -= skipped * requester->mtu;
	}
	return record;
}

/* A request may ask for a part of a READ: to fill a gap, or because the whole is too long. */
static void allow_part(const struct as_requester *requester, struct packet *rest,
		       const struct packet *request)
{
	const uint32_t length = request->headers.length;

	if ((rest->traits & IS_READ) && length && length < rest->headers.length &&
	    length % requester->mtu == 0)
		rest->headers.length = length;
}

void as_requester_sent(struct as_requester *requester, const struct record *ours)
{
	const struct stream *stream = requester->stream;
	const uint32_t rel_psn = stream_rel_psn(stream, ours);
	const struct message *message;
	const struct record *record;
	struct packet expected;

	if (rel_psn >= stream->psns) {
		message = &stream->messages[requester->posted - 1];
		/* Only the rest of a message that the capture cuts off can't be compared. */
		if (message->last)
			role_mismatch(&requester->role, message->last,
				      phrase("no packet after this one"), describe(ours));
		return;
	}
	message = stream->slots[rel_psn].message;
	record = recorded_at(requester, rel_psn, &expected);
	allow_part(requester, &expected, &ours->packet);
	compare_packets(&requester->role, record, &expected, &ours->packet);
	if (rel_psn < requester->sent) {
		requester->resent = true;
		return;
	}
	if (rel_psn > requester->sent)
		role_mismatch(&requester->role, recorded_at(requester, requester->sent, &expected),
			      describe(stream->slots[requester->sent].request), describe(ours));
	requester->sent = rel_psn + (ours->packet.traits & IS_READ
					     ? qp_packet_count(&requester->host->qp,
							       ours->packet.headers.length)
					     : 1);
	requester->role.verdict->frames +=
		rel_psn == message->rel_psn || !(ours->packet.traits & IS_READ);
}

static bool has_failed(const struct as_requester *requester)
{
	return requester->host->qp.state == IBV_QPS_ERR;
}

/* Ours was compared with the first copy, so a later copy must say the same as that. */
static void check_repeat(struct as_requester *requester, const struct record *request)
{
	const uint32_t rel_psn = stream_rel_psn(requester->stream, request);
	struct packet ours;

	recorded_at(requester, rel_psn, &ours);
	allow_part(requester, &ours, &request->packet);
	compare_packets(&requester->role, request, &request->packet, &ours);
	requester->role.verdict->frames++;
	if (rel_psn < requester->acknowledged || rel_psn >= requester->sent)
		return;
	for (unsigned int i = 0; i < WAITS_MAX && !requester->resent && host_wait(requester->host);
	     i++)
		continue;
	if (!requester->resent && !has_failed(requester))
		role_mismatch(&requester->role, request, describe(request),
			      phrase("nothing sent again"));
}

void as_requester_expect(struct as_requester *requester, const struct record *request)
{
	const struct stream *stream = requester->stream;
	const struct slot *slot = stream_slot(stream, request);

	if (request == stream->stray)
		role_mismatch(
			&requester->role, request, describe(request),
			phrase("PSN 0x%06x next, for which the capture has no packet that fits",
			       psn_add(stream->first_psn, stream->psns)));
	if (!slot || !slot->message)
		return;
	while (&stream->messages[requester->posted] <= slot->message)
		post_next(requester);
	if (request != slot->request ||
	    (request != slot->message->first && (message_traits(slot->message) & IS_READ)))
		check_repeat(requester, request);
}

static void note_progress(struct as_requester *requester, uint32_t psns)
{
	if (psns > requester->acknowledged) {
		requester->acknowledged = psns;
		requester->resent = false;
	}
}

/* ACKs are cumulative, so one can be split where our window is smaller than the recorded one. */
static void acknowledge_early(struct as_requester *requester, const struct record *response)
{
	const struct stream *stream = requester->stream;
	struct headers headers = response->packet.headers;
	struct record *ack;

	headers.opcode = OP_ACK;
	headers.syndrome = AETH_ACK_NO_CREDITS;
	headers.psn = psn_add(stream->first_psn, requester->sent - 1);
	headers.msn =
		(stream->first_msn + stream_messages_within(stream, requester->sent)) & MSN_MASK;
	note_progress(requester, requester->sent);
	ack = record_like(response, &headers);
	if (ack)
		host_deliver(requester->host, ack);
	else
		requester->host->error = -ENOMEM;
	free(ack);
}

/* Our window, our credits or our rate may hold back what the recorded host had sent by now. */
static bool catch_up(struct as_requester *requester, uint32_t psns, const struct record *response)
{
	unsigned int waits = 0;

	while (requester->sent < psns) {
		const uint32_t before = requester->sent;

		if (response && requester->acknowledged < before)
			acknowledge_early(requester, response);
		else if (waits++ == WAITS_MAX || !host_wait(requester->host))
			return false;
		if (requester->sent != before)
			waits = 0;
	}
	return true;
}

static void require_sent(struct as_requester *requester, uint32_t psns,
			 const struct record *response)
{
	struct packet packet;

	if (!catch_up(requester, psns, response) && !has_failed(requester)) {
		const struct record *missing = recorded_at(requester, requester->sent, &packet);

		role_mismatch(&requester->role, missing, describe(missing), describe(NULL));
	}
}

void as_requester_deliver(struct as_requester *requester, const struct record *response)
{
	const struct stream *stream = requester->stream;
	const uint32_t reach = stream_reach(stream, response);

	if (reach > stream->psns) {
		role_mismatch(&requester->role, response,
			      phrase("a request that this answers: %s", describe(response).text),
			      phrase("none with that PSN"));
		return;
	}
	require_sent(requester, RTE_MIN(stream_rel_psn(stream, response) + 1, stream->psns),
		     response);
	if (record_nak(response)) {
		note_progress(requester, reach);
		requester->resent = false;
	}
	host_deliver(requester->host, response);
	/* Data moves a READ along only if it follows on from the last. */
	if (response->packet.headers.opcode == OP_ACK || reach == requester->acknowledged + 1)
		note_progress(requester, reach);
}

void as_requester_completed(struct as_requester *requester, const struct abi_cqe *got)
{
	const uint32_t index = requester->completed++;
	const struct message *message = &requester->stream->messages[index];
	struct abi_cqe expected = {
		.wr_id = index,
		.status = message->status,
		.opcode = verb_of(message).wc_opcode,
		.byte_len = message->length,
	};

	note_progress(requester, message->rel_psn + message->psns);
	if (!message->ends) {
		if (!requester->final_status)
			return;
		expected.status = requester->final_status;
		requester->final_status = IBV_WC_SUCCESS;
	}
	if (compare_completions(&requester->role, message->first, &expected, got) &&
	    requester->buffers[index] && got->status == IBV_WC_SUCCESS)
		compare_bytes(&requester->role, message->first, "the data returned", message->data,
			      requester->buffers[index], message->length);
}

void as_requester_finish(struct as_requester *requester)
{
	const struct stream *stream = requester->stream;
	const struct message *open;

	require_sent(requester, RTE_MIN(stream->covered + 1, stream->psns), NULL);
	for (unsigned int i = 0; i < WAITS_MAX && requester->final_status == IBV_WC_RETRY_EXC_ERR &&
				 host_wait(requester->host);
	     i++)
		continue;
	open = &stream->messages[requester->completed];
	if (requester->completed < stream->message_count && (open->ends || requester->final_status))
		role_mismatch(&requester->role, open->first,
			      phrase("a completion for %s", describe(open->first).text),
			      describe(NULL));
}
