/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/as_responder.h"

#include <errno.h>
#include <stdlib.h>

#include "wire/aeth.h"

int as_responder_open(struct as_responder *responder, struct host *host,
		      const struct conversation *conversation, const struct stream *stream,
		      struct verdict *verdict)
{
	*responder = (struct as_responder){
		.role = {verdict, "responder"},
		.host = host,
		.stream = stream,
		.mtu = conversation->mtu,
		.buffers = calloc(stream->message_count + 1, sizeof(*responder->buffers)),
	};
	if (grants_open(&responder->grants, host, stream) || !responder->buffers)
		return -ENOMEM;
	return responses_open(&responder->responses, &responder->role, stream,
			      &conversation->script);
}

void as_responder_close(struct as_responder *responder)
{
	for (uint32_t i = 0; i < responder->prepared; i++)
		free(responder->buffers[i]);
	free((void *)responder->buffers);
	responses_close(&responder->responses);
	grants_close(&responder->grants);
}

static bool takes_receive(const struct message *message)
{
	return message_end(message)->traits & (IS_SEND | HAS_IMMEDIATE);
}

static bool is_refused(const struct message *message)
{
	return message->status != IBV_WC_SUCCESS;
}

/* The usual reason to refuse a SEND: its buffer ends just short of the packet that got the NAK. */
static uint32_t buffer_length(const struct as_responder *responder, const struct message *message)
{
	const struct stream *stream = responder->stream;
	uint32_t len;

	if (!(message_traits(message) & IS_SEND))
		return 0;
	if (!is_refused(message) || message->status == IBV_WC_REM_ACCESS_ERR)
		return message->length;
	len = stream_slot(stream, stream->refusal)->request->packet.payload_len;
	return RTE_MIN(message->length,
		       (stream_rel_psn(stream, stream->refusal) - message->rel_psn) *
				       responder->mtu +
			       len - (len > 0));
}

/* The RNR NAK for the message, if one is still to come. */
static const struct record *coming_rnr_nak(const struct stream *stream,
					   const struct message *message,
					   const struct record *request)
{
	const uint32_t rel_psn =
		message->rel_psn + (message_traits(message) & IS_SEND ? 0 : message->psns - 1);
	const struct record *nak = stream->slots[rel_psn].rnr_nak;

	return nak && nak->turn > request->turn ? nak : NULL;
}

/* Posts receives up to the request's own message, but none that the recorded host still lacked. */
static void post_receives(struct as_responder *responder, const struct record *request,
			  const struct message *last)
{
	const struct stream *stream = responder->stream;

	for (; &stream->messages[responder->prepared] <= last; responder->prepared++) {
		const struct message *message = &stream->messages[responder->prepared];
		const struct record *nak = coming_rnr_nak(stream, message, request);
		uint8_t **buffer = &responder->buffers[responder->prepared];

		if (nak) {
			host_modify(responder->host,
				    &(struct abi_modify){
					    IBV_QP_MIN_RNR_TIMER,
					    {.min_rnr_timer = aeth_code(record_nak(nak))}});
			return;
		}
		if (!takes_receive(message))
			continue;
		*buffer = poisoned_copy(message->data, buffer_length(responder, message));
		if (*buffer)
			host_post_receive(responder->host, responder->prepared, *buffer,
					  buffer_length(responder, message));
		else
			responder->host->error = -ENOMEM;
	}
}

/* Returns the memory that the message names, unless that is to be refused. */
static uint8_t *arrange_access(struct as_responder *responder, const struct message *message,
			       bool in_sequence)
{
	if (!is_refused(message))
		return grants_enable(&responder->grants, message);
	if (in_sequence && message->status == IBV_WC_REM_ACCESS_ERR)
		grants_disable(&responder->grants, message);
	else if (in_sequence && !(message_traits(message) & IS_SEND))
		host_modify(responder->host, &(struct abi_modify){.mask = IBV_QP_ACCESS_FLAGS});
	return NULL;
}

static uint32_t psns_taken(const struct as_responder *responder)
{
	return psn_distance(responder->stream->first_psn,
			    responder->host->qp.responder.expected_psn);
}

static void deliver(struct as_responder *responder, const struct record *request)
{
	responder->responses.arrival = request;
	host_deliver(responder->host, request);
	responses_progress(&responder->responses, psns_taken(responder),
			   responder->host->qp.responder.msn);
}

