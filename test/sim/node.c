/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim/node.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "dpdk/eal.h"
#include "mem/mapping.h"
#include "support/unit.h"

#define MAX_SGE 4
#define MAX_INLINE 512
#define FIRST_QPN 0x100

struct pools sim_pools;
struct abi_staging sim_staging;
struct key_table sim_keys;
struct id_table sim_srqs;
static struct address_space own_space;

int sim_start(void **state __rte_unused)
{
	const struct pool_needs needs = {.workers = 1};
	const uint64_t probe = 1;
	const struct address_space_claim claim = {
		getpid(), geteuid(), open("/proc/self/mem", O_RDWR), (uintptr_t)&probe, probe};
	struct error error;

	/* qemu-user has no process_vm, so it takes the file. */
	address_space_open(&own_space, &claim);
	close(claim.mem_file);
	if (eal_start(&(struct eal_config){.memory = pools_memory(needs)}, &error))
		fail_msg("%s", error.text);
	return pools_create(&sim_pools, needs, SOCKET_ID_ANY) || key_table_init(&sim_keys) ||
	       id_table_init(&sim_srqs, 12);
}

int sim_stop(void **state __rte_unused)
{
	id_table_fini(&sim_srqs);
	key_table_fini(&sim_keys);
	pools_destroy(&sim_pools);
	return 0;
}

static void assert_full(struct rte_mempool *pool, void *arg __rte_unused)
{
	if (!rte_mempool_full(pool))
		fail_msg("%u objects are missing from %s", rte_mempool_in_use_count(pool),
			 pool->name);
}

void assert_no_mbuf_leaked(void)
{
	rte_mempool_walk(assert_full, NULL);
}

static void *zeroed(size_t size)
{
	void *memory = aligned_alloc(CACHE_LINE, RTE_ALIGN_CEIL(size, CACHE_LINE));

	assert_non_null(memory);
	return memset(memory, 0, size);
}

static void make_ready(struct peer_share *share)
{
	container_of(share, struct endpoint, qp.share)->ready = true;
}

struct node *node_create(unsigned int number, bool ipv6)
{
	struct node *node = zeroed(sizeof(*node));
	const struct ip_addr v6 = {{0x20, 0x01, 0x0d, 0xb8, [15] = (uint8_t)number}};
	const uint8_t v4[] = {192, 0, 2, (uint8_t)number};

	assert_int_equal(transport_init(&node->transport, &sim_pools), 0);
	node->transport.on_ready = make_ready;
	node->number = number;
	node->xrcd.srqs = &sim_srqs;
	node->domain = (struct domain){&own_space, &sim_staging};
	node->transport.link = (struct link){
		.mac = {2, [5] = (uint8_t)number},
		.roce_mtu = ROCE_MTU_MAX,
		.chains = true,
		.reaches_mapped = true,
		.gid_count = 1,
		.gids = {{.valid = true, .addr = ipv6 ? v6 : ip_from_v4(v4)}},
	};
	return node;
}

static void endpoint_destroy(struct endpoint *endpoint)
{
	qp_reset(&endpoint->qp);
	if (endpoint->qp.xrcd) {
		id_table_set(&sim_srqs, endpoint->xrc_srq.srqn, NULL);
		srq_fini(&endpoint->own_srq);
	}
	free(endpoint->qp.sq.shared);
	free(endpoint->qp.own_rq.first.shared);
	free(endpoint->sends.ring.shared);
	free(endpoint->receives.ring.shared);
	free(endpoint);
}

void node_destroy(struct node *node)
{
	while (node->endpoint_count)
		endpoint_destroy(node->endpoints[--node->endpoint_count]);
	for (unsigned int i = 0; i < REPLAY_SIZES; i++)
		assert_int_equal(node->transport.replay_slabs[i].in_use, 0);
	assert_int_equal(
		node->transport.reorder_slab.in_use + node->transport.reorder_index_slab.in_use, 0);
	assert_int_equal(node->transport.peer_slab.in_use, 0);
	transport_fini(&node->transport);
	free(node);
}

struct abi_address node_address(const struct node *node)
{
	struct abi_address address = {0};

	memcpy(address.dgid, &node->transport.link.gids[0].addr, sizeof(address.dgid));
	memcpy(address.dmac, node->transport.link.mac, MAC_LEN);
	return address;
}

