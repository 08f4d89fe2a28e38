/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/context.h"

#include <errno.h>

#include "transport/cq.h"
#include "transport/reorder.h"
#include "transport/response.h"
#include "wire/icrc.h"

int lane_init(struct lane *lane, const struct pools *pools)
{
	*lane = (struct lane){
		.now = 1,
		.pools = pools,
		.congestion = {&congestion_dcqcn, CNP_INTERVAL_DEFAULT_NS, CWND_INITIAL},
	};
	/* There is a block for every QP of the kinds that a QP can't do without. */
	if (replay_stocks_init(lane->replay_stocks) ||
	    stock_init(&lane->answer_stock, LIMIT_RD_ATOMIC * sizeof(struct answer), LIMIT_QP) ||
	    stock_init(&lane->peer_stock, sizeof(struct peer_path), LIMIT_QP) ||
	    stock_init(&lane->kept_stock, sizeof(struct kept_packet), KEPT_PACKETS) ||
	    stock_init(&lane->kept_index_stock, sizeof(struct kept_index), KEPT_INDEXES))
		return -ENOMEM;
	return 0;
}

void lane_fini(struct lane *lane)
{
	rte_pktmbuf_free_bulk(lane->to_port.frames, lane->to_port.count);
	rte_pktmbuf_free_bulk(lane->to_self.frames, lane->to_self.count);
	for (unsigned int i = 0; i < REPLAY_SIZES; i++)
		stock_fini(&lane->replay_stocks[i]);
	stock_fini(&lane->peer_stock);
	stock_fini(&lane->kept_stock);
	stock_fini(&lane->kept_index_stock);
	stock_fini(&lane->answer_stock);
}

static bool has_headers(const struct packet *packet)
{
	return packet->bth + opcode_table[packet->headers.opcode].header_len + ICRC_LEN <=
	       packet->ip + packet->ip_len;
}

bool lane_parse(struct lane *lane, const struct rte_mbuf *frame, struct packet *packet)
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

	packet->icrc_verified = frame->ol_flags & lane->link.icrc_good_flag;
	if (likely(result == PARSE_OK))
		return true;
	if (result == PARSE_UNKNOWN_OPCODE || (result == PARSE_BAD_LENGTH && has_headers(packet))) {
		packet->traits = 0;
		packet->payload_len = 0;
		return true;
	}
	lane_count(lane, reasons[result]);
	return false;
}

/* Counts a packet that did not parse. True if an RC responder may have to answer it. */
static bool verify_malformed(struct lane *lane, uint8_t opcode)
{
	lane_count(lane,
		   opcode_table[opcode].name ? COUNTER_rx_bad_length : COUNTER_rx_unknown_opcode);
	return opcode_service(opcode) == SERVICE_RC && !(opcode_traits(opcode) & IS_RESPONSE);
}

bool lane_verify(struct lane *lane, const struct packet *packet)
{
	if (!packet->icrc_verified && unlikely(!icrc_is_valid(packet))) {
		lane_count(lane, COUNTER_rx_bad_icrc);
		return false;
	}
	/* We are a full member of the default partition, which limited members may talk to. */
	if (unlikely((packet->headers.pkey & PKEY_PARTITION_MASK) != PKEY_PARTITION_MASK)) {
		lane_count(lane, COUNTER_rx_bad_pkey);
		return false;
	}
	return likely(packet->traits) || verify_malformed(lane, packet->headers.opcode);
}

void lane_notice(struct lane *lane, const struct cq *cq, const struct cq_ring *ring)
{
	for (uint32_t i = 0; i < lane->notice_count; i++) {
		if (lane->notices[i].ring == ring)
			return;
	}
	if (lane->notice_count == LANE_NOTICES)
		lane_notify(lane);
	lane->notices[lane->notice_count++] = (struct cq_notice){cq, ring};
}

void lane_notify(struct lane *lane)
{
	if (!lane->notice_count)
		return;
	/* The client arms, then polls; we publish, then look at the arming. One sees the other. */
	atomic_thread_fence(memory_order_seq_cst);
	while (lane->notice_count) {
		const struct cq_notice *notice = &lane->notices[--lane->notice_count];

		cq_notify(notice->cq, notice->ring);
	}
}
