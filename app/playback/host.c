/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/host.h"

#include <errno.h>
#include <stdlib.h>

#include "transport/core/frame.h"

/* For a QP that no frame names, such as a UC sender's. */
#define SOME_QPN 2U
/* A capture's clock may jump by years, and a QP that waits for ever probes all the while. */
#define TIMERS_PER_ADVANCE 1024

/* Asynchronous events are ignored: the completions show the same errors. */
static void ignore_event(struct event_sink *sink __rte_unused, uint32_t handle __rte_unused,
			 uint32_t type __rte_unused)
{
}

static void *queue_memory(size_t size)
{
	void *memory = aligned_alloc(CACHE_LINE, RTE_ALIGN_CEIL(size, CACHE_LINE));

	return memory ? memset(memory, 0, size) : NULL;
}

static void set_link(struct transport *transport, const struct host_config *config)
{
	transport->now = RTE_MAX(config->now, UINT64_C(1));
	transport->link = (struct link){
		.roce_mtu = ROCE_MTU_MAX,
		.gid_count = 1,
		.gids = {{true, config->vlan_tci & VLAN_ID_MASK, config->self->address}},
	};
	memcpy(transport->link.mac, config->self->mac, MAC_LEN);
}

int host_open(struct host *host, const struct host_config *config)
{
	struct machine *machine = config->machine;
	const uint32_t depth = config->requests + 1;
	struct abi_cq_ring *completions = queue_memory(abi_cq_ring_size(2 * depth));
	const struct qp_config qp = {
		.transport = &machine->transport,
		.type = config->type,
		.scope = {&machine->keys, &machine->domain,
			  config->self->qpn ? config->self->qpn : SOME_QPN},
		.signal_all = true,
		.cap = {.max_send_wr = depth,
			.max_recv_wr = depth,
			.max_send_sge = 1,
			.max_recv_sge = 1},
		.send_cq = &host->cq,
		.recv_cq = &host->cq,
		.send_memory = queue_memory(abi_work_queue_size(depth, abi_send_stride(1, 0))),
		.recv_memory = queue_memory(abi_work_queue_size(depth, abi_recv_stride(1))),
		.events.sink = &host->sink,
	};

	*host = (struct host){
		.machine = machine,
		.hooks = config->hooks,
		.peer = config->peer,
		.cq = {.ring = &host->ring, .events.sink = &host->sink},
		.sink.post = ignore_event,
		.error = completions && qp.send_memory && qp.recv_memory ? 0 : -ENOMEM,
	};
	set_link(&machine->transport, config);
	cq_ring_init(&host->ring, completions, 2 * depth);
	qp_init(&host->qp, &qp);
	return host->error;
}

void host_close(struct host *host)
{
	if (host->qp.state != IBV_QPS_RESET)
		qp_reset(&host->qp);
	free(host->qp.sq.shared);
	free(host->qp.own_rq.first.shared);
	free(host->ring.shared);
}

struct abi_address host_peer_address(const struct host *host)
{
	struct abi_address address = {0};

	memcpy(address.dgid, host->peer->address.bytes, sizeof(address.dgid));
	memcpy(address.dmac, host->peer->mac, MAC_LEN);
	return address;
}

const char *host_modify(struct host *host, const struct abi_modify *modify)
{
	const struct ibv_qp_attr *attr = &modify->attr;
	const char *refusal = qp_check_modify(&host->qp, attr, modify->mask);
	struct abi_address address = host_peer_address(host);
	struct path path = {0};

	address.hop_limit = attr->ah_attr.grh.hop_limit;
	address.traffic_class = attr->ah_attr.grh.traffic_class;
	address.flow_label = attr->ah_attr.grh.flow_label;
	address.sl = attr->ah_attr.sl;
	if (!refusal && (modify->mask & IBV_QP_AV) &&
	    !path_init(&path, &host->machine->transport.link, &address, host->qp.qpn,
		       attr->dest_qp_num))
		refusal = "the two addresses are of different families";
	if (!refusal)
		qp_modify(&host->qp, attr, modify->mask, &path);
	return refusal;
}

static void fill_slot(const struct host *host, uint8_t *slot, const void *head, size_t head_len,
		      const void *buffer, uint32_t len)
{
	const struct ibv_sge sge = {(uintptr_t)buffer, len, host->machine->everything.entry.key};

	memcpy(slot, head, head_len);
	memcpy(slot + head_len, &sge, sizeof(sge));
}

void host_post_send(struct host *host, const struct abi_send_wqe *request, void *data, uint32_t len)
{
	const struct send_queue *queue = &host->qp.sq;
	struct abi_send_wqe head = *request;

	head.num_sge = 1;
	fill_slot(host, queue->shared->slots + (size_t)(host->sends & queue->mask) * queue->stride,
		  &head, sizeof(head), data, len);
	if (abi_work_queue_publish(queue->shared, ++host->sends))
		qp_doorbell(&host->qp);
}

