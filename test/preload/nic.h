/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The test NIC: an ethdev with the habits of real ones, whose wire is the kernel's eth0. Packaged
 * DPDK has no headers for writing a driver, so it takes the place of the public functions.
 *
 * - It frees what it has sent only when its ring is full, and then in batches.
 * - It receives nothing when asked for fewer than four frames, and scatters long ones.
 * - It sends only what rte_eth_tx_prepare() has seen, and learns its MTU only from
 *   rte_eth_dev_set_mtu().
 * - It spreads flows by a hash, and interrupts only while it is asked to.
 * - It reads only DPDK's memory and what has been mapped for it.
 *
 * The harness gives it a folder in sysfs. If that says mlx5_core, it shares eth0 with the kernel
 * and receives only by flow rules. A file that appears there makes it `reset`, `hang` or be
 * `removed`. It aborts when it is misused.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_ethdev.h>

#define NIC_QUEUES 8
#define NIC_RING 256
#define NIC_RANGES 128
#define NIC_RULES 64

#define INSIST(condition) \
	((condition) ? (void)0 : (fprintf(stderr, "test NIC: %s\n", #condition), abort()))

struct nic_queue {
	int socket;
	int interrupt; /* an epoll set with the socket in it */
	struct rte_mempool *pool;
	struct rte_mbuf *sent[NIC_RING];
	unsigned int head, tail;
};

/* The destination's first `bits` bits. An IPv4 address is at the start. */
struct nic_rule {
	bool ipv6;
	unsigned int bits;
	uint8_t dst[16];
};

struct nic {
	pthread_mutex_t lock; /* of the rings, ranges and rules */
	struct rte_eth_conf conf;
	struct rte_ether_addr mac;
	unsigned int ifindex;
	bool bifurcated, isolated, started;
	_Atomic bool dead, hung; /* until it is reset */
	uint16_t mtu;
	unsigned int queue_count, rule_count;
	struct nic_queue queues[NIC_QUEUES];
	struct nic_rule rules[NIC_RULES];
	struct nic_range {
		uintptr_t start, end;
	} ranges[NIC_RANGES];
	_Atomic uint64_t scattered, chains, pfc_priorities;
};

extern struct nic nic;

void nic_start_queues(void);
void nic_stop_queues(void);

/* With the lock held: whether a frame that it has yet to free lies in the range. */
bool nic_holds(struct nic_range range);
