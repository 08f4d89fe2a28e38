/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/transport.h"

#include "transport/qp/state.h"
#include "wire/icrc.h"

int transport_init(struct transport *transport, const struct pools *pools)
{
	*transport = (struct transport){
		.now = 1,
		.pools = pools,
		.congestion = {&congestion_dcqcn, CNP_INTERVAL_DEFAULT_NS, CWND_INITIAL},
	};
	/* A slab that a QP can't work without has a block for every QP, so it never runs out. */
	if (replay_slabs_init(transport->replay_slabs) ||
	    slab_init(&transport->resource_slab,
		      LIMIT_RD_ATOMIC * sizeof(struct responder_resource), LIMIT_QP) ||
	    slab_init(&transport->peer_slab, sizeof(struct peer_path), LIMIT_QP) ||
	    slab_init(&transport->reorder_slab, sizeof(struct reorder_packet), REORDER_PACKETS) ||
	    slab_init(&transport->reorder_index_slab, sizeof(struct reorder_index),
		      REORDER_INDEXES))
		return -ENOMEM;
	return 0;
}

void transport_fini(struct transport *transport)
{
	rte_pktmbuf_free_bulk(transport->to_port.frames, transport->to_port.count);
	rte_pktmbuf_free_bulk(transport->to_self.frames, transport->to_self.count);
	for (unsigned int i = 0; i < REPLAY_SIZES; i++)
		slab_fini(&transport->replay_slabs[i]);
	slab_fini(&transport->peer_slab);
	slab_fini(&transport->reorder_slab);
	slab_fini(&transport->reorder_index_slab);
	slab_fini(&transport->resource_slab);
}

static bool has_headers(const struct packet *packet)
{
	return packet->bth + opcode_table[packet->headers.opcode].header_len + ICRC_LEN <=
	       packet->ip + packet->ip_len;
}

bool transport_parse(struct transport *transport, const struct rte_mbuf *frame,
		     struct packet *packet)
{
	static const enum counter reasons[] = {
		[PARSE_NOT_ROCE] = COUNTER_rx_not_roce,
		[PARSE_TRUNCATED] = COUNTER_rx_truncated,
		[PARSE_BAD_LENGTH] = COUNTER_rx_truncated,
		[PARSE_BAD_IP] = COUNTER_rx_bad_ip,
		[PARSE_BAD_IP_CHECKSUM] = COUNTER_rx_bad_ip_checksum,
		[PARSE_BAD_VERSION] = COUNTER_rx_bad_version,
	};
	const bool checked =
		(frame->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_GOOD;
	const enum parse_result result =
		packet_parse(packet, rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, checked);

	packet->icrc_verified = frame->ol_flags & transport->link.icrc_good_flag;
	if (likely(result == PARSE_OK))
		return true;
	if (result == PARSE_UNKNOWN_OPCODE || (result == PARSE_BAD_LENGTH && has_headers(packet))) {
		packet->traits = 0;
		packet->payload_len = 0;
		return true;
	}
	transport_count(transport, reasons[result]);
	return false;
}

/* Counts a packet that did not parse. Returns true if a reliable responder may have to NAK it. */
static bool verify_malformed(struct transport *transport, uint8_t opcode)
{
	transport_count(transport, opcode_table[opcode].name ? COUNTER_rx_bad_length
							     : COUNTER_rx_unknown_opcode);
	return service_is_reliable(opcode_service(opcode)) &&
	       !(opcode_traits(opcode) & IS_RESPONSE);
}

bool transport_verify(struct transport *transport, const struct packet *packet)
{
	if (!packet->icrc_verified && unlikely(!icrc_is_valid(packet))) {
		transport_count(transport, COUNTER_rx_bad_icrc);
		return false;
	}
	/* We are a full member of the default partition, which limited members may talk to. */
	if (unlikely((packet->headers.pkey & PKEY_PARTITION_MASK) != PKEY_PARTITION_MASK)) {
		transport_count(transport, COUNTER_rx_bad_pkey);
		return false;
	}
	return likely(packet->traits) || verify_malformed(transport, packet->headers.opcode);
}