void node_receive(struct node *node, const uint8_t *frame, size_t len)
{
	const struct rte_mbuf mbuf = {.buf_addr = (void *)frame, .data_len = (uint16_t)len};
	struct packet packet;
	uint32_t index;

	if (!transport_parse(&node->transport, &mbuf, &packet) ||
	    !transport_verify(&node->transport, &packet))
		return;
	index = packet.headers.dest_qpn - FIRST_QPN;
	if (index < node->endpoint_count) {
		qp_receive(&node->endpoints[index]->qp, &packet);
		node->endpoints[index]->ready = true;
	} else if (packet.headers.dest_qpn == GSI_QPN && node->on_management) {
		node->on_management(node, &packet);
	}
}

void node_transmit(struct node *node, uint32_t budget)
{
	for (unsigned int i = 0; i < node->endpoint_count; i++) {
		struct endpoint *endpoint = node->endpoints[i];
		const uint64_t deadline = qp_deadline(&endpoint->qp);

		if (deadline && deadline <= node->transport.now) {
			qp_expire(&endpoint->qp);
			endpoint->ready = true;
		}
	}
	for (unsigned int i = 0; i < node->endpoint_count && !node->transport.to_port.count; i++) {
		struct endpoint *endpoint =
			node->endpoints[node->next_turn++ % node->endpoint_count];

		if (endpoint->ready)
			endpoint->ready = qp_transmit(&endpoint->qp, budget);
		assert_in_range(node->transport.to_port.count, 0, budget + endpoint->qp.overran_cq);
	}
	transport_flush_reads(&node->transport);
	transport_notify(&node->transport);
}

bool node_is_ready(const struct node *node)
{
	for (unsigned int i = 0; i < node->endpoint_count; i++) {
		if (node->endpoints[i]->ready)
			return true;
	}
	return false;
}

uint64_t node_deadline(const struct node *node)
{
	uint64_t earliest = UINT64_MAX;

	for (unsigned int i = 0; i < node->endpoint_count; i++) {
		const uint64_t deadline = qp_deadline(&node->endpoints[i]->qp);

		if (deadline && deadline < earliest)
			earliest = deadline;
	}
	return earliest;
}

size_t node_take_frame(struct node *node, uint8_t frame[FRAME_MAX])
{
	struct frame_queue *queue = &node->transport.to_port;
	size_t len = 0;

	if (!queue->count)
		return 0;
	assert_in_range(queue->frames[0]->pkt_len, 1, FRAME_MAX);
	for (const struct rte_mbuf *part = queue->frames[0]; part; part = part->next) {
		memcpy(frame + len, rte_pktmbuf_mtod(part, void *), part->data_len);
		len += part->data_len;
	}
	assert_int_equal(len, queue->frames[0]->pkt_len);
	rte_pktmbuf_free(queue->frames[0]);
	memmove(queue->frames, queue->frames + 1, --queue->count * sizeof(struct rte_mbuf *));
	return len;
}

/* Plain heap memory stands in for a client's segment, so that ASan sees every access to it. */
struct buffer *buffer_create(struct node *node, size_t size, bool mapped, uint32_t access)
{
	struct buffer *buffer = zeroed(sizeof(*buffer));

	buffer->bytes = zeroed(size);
	buffer->region = (struct region){
		.entry.domain = &node->domain,
		.access = access,
		.iova = (uintptr_t)buffer->bytes,
		.length = size,
		.address = (uintptr_t)buffer->bytes,
	};
	if (mapped) {
		buffer->region.mapped = buffer->bytes;
		buffer->region.mapping = mapping_borrow(buffer->bytes, size);
	}
	key_table_add(&sim_keys, &buffer->region.entry);
	buffer->registered = true;
	return buffer;
}

void buffer_deregister(struct buffer *buffer)
{
	if (buffer->registered)
		key_table_remove(&sim_keys, &buffer->region.entry);
	buffer->registered = false;
}

void buffer_destroy(struct buffer *buffer)
{
	buffer_deregister(buffer);
	if (buffer->region.mapping)
		assert_int_equal(rte_mbuf_ext_refcnt_read(&buffer->region.mapping->references),
				 MAPPING_OWNER);
	free(buffer->region.mapping);
	free(buffer->bytes);
	free(buffer);
}