void host_post_receive(struct host *host, uint64_t wr_id, void *buffer, uint32_t len)
{
	const struct recv_ring *ring = host->qp.rq->ring;
	const struct abi_recv_wqe head = {.wr_id = wr_id, .num_sge = 1};

	fill_slot(host, ring->shared->slots + (size_t)(host->receives & ring->mask) * ring->stride,
		  &head, sizeof(head), buffer, len);
	abi_work_queue_publish(ring->shared, ++host->receives);
}

void host_send_mad(struct host *host, const struct abi_address *to, const uint8_t *mad)
{
	struct transport *transport = &host->machine->transport;
	const struct headers headers = gsi_headers(host->gsi_psn++);
	struct path path;

	if (transport_room(transport) && path_init(&path, &transport->link, to, GSI_QPN, GSI_QPN))
		frame_send_copy(transport, &path, &headers, mad, CM_MAD_LEN);
}

static void report(struct host *host, const uint8_t *frame, uint32_t len, bool sent)
{
	struct record *record = record_of_frame(frame, len, host_now(host));

	if (!record)
		host->error = -ENOMEM;
	/* A multicast's copy for our own QPs is no frame on the wire. */
	else if (!sent || !ip_is_multicast(&record->packet.dst) ||
		 !host->machine->transport.to_port.count)
		host->hooks.frame(host->hooks.arg, record, sent);
	free(record);
}

static bool take_frames(struct host *host, struct frame_queue *queue)
{
	const uint32_t count = queue->count;

	queue->count = 0;
	for (uint32_t i = 0; i < count; i++)
		report(host, rte_pktmbuf_mtod(queue->frames[i], uint8_t *),
		       queue->frames[i]->data_len, true);
	rte_pktmbuf_free_bulk(queue->frames, count);
	return count > 0;
}

static bool poll_completions(struct host *host)
{
	struct abi_cq_ring *queue = host->ring.shared;
	const uint32_t before = host->polled;

	while (queue->slots[host->polled & host->ring.mask].stamp == host->polled + 1) {
		const struct abi_cqe *completion = &queue->slots[host->polled++ & host->ring.mask];

		/* A small message travels in its completion, for the client to copy. */
		if (completion->deliver_to)
			memcpy((void *)(uintptr_t)completion->deliver_to, completion->data,
			       completion->byte_len);
		host->hooks.completed(host->hooks.arg, completion);
	}
	queue->consumed = host->polled;
	return host->polled != before;
}

static bool take_output(struct host *host)
{
	struct transport *transport = &host->machine->transport;
	bool any;

	transport_flush_reads(transport);
	any = take_frames(host, &transport->to_self);
	any |= take_frames(host, &transport->to_port);
	return poll_completions(host) || any;
}

void host_run(struct host *host)
{
	bool again;

	take_output(host);
	do
		again = qp_transmit(&host->qp, TX_BATCH);
	while (take_output(host) && again);
}

static void dispatch(struct host *host, struct packet *packet)
{
	const struct cm_path origin = {packet->dst, host_peer_address(host), IBV_MTU_4096, 0};

	if ((packet->traits & HAS_AETH) && !is_sack(&packet->headers))
		packet->headers.msn = (packet->headers.msn - host->first_msn) & MSN_MASK;
	if (packet->headers.dest_qpn == host->qp.qpn)
		qp_receive(&host->qp, packet);
	else if (packet->headers.dest_qpn == GSI_QPN && host->cm)
		cm_receive(host->cm, host_now(host), &origin, packet->payload, packet->payload_len);
}

void host_deliver(struct host *host, const struct record *record)
{
	struct transport *transport = &host->machine->transport;
	struct rte_mbuf *frame = rte_pktmbuf_alloc(host->machine->pools.large_frames);
	char *bytes = frame ? rte_pktmbuf_append(frame, (uint16_t)record->len) : NULL;
	struct packet packet;

	if (bytes) {
		memcpy(bytes, record->bytes, record->len);
		report(host, record->bytes, record->len, false);
		/* So that an answer is later than its cause. */
		transport->now++;
		if (transport_parse(transport, frame, &packet) &&
		    transport_verify(transport, &packet))
			dispatch(host, &packet);
		transport_flush_writes(transport);
	} else {
		host->error = -ENOMEM;
	}
	rte_pktmbuf_free(frame);
	host_run(host);
}

static uint64_t next_deadline(const struct host *host)
{
	const uint64_t qp = qp_deadline(&host->qp);

	return RTE_MIN(qp ? qp : CM_NEVER, host->cm ? cm_deadline(host->cm) : CM_NEVER);
}

static void set_clock(struct host *host, uint64_t time_ns)
{
	host->machine->transport.now = RTE_MAX(host_now(host), time_ns);
}

bool host_wait(struct host *host)
{
	const uint64_t deadline = next_deadline(host);

	if (deadline == CM_NEVER)
		return false;
	set_clock(host, deadline);
	qp_expire(&host->qp);
	if (host->cm)
		cm_expire(host->cm, host_now(host));
	host_run(host);
	return true;
}

void host_advance(struct host *host, uint64_t time_ns)
{
	for (unsigned int i = 0; i < TIMERS_PER_ADVANCE && next_deadline(host) <= time_ns; i++)
		host_wait(host);
	set_clock(host, time_ns);
}
