/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/capture/tap.h"

#include <time.h>

#include <rte_mbuf.h>

/* In the `port` of an outgoing mbuf, which is offered again and again while the port is full. */
#define ALREADY_RECORDED (RTE_MBUF_PORT_INVALID - 1)

static void copy_frame(struct abi_capture_record *record, const struct rte_mbuf *frame,
		       uint32_t len)
{
	const void *bytes = rte_pktmbuf_read(frame, 0, len, record->bytes);

	/* DPDK copies only what is spread over several mbufs. */
	if (bytes && bytes != record->bytes)
		memcpy(record->bytes, bytes, len);
	record->captured_len = len;
	record->wire_len = frame->pkt_len;
}

static void record_frames(struct tap *tap, struct rte_mbuf **frames, uint32_t count)
{
	const uint64_t read = atomic_load_explicit(&tap->ring->read, memory_order_acquire);
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	for (uint32_t i = 0; i < count; i++) {
		struct abi_capture_record *record = abi_capture_record_at(tap->ring, tap->written);
		const uint32_t len = RTE_MIN(frames[i]->pkt_len, tap->snap_len);

		if (tap->written + abi_capture_record_len(len) - read > ABI_CAPTURE_RING_LEN) {
			tap->missed++;
			continue;
		}
		record->time_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
		copy_frame(record, frames[i], len);
		tap->written += abi_capture_record_len(len);
	}
	atomic_store_explicit(&tap->ring->missed, tap->missed, memory_order_relaxed);
	atomic_store_explicit(&tap->ring->written, tap->written, memory_order_release);
}

static uint16_t tap_receive(struct port_wrapper *wrapper, struct rte_mbuf **frames, uint16_t count,
			    uint16_t room __rte_unused)
{
	if (count)
		record_frames(container_of(wrapper, struct tap, wrapper), frames, count);
	return count;
}

static uint16_t tap_transmit(struct port_wrapper *wrapper, struct rte_mbuf **frames, uint16_t count)
{
	uint16_t old = 0, taken;

	while (old < count && frames[old]->port == ALREADY_RECORDED)
		old++;
	record_frames(container_of(wrapper, struct tap, wrapper), &frames[old], count - old);
	taken = port_wrapper_transmit(wrapper, frames, count);
	for (uint16_t i = taken; i < count; i++)
		frames[i]->port = ALREADY_RECORDED;
	return taken;
}

const struct port_wrapper_ops tap_ops = {
	.stage = PORT_STAGE_OBSERVE,
	.receive = tap_receive,
	.loop_back = tap_receive,
	.transmit = tap_transmit,
};
