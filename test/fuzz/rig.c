/* SPDX-License-Identifier: BSD-3-Clause */
#include "fuzz/rig.h"

#include <stdlib.h>

#include "transport/qp/xrc.h"

#define GUARD_LEN 256U
#define BUFFER_LEN (GUARD_LEN + RIG_REGION_LEN + GUARD_LEN)
#define PEER_QPN 0x77
#define TURNS_MAX 20000

/* Stands in for any pool that is about to run out. */
static struct rte_mempool *scarce;

void fuzz_start(void)
{
	assert_int_equal(sim_start(NULL), 0);
	scarce = rte_pktmbuf_pool_create(
		"scarce", 1, 0, 0,
		RTE_PKTMBUF_HEADROOM + RTE_MAX((uint32_t)SOURCE_CHUNK, FRAME_MAX), SOCKET_ID_ANY);
	assert_non_null(scarce);
}

void fuzz_stop(void)
{
	rte_mempool_free(scarce);
	sim_stop(NULL);
}

/* ASan can't see what the kernel writes to indirect memory, so each region lies between guards. */
static struct buffer *guarded_buffer(struct node *node, bool mapped, uint32_t access)
{
	struct buffer *buffer = buffer_create(node, BUFFER_LEN, mapped, access);

	buffer->region.iova += GUARD_LEN;
	buffer->region.address += GUARD_LEN;
	buffer->region.length = RIG_REGION_LEN;
	if (mapped)
		buffer->region.mapped += GUARD_LEN;
	return buffer;
}

static void assert_untouched(const uint8_t *bytes, size_t len)
{
	static const uint8_t zeros[BUFFER_LEN];

	assert_true(memcmp(bytes, zeros, len) == 0);
}

static void create_memory(struct rig *rig)
{
	rig->regions[RIG_MAPPED] = guarded_buffer(rig->node, true, ACCESS_ALL);
	rig->regions[RIG_INDIRECT] = guarded_buffer(rig->node, false, ACCESS_ALL);
	rig->regions[RIG_READ_ONLY] =
		guarded_buffer(rig->node, true, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND);
	rig->regions[RIG_FOREIGN] = guarded_buffer(rig->peer, true, ACCESS_ALL);
	rig->regions[RIG_GONE] = guarded_buffer(rig->node, false, ACCESS_ALL);
	rig->regions[RIG_GONE]->region.address = 0;
	for (size_t i = 0; i < COUNT_OF(rig->windows); i++) {
		rig->windows[i] = (struct window){
			.entry = {.domain = &rig->node->domain, .is_window = true},
			.type = IBV_MW_TYPE_1 + i,
		};
		key_table_add(&sim_keys, &rig->windows[i].entry);
	}
}

static void destroy_memory(struct rig *rig)
{
	for (size_t i = 0; i < COUNT_OF(rig->windows); i++)
		key_table_remove(&sim_keys, &rig->windows[i].entry);
	for (enum rig_region i = 0; i < RIG_REGIONS; i++) {
		const uint8_t *bytes = rig->regions[i]->bytes;

		assert_untouched(bytes, i < RIG_READ_ONLY ? GUARD_LEN : BUFFER_LEN);
		assert_untouched(bytes + BUFFER_LEN - GUARD_LEN, GUARD_LEN);
		buffer_destroy(rig->regions[i]);
	}
}

static struct ibv_qp_attr take_attributes(struct input *input)
{
	struct ibv_qp_attr attr = endpoint_defaults();

	attr.dest_qp_num = PEER_QPN;
	attr.path_mtu = IBV_MTU_256 + take_below(input, 5);
	attr.sq_psn = PSN_MASK - take(input, 1);
	attr.rq_psn = PSN_MASK - take(input, 1);
	attr.qp_access_flags = take_mostly(input, attr.qp_access_flags) & attr.qp_access_flags;
	attr.max_rd_atomic = take_mostly(input, 4) % (LIMIT_RD_ATOMIC + 1);
	attr.max_dest_rd_atomic = take_mostly(input, 4) % (LIMIT_RD_ATOMIC + 1);
	attr.timeout = take_mostly(input, attr.timeout) % 32;
	attr.retry_cnt = 7 - take_below(input, 8);
	attr.rnr_retry = 7 - take_below(input, 8);
	return attr;
}

