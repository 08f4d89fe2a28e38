/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * uroce inside a DPDK application, on the application's own lcores and ports. Build with
 * `pkg-config --cflags --libs uroce-dpdk`, which links the shared DPDK.
 *
 * The application starts EAL and its ports as usual, starts the engine, and calls uroce_dpdk_poll()
 * where it would call rte_eth_rx_burst(). It then opens the device as any program does, with
 * <uroce/uroce.h> or verbs. The engine reaches all of its registered memory directly.
 */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mbuf;
struct uroce_dpdk;

/* Zero is the default of every field, and `reserved` must be zero: fill it with an initializer. */
struct uroce_dpdk_options {
	/*
	 * uroced's options, a word each, ending in NULL; copied by the call. --cores and EAL's
	 * arguments are refused. `--port ethdev:ID` names a port that the application has started:
	 * its receive buffers must each hold a whole frame, and MBUF_FAST_FREE must be off.
	 */
	const char *const *arguments;
	/* Gets the reason for a failed start, and later notices from a thread of the engine's. */
	void (*log)(const char *line);
	/* 1 by default. Worker N receives and transmits on queue N of each port that has one. */
	uint32_t workers;
	uint32_t reserved[11];
};

/*
 * After rte_eal_init(). Starts one thread, which serves the control socket and takes no signals.
 * `options` may be NULL. Returns 0 or a negative errno: -EBUSY if the process has an engine
 * already, -EINVAL for a bad option or port, -ENOMEM.
 */
int uroce_dpdk_start(const struct uroce_dpdk_options *options, struct uroce_dpdk **engine);

/*
 * Runs one round of a worker and never blocks. RDMA makes progress only in these calls, so keep
 * calling for every worker, each from one thread at a time. Between its calls, that thread may
 * transmit on the worker's queues.
 *
 * Stores up to `room` received packets that are not RoCE, and returns how many. They are the
 * caller's, and their `port` says where they came from. Those that don't fit wait for the next
 * call, and in time hold up the queue. If `others` is NULL they are freed.
 */
uint16_t uroce_dpdk_poll(struct uroce_dpdk *engine, uint32_t worker, struct rte_mbuf **others,
			 uint16_t room);

/*
 * Close the device and end all polling first. This stops each `ethdev:` port with
 * rte_eth_dev_stop(), since its queues may hold the engine's buffers; the port is then the
 * application's to start again or close. `engine` may be NULL.
 */
void uroce_dpdk_stop(struct uroce_dpdk *engine);

#ifdef __cplusplus
}
#endif
