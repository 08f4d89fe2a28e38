/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim/handshake.h"

#include "sim/random.h"
#include "support/unit.h"

#define SERVICE_ID 0x01061234

static uint32_t next_random(void *arg)
{
	return (uint32_t)random_next(&((struct handshake_end *)arg)->handshake->random);
}

static void send_mad(void *arg, const struct abi_address *to, const uint8_t mad[CM_MAD_LEN])
{
	const struct handshake_end *end = arg;
	const struct node *node = end->endpoint->node;
	const struct headers headers = gsi_headers(0);
	uint8_t frame[FRAME_MAX];
	struct path path;

	assert_true(path_init(&path, &node->transport.link, to, GSI_QPN, GSI_QPN));
	fabric_send(end->handshake->fabric, node, frame,
		    packet_build(frame, &path.underlay, &headers, mad, CM_MAD_LEN));
}

static void receive_mad(struct node *node, const struct packet *packet)
{
	const struct handshake_end *end = node->owner;

	cm_receive(end->cm, node->transport.now, &end->path, packet->payload, packet->payload_len);
}

static struct cm_listener *find_listener(void *arg, const struct cm_target *target __rte_unused,
					 const struct abi_cm_terms *terms __rte_unused)
{
	return &((struct handshake_end *)arg)->handshake->listener;
}

static void *requested(void *arg, struct cm_listener *listener __rte_unused,
		       struct cm_connection *connection,
		       const struct abi_cm_terms *terms __rte_unused)
{
	struct handshake_end *end = arg;

	assert_null(end->connection);
	end->connection = connection;
	end->must_answer = true;
	return end;
}

static void note_event(void *owner, const struct cm_event *event)
{
	struct handshake_end *end = owner;

	if (event->type == CM_EVENT_REPLY) {
		assert_false(end->must_answer || end->established);
		end->must_answer = true;
	} else if (event->type == CM_EVENT_ESTABLISHED) {
		assert_false(end->established);
		end->established = true;
	} else if (event->type == CM_EVENT_DISCONNECTED) {
		assert_false(end->disconnected);
		end->disconnected = true;
	} else {
		assert_int_equal(event->type, CM_EVENT_TIMEWAIT_EXIT);
	}
}

static struct abi_cm_terms terms_of(const struct handshake_end *end)
{
	return (struct abi_cm_terms){
		.qpn = end->endpoint->qp.qpn,
		.responder_resources = 4,
		.initiator_depth = 4,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
}

void handshake_start(struct handshake *handshake, struct fabric *fabric, struct endpoint *ends[2],
		     enum ibv_mtu mtu, uint64_t seed)
{
	struct handshake_end *client = &handshake->ends[0];
	struct abi_cm_terms terms;
	unsigned int narrow;

	*handshake = (struct handshake){.fabric = fabric, .random = seed, .listener.backlog = 1};
	narrow = random_below(&handshake->random, 2);
	for (unsigned int side = 0; side < 2; side++) {
		struct handshake_end *end = &handshake->ends[side];
		struct node *node = ends[side]->node;
		const struct cm_hooks hooks = {end,	      next_random, send_mad,
					       find_listener, requested,   note_event};

		*end = (struct handshake_end){.handshake = handshake, .endpoint = ends[side]};
		end->path = (struct cm_path){node->transport.link.gids[0].addr,
					     node_address(ends[!side]->node),
					     side == narrow ? mtu : IBV_MTU_4096, 14};
		end->cm = cm_create(&hooks, (uint8_t[CM_GUID_LEN]){(uint8_t)node->number});
		node->on_management = receive_mad;
		node->owner = end;
	}
	terms = terms_of(client);
	assert_int_equal(cm_connect(client->cm, fabric->now,
				    &(struct cm_target){client->path, SERVICE_ID, IBV_QPT_RC},
				    &terms, client, &client->connection),
			 0);
}

static void ready_qp(const struct handshake_end *end)
{
	struct abi_modify modify;

	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		assert_int_equal(cm_qp_attr(end->connection, state, &modify), 0);
		endpoint_modify(end->endpoint, &modify.attr, modify.mask, &end->path.remote);
	}
}

static void answer(struct handshake_end *end, uint64_t now)
{
	const struct abi_cm_terms terms = terms_of(end);

	end->must_answer = false;
	ready_qp(end);
	if (end == &end->handshake->ends[0]) {
		assert_int_equal(cm_establish(end->connection), 0);
		end->established = true;
	} else {
		cm_claim(end->connection);
		assert_int_equal(cm_accept(end->connection, now, &terms), 0);
	}
}

uint64_t handshake_run(struct handshake *handshake)
{
	uint64_t next = UINT64_MAX;

	for (unsigned int side = 0; handshake->fabric && side < 2; side++) {
		struct handshake_end *end = &handshake->ends[side];
		const uint64_t now = handshake->fabric->now;

		cm_expire(end->cm, now);
		if (end->must_answer)
			answer(end, now);
		if (end->disconnected && end->connection) {
			cm_disconnect(end->connection, now);
			cm_close(end->connection, now);
			end->connection = NULL;
		}
		next = RTE_MIN(next, cm_deadline(end->cm));
	}
	return next;
}

void handshake_part(struct handshake *handshake)
{
	const uint32_t sides = handshake->fabric ? 1 + random_below(&handshake->random, 3) : 0;

	for (unsigned int side = 0; side < 2; side++) {
		if (sides & 1U << side)
			assert_int_equal(cm_disconnect(handshake->ends[side].connection,
						       handshake->fabric->now),
					 0);
	}
}

void handshake_finish(struct handshake *handshake)
{
	for (unsigned int side = 0; handshake->fabric && side < 2; side++) {
		assert_true(handshake->ends[side].disconnected);
		assert_int_equal(cm_connection_count(handshake->ends[side].cm), 0);
		cm_destroy(handshake->ends[side].cm);
	}
}