/* Takes the QP from RESET, INIT or RTR up to `goal`. */
static void connect_qp(struct rig *rig, enum ibv_qp_state goal)
{
	const struct abi_address peer = node_address(rig->peer);

	while (rig->qp->state < goal) {
		rig->attr.qp_state = rig->qp->state + 1;
		endpoint_modify(rig->endpoint, &rig->attr,
				connect_mask(rig->qp->type, rig->attr.qp_state), &peer);
	}
}

static void rig_init(struct rig *rig, struct input *input)
{
	static const enum ibv_qp_type types[] = {IBV_QPT_RC,	   IBV_QPT_RC,	    IBV_QPT_UC,
						 IBV_QPT_UD,	   IBV_QPT_RC,	    IBV_QPT_RC,
						 IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV};
	const enum ibv_qp_type type = take_from(input, types);
	const uint32_t depth = 32 >> take_below(input, 6);
	const bool ipv6 = take_flag(input);
	const bool has_srq = take_flag(input) && type <= IBV_QPT_UD;

	*rig = (struct rig){.node = node_create(1, ipv6), .peer = node_create(2, ipv6)};
	rig->pools = sim_pools;
	rig->node->transport.pools = &rig->pools;
	rig->node->transport.link.bits_per_second = 10000000000;
	rig->node->transport.link.chains = !take_flag(input);
	rig->node->transport.link.reaches_mapped =
		rig->node->transport.link.chains && !take_flag(input);
	create_memory(rig);
	srq_init(&rig->srq, rig->node, depth);
	rig->endpoint = endpoint_create(rig->node, type, depth, has_srq ? &rig->srq : NULL);
	rig->qp = &rig->endpoint->qp;
	rig->srq.events.sink = &rig->endpoint->sink;
	rig->endpoint->sends.cq.channel.sink = &rig->endpoint->sink;
	rig->endpoint->receives.cq.channel.sink = &rig->endpoint->sink;
	rig->attr = take_attributes(input);
	connect_qp(rig, IBV_QPS_RTS);
}

uint32_t rig_take_length(struct input *input)
{
	const uint32_t bits = take_below(input, 15);

	return take_below(input, (1U << bits) + 1);
}

uint32_t rig_take_window_key(const struct rig *rig, struct input *input)
{
	const struct window *window = &rig->windows[!take_flag(input)];

	return take_mostly(input, window->binding.bound ? window->binding.key : window->entry.key);
}

struct ibv_sge rig_take_range(const struct rig *rig, struct input *input, uint32_t len)
{
	const uint32_t which = take_below(input, take_rarely(input) ? RIG_REGIONS : RIG_READ_ONLY);
	const uint32_t room = RIG_REGION_LEN - RTE_MIN(len, RIG_REGION_LEN);
	const uint32_t offset = take_flag(input) ? room : take_below(input, room + 1) & ~7U;
	struct ibv_sge range = buffer_sge(rig->regions[which], offset, len);

	if (take_rarely(input)) {
		range.lkey = rig_take_window_key(rig, input);
		range.addr = take_flag(input) ? offset : range.addr;
	}
	/* Just over an edge, where a check that is a little wrong would let it through. */
	if (take_rarely(input)) {
		const uint32_t excess = 1U << take_below(input, 4);

		range.addr +=
			take_flag(input) ? room - offset + excess : -(uint64_t)(offset + excess);
	}
	range.addr = take_mostly(input, range.addr);
	return range;
}

void rig_settle(struct rig *rig)
{
	transport_flush_writes(&rig->node->transport);
	while (rig->burst_len)
		free(rig->burst[--rig->burst_len]);
}