struct ibv_sge buffer_sge(const struct buffer *buffer, size_t offset, uint32_t len)
{
	return (struct ibv_sge){buffer->region.iova + offset, len, buffer->region.entry.key};
}

static void count_event(struct event_sink *sink, uint32_t handle __rte_unused, uint32_t type)
{
	container_of(sink, struct endpoint, sink)->events[type]++;
}

static void client_cq_init(struct client_cq *cq, struct endpoint *endpoint, uint32_t depth)
{
	cq_ring_init(&cq->ring, zeroed(abi_cq_ring_size(depth)), depth);
	cq->cq.ring = &cq->ring;
	cq->cq.events.sink = &endpoint->sink;
}

static struct abi_work_queue *recv_memory(uint32_t depth)
{
	return zeroed(abi_work_queue_size(depth, abi_recv_stride(MAX_SGE)));
}

static void add_xrc_srq(struct endpoint *endpoint, uint32_t depth)
{
	srq_init(&endpoint->own_srq, endpoint->node, depth);
	endpoint->own_srq.events.sink = &endpoint->sink;
	endpoint->xrc_srq = (struct xrc_srq){
		.domain = &endpoint->node->xrcd,
		.srqn = id_table_pick(&sim_srqs),
		.queue = &endpoint->own_srq,
		.cq = &endpoint->receives.cq,
	};
	id_table_set(&sim_srqs, endpoint->xrc_srq.srqn, &endpoint->xrc_srq);
}

struct endpoint *endpoint_create(struct node *node, enum ibv_qp_type type, uint32_t depth,
				 struct recv_queue *srq)
{
	struct endpoint *endpoint = zeroed(sizeof(*endpoint));
	const struct qp_config config = {
		.transport = &node->transport,
		.type = type,
		.scope = {&sim_keys, &node->domain, FIRST_QPN + node->endpoint_count},
		.cap = {depth, depth, MAX_SGE, MAX_SGE, MAX_INLINE},
		.send_cq = &endpoint->sends.cq,
		.recv_cq = &endpoint->receives.cq,
		.srq = srq,
		.send_memory =
			zeroed(abi_work_queue_size(depth, abi_send_stride(MAX_SGE, MAX_INLINE))),
		.recv_memory = srq ? NULL : recv_memory(depth),
		.xrcd = type == IBV_QPT_XRC_RECV ? &node->xrcd : NULL,
		.events.sink = &endpoint->sink,
	};

	assert_true(node->endpoint_count < NODE_ENDPOINTS);
	endpoint->node = node;
	endpoint->sink.post = count_event;
	client_cq_init(&endpoint->sends, endpoint, 2 * depth);
	client_cq_init(&endpoint->receives, endpoint, 2 * depth);
	qp_init(&endpoint->qp, &config);
	if (config.xrcd)
		add_xrc_srq(endpoint, depth);
	node->endpoints[node->endpoint_count++] = endpoint;
	return endpoint;
}