static void deliver_write(struct as_responder *responder, const struct record *request,
			  const struct message *message, uint8_t *memory)
{
	const struct packet *packet = &request->packet;
	const uint32_t rel_psn = stream_rel_psn(responder->stream, request);
	const uint64_t offset = (uint64_t)(rel_psn - message->rel_psn) * responder->mtu;
	const bool checked =
		rel_psn == psns_taken(responder) && offset + packet->payload_len <= message->length;

	if (checked)
		poison(memory + offset, packet->payload, packet->payload_len);
	deliver(responder, request);
	/* Packets from the reorder buffer may have written over it since. */
	if (checked && psns_taken(responder) == rel_psn + 1)
		compare_bytes(&responder->role, request, "the memory written", packet->payload,
			      memory + offset, packet->payload_len);
}

/* Sets the word to what the recorded response returned. A duplicate must leave it unchanged. */
static void deliver_atomic(struct as_responder *responder, const struct record *request,
			   const struct message *message, uint8_t *memory)
{
	const struct headers *headers = &request->packet.headers;
	const bool executes = message->rel_psn == psns_taken(responder);
	uint64_t word;

	if (executes)
		memcpy(memory, message->data, sizeof(word));
	memcpy(&word, memory, sizeof(word));
	if (executes && headers->opcode == OP_FETCH_ADD)
		word += headers->operand;
	else if (executes && word == headers->compare)
		word = headers->operand;
	deliver(responder, request);
	compare_bytes(&responder->role, request, "the word after the atomic", (uint8_t *)&word,
		      memory, sizeof(word));
}

void as_responder_deliver(struct as_responder *responder, const struct record *request)
{
	const struct slot *slot = stream_slot(responder->stream, request);
	const struct message *message = slot ? slot->message : NULL;
	const uint32_t traits = message ? message_traits(message) & request->packet.traits : 0;
	uint8_t *memory = NULL;

	if (message) {
		post_receives(responder, request, message);
		memory = arrange_access(responder, message,
					stream_rel_psn(responder->stream, request) ==
						psns_taken(responder));
	}
	if (memory && (traits & IS_READ))
		memcpy(memory, message->data, message->length);

	if (memory && (traits & (IS_WRITE | IS_ATOMIC_WRITE)))
		deliver_write(responder, request, message, memory);
	else if (memory && (traits & IS_ATOMIC))
		deliver_atomic(responder, request, message, memory);
	else
		deliver(responder, request);
}

/* The next message that is to complete a receive, or NULL. */
static const struct message *next_received(struct as_responder *responder)
{
	const struct stream *stream = responder->stream;

	while (responder->completed < stream->message_count &&
	       !takes_receive(&stream->messages[responder->completed]))
		responder->completed++;
	return responder->completed < stream->message_count
		       ? &stream->messages[responder->completed]
		       : NULL;
}

struct abi_cqe as_responder_expects(const struct message *message, uint64_t wr_id)
{
	const struct packet *end = message_end(message);
	struct abi_cqe expected = {
		.wr_id = wr_id,
		.opcode = end->traits & IS_SEND ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
		.byte_len = message->length,
	};

	if (end->traits & (HAS_IMMEDIATE | HAS_IETH)) {
		expected.flags = end->traits & HAS_IETH ? IBV_WC_WITH_INV : IBV_WC_WITH_IMM;
		expected.immediate = end->headers.immediate;
	}
	return expected;
}

static void differ_at_stray(struct as_responder *responder)
{
	const struct stream *stream = responder->stream;

	role_mismatch(&responder->role, stream->stray, describe(stream->stray),
		      phrase("a responder that expects PSN 0x%06x",
			     psn_add(stream->first_psn, stream->psns)));
}

void as_responder_completed(struct as_responder *responder, const struct abi_cqe *got)
{
	const struct message *message = next_received(responder);
	const uint32_t index = responder->completed++;
	const struct abi_cqe expected = as_responder_expects(message, index);

	/* The wire does not tell with which error the recorded host ended a receive. */
	if (got->status != IBV_WC_SUCCESS && (!message->ends || is_refused(message)))
		return;
	/* UC has dropped a message with a hole, and given its buffer to the next. */
	if (!message->last && responder->stream->stray)
		differ_at_stray(responder);
	else if (compare_completions(&responder->role, message->first, &expected, got))
		compare_bytes(&responder->role, message->first, "the message received",
			      message->data, responder->buffers[index],
			      buffer_length(responder, message));
}

void as_responder_finish(struct as_responder *responder)
{
	const struct stream *stream = responder->stream;
	const struct message *open = next_received(responder);

	if (open && open->ends && !is_refused(open))
		role_mismatch(&responder->role, open->first,
			      phrase("a completion for %s", describe(open->first).text),
			      describe(NULL));
	else if (stream->stray)
		differ_at_stray(responder);
	else if (!stream->refusal && psns_taken(responder) < stream->covered)
		role_mismatch(&responder->role, stream->slots[psns_taken(responder)].message->first,
			      phrase("this message to be taken"), phrase("a message dropped"));
}