static void take_turn(struct rig *rig, uint32_t budget)
{
	struct frame_queue *to_self = &rig->node->transport.to_self;
	uint8_t frame[FRAME_MAX];
	struct rte_mbuf mbuf = {.buf_addr = frame};
	struct packet packet;

	node_transmit(rig->node, budget);
	while ((mbuf.data_len = (uint16_t)node_take_frame(rig->node, frame))) {
		assert_true(transport_parse(&rig->peer->transport, &mbuf, &packet));
		assert_true(packet.traits || packet.headers.opcode == OPCODE_CNP);
	}
	rte_pktmbuf_free_bulk(to_self->frames, to_self->count);
	to_self->count = 0;
}

void rig_transmit(struct rig *rig, struct input *input)
{
	take_turn(rig, TX_BATCH >> take_below(input, 7));
}

void rig_pass_time(struct rig *rig, struct input *input)
{
	const uint64_t deadline = node_deadline(rig->node);
	struct transport *transport = &rig->node->transport;

	if (take_flag(input) && deadline != UINT64_MAX)
		transport->now = RTE_MAX(transport->now, deadline);
	else
		transport->now += 1ULL << take_below(input, 28);
	rig_transmit(rig, input);
}

static void move_if_allowed(struct rig *rig, enum ibv_qp_state state)
{
	const struct ibv_qp_attr attr = {.qp_state = state, .en_sqd_async_notify = true};
	const uint32_t mask =
		IBV_QP_STATE | (state == IBV_QPS_SQD ? IBV_QP_EN_SQD_ASYNC_NOTIFY : 0);

	if (!qp_check_modify(rig->qp, &attr, mask))
		endpoint_modify(rig->endpoint, &attr, mask, NULL);
}

static void revive(struct rig *rig, struct input *input)
{
	rig->pools = sim_pools;
	if (rig->qp->state == IBV_QPS_ERR)
		endpoint_move(rig->endpoint, IBV_QPS_RESET);
	connect_qp(rig, take_rarely(input) ? IBV_QPS_RTR : IBV_QPS_RTS);
	move_if_allowed(rig, IBV_QPS_RTS);
}

/* An XRC target's SRQ is destroyed, or another gets its number. */
static void toggle_srq(struct rig *rig)
{
	struct xrc_srq *srq = &rig->endpoint->xrc_srq;

	id_table_set(&sim_srqs, srq->srqn, id_table_get(&sim_srqs, srq->srqn) ? NULL : srq);
	xrc_forget_srq(rig->qp, srq);
}

/* What else befalls a QP. Mostly it is revived, if it has failed. */
void rig_disturb(struct rig *rig, struct input *input)
{
	struct rte_mempool **const pools[] = {&rig->pools.sources.filled,
					      &rig->pools.sources.attached,
					      &rig->pools.small_frames, &rig->pools.large_frames};
	const uint32_t choice = take(input, 1);

	if (choice >= 252)
		buffer_deregister(rig->regions[choice % RIG_READ_ONLY]);
	else if (choice == 251 && rig->qp->xrcd)
		toggle_srq(rig);
	else if (choice >= 224)
		move_if_allowed(rig, choice % (IBV_QPS_ERR + 1));
	else if (choice >= 216)
		rig->srq.limit = choice % 8;
	else if (choice >= 184)
		*pools[choice % COUNT_OF(pools)] = scarce;
	else
		revive(rig, input);
}

bool rig_run(struct input *input, rig_step_fn *const steps[], size_t count)
{
	struct rig rig;

	rig_init(&rig, input);
	while (input->left)
		steps[take_below(input, count)](&rig, input);
	rig.pools = sim_pools;
	for (unsigned int turn = 0; node_is_ready(rig.node); turn++) {
		assert_in_range(turn, 0, TURNS_MAX);
		take_turn(&rig, TX_BATCH);
	}
	rig_poll(&rig, input);

	node_destroy(rig.node);
	node_destroy(rig.peer);
	srq_fini(&rig.srq);
	destroy_memory(&rig);
	assert_no_mbuf_leaked();
	return rig.delivered;
}