struct ibv_qp_attr endpoint_defaults(void)
{
	return (struct ibv_qp_attr){
		.port_num = 1,
		.qkey = NODE_QKEY,
		.qp_access_flags = ACCESS_REMOTE | ABI_ACCESS_FLUSH_GLOBAL,
		.path_mtu = IBV_MTU_1024,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 12,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
}

void endpoint_modify(struct endpoint *endpoint, const struct ibv_qp_attr *attr, uint32_t mask,
		     const struct abi_address *peer)
{
	struct qp *qp = &endpoint->qp;
	const char *refusal = qp_check_modify(qp, attr, mask);
	struct path path;

	if (refusal)
		fail_msg("%s", refusal);
	if (mask & IBV_QP_AV)
		assert_true(
			path_init(&path, &qp->transport->link, peer, qp->qpn, attr->dest_qp_num));
	qp_modify(qp, attr, mask, &path);
	endpoint->ready = true;
}

void endpoint_move(struct endpoint *endpoint, enum ibv_qp_state state)
{
	endpoint_modify(endpoint, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE, NULL);
}

uint32_t connect_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	const bool datagram = type == IBV_QPT_UD;
	const bool reliable = type != IBV_QPT_UC && !datagram;
	const uint32_t masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				 (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
		[IBV_QPS_RTR] =
			(datagram ? 0
				  : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
			(reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN |
				(reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
						    IBV_QP_MAX_QP_RD_ATOMIC
					  : 0),
	};

	return IBV_QP_STATE | (state <= IBV_QPS_RTS ? masks[state] : 0);
}

void endpoint_connect(struct endpoint *endpoint, const struct abi_address *peer,
		      const struct ibv_qp_attr *wanted)
{
	struct ibv_qp_attr attr = *wanted;

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		endpoint_modify(endpoint, &attr, connect_mask(endpoint->qp.type, attr.qp_state),
				peer);
}

static void publish(struct endpoint *endpoint, struct abi_work_queue *queue)
{
	if (abi_work_queue_publish(queue, queue->produced + 1)) {
		qp_doorbell(&endpoint->qp);
		endpoint->ready = true;
	}
}

void endpoint_post_send(struct endpoint *endpoint, const struct abi_send_wqe *head,
			const void *tail)
{
	const struct send_queue *queue = &endpoint->qp.sq;
	uint8_t *slot = queue->shared->slots +
			(size_t)(queue->shared->produced & queue->mask) * queue->stride;
	const size_t tail_len = head->flags & IBV_SEND_INLINE
					? head->inline_len
					: head->num_sge * sizeof(struct ibv_sge);

	assert_in_range(queue->shared->produced - queue->completed, 0, queue->mask);
	memcpy(slot, head, sizeof(*head));
	if (tail_len && !(head->flags & ABI_SEND_STAGED))
		memcpy(slot + sizeof(*head), tail, tail_len);
	publish(endpoint, queue->shared);
}

void endpoint_post_recv(struct endpoint *endpoint, uint64_t wr_id, const struct ibv_sge *sges,
			uint32_t count)
{
	const struct recv_ring *ring = endpoint_rq(endpoint)->ring;
	uint8_t *slot =
		ring->shared->slots + (size_t)(ring->shared->produced & ring->mask) * ring->stride;
	const struct abi_recv_wqe head = {.wr_id = wr_id, .num_sge = count};

	assert_in_range(ring->shared->produced - ring->shared->consumed, 0, ring->mask);
	memcpy(slot, &head, sizeof(head));
	if (count)
		memcpy(slot + sizeof(head), sges, count * sizeof(*sges));
	publish(endpoint, ring->shared);
}

bool client_cq_poll(struct client_cq *cq, struct abi_cqe *completion)
{
	const struct abi_cqe *slot = &cq->ring.shared->slots[cq->polled & cq->ring.mask];

	if (slot->stamp != cq->polled + 1)
		return false;
	memcpy(completion, slot, sizeof(*completion));
	if (completion->deliver_to)
		memcpy((void *)(uintptr_t)completion->deliver_to, completion->data,
		       completion->byte_len);
	cq->ring.shared->consumed = ++cq->polled;
	return true;
}

void endpoint_keep_busy(struct endpoint *endpoint, enum ibv_wr_opcode opcode,
			const struct buffer *near, const struct buffer *far)
{
	const struct send_queue *queue = &endpoint->qp.sq;
	const struct ibv_sge own = buffer_sge(near, 0, (uint32_t)near->region.length);
	const struct abi_send_wqe wqe = {
		.opcode = (uint8_t)opcode,
		.flags = IBV_SEND_SIGNALED,
		.num_sge = 1,
		.remote = {.va = far->region.iova, .rkey = far->region.entry.key},
	};
	struct abi_cqe completion;

	while (client_cq_poll(&endpoint->sends, &completion))
		assert_int_equal(completion.status, IBV_WC_SUCCESS);
	while (queue->shared->produced - queue->completed < endpoint->qp.attr.cap.max_send_wr)
		endpoint_post_send(endpoint, &wqe, &own);
}

void srq_init(struct recv_queue *srq, struct node *node, uint32_t depth)
{
	recv_queue_init(srq, recv_memory(depth), &(struct key_scope){&sim_keys, &node->domain, 0},
			depth, MAX_SGE);
}

void srq_fini(struct recv_queue *srq)
{
	free(srq->ring->shared);
}
