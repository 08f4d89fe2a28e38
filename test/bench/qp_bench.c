/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * WRITEs of 4 KiB on some of many QPs.
 *
 *   qp_bench PORT MILLISECONDS QPS BUSY [HOST]
 *
 * The end with a HOST keeps two WRITEs on each of the first BUSY of QPS QPs, or 256 in all if that
 * is more, and prints Gb/s. They go round one region of the same size whatever the counts, so that
 * only the QPs differ. The other end then checks every byte.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "sim/random.h"
#include "support/peer.h"

#define MESSAGE 4096U
#define REGION (128 * MESSAGE)
#define DEPTH_MIN 2U
#define OUTSTANDING_MIN 256U
#define POLL_BURST 32

struct card {
	uint64_t address;
	uint64_t rkey;
};

static struct ibv_cq *cq;
static struct ibv_mr *mr;
static struct card target;

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void post_write(struct ibv_qp *qp)
{
	static uint32_t offset;
	struct ibv_sge sge = {(uintptr_t)mr->addr + offset, MESSAGE, mr->lkey};
	struct ibv_send_wr wr = {
		.wr_id = (uintptr_t)qp,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = {target.address + offset, (uint32_t)target.rkey},
	};
	struct ibv_send_wr *bad;

	require(!ibv_post_send(qp, &wr, &bad));
	offset = (offset + MESSAGE) % REGION;
}

static unsigned int complete(bool post_again)
{
	struct ibv_wc wcs[POLL_BURST];
	const int count = ibv_poll_cq(cq, POLL_BURST, wcs);

	require(count >= 0);
	for (int i = 0; i < count; i++) {
		if (wcs[i].status != IBV_WC_SUCCESS)
			errx(1, "%s", ibv_wc_status_str(wcs[i].status));
		if (post_again)
			post_write((struct ibv_qp *)(uintptr_t)wcs[i].wr_id);
	}
	return (unsigned int)count;
}

static double gbps_over(double milliseconds)
{
	const double start = now_ms();
	double elapsed;
	uint64_t completed = 0;

	do {
		completed += complete(true);
		elapsed = now_ms() - start;
	} while (elapsed < milliseconds);
	return (double)completed * MESSAGE * 8 / elapsed / 1e6;
}

static void write_for(double milliseconds, struct ibv_qp **qps, unsigned int busy,
		      unsigned int depth)
{
	for (unsigned int i = 0; i < busy * depth; i++)
		post_write(qps[i % busy]);
	gbps_over(milliseconds / 4); /* warms up */
	printf("%.3f\n", gbps_over(milliseconds));
	for (unsigned int left = busy * depth; left;)
		left -= complete(false);
}

static unsigned int positive(const char *text)
{
	const unsigned int number = (unsigned int)strtoul(text, NULL, 10);

	require(number > 0);
	return number;
}

int main(int argc, char **argv)
{
	static _Alignas(MESSAGE) uint64_t memory[REGION / sizeof(uint64_t)];
	unsigned int count, busy, depth;
	uint64_t random = 1;
	struct ibv_qp **qps;
	struct peer peer;

	if (argc < 5)
		errx(2, "usage: qp_bench PORT MILLISECONDS QPS BUSY [HOST]");
	count = positive(argv[3]);
	busy = positive(argv[4]);
	depth = busy * DEPTH_MIN < OUTSTANDING_MIN ? OUTSTANDING_MIN / busy : DEPTH_MIN;
	peer_open(&peer, argv[5], argv[1], 1, 14);
	qps = calloc(count, sizeof(struct ibv_qp *));
	cq = ibv_create_cq(peer.pd->context, (int)(busy * depth), NULL, NULL, 0);
	mr = ibv_reg_mr(peer.pd, memory, REGION, IBV_ACCESS_LOCAL_WRITE | PEER_ACCESS);
	require(qps && cq && mr && busy <= count);
	for (unsigned int i = 0; i < count; i++) {
		struct ibv_qp_init_attr attr = {.send_cq = cq,
						.recv_cq = cq,
						.cap = {i < busy ? depth : 1, 1, 1, 1, 0},
						.qp_type = IBV_QPT_RC};

		qps[i] = ibv_create_qp(peer.pd, &attr);
		require(qps[i]);
		peer_connect(&peer, qps[i]);
	}
	peer_exchange(&peer, &(struct card){(uintptr_t)memory, mr->rkey}, &target, sizeof(target));

	if (argv[5]) {
		for (size_t i = 0; i < REGION / sizeof(uint64_t); i++)
			memory[i] = random_next(&random);
		write_for(positive(argv[2]), qps, busy, depth);
	}
	peer_meet(&peer);
	for (size_t i = 0; !argv[5] && i < REGION / sizeof(uint64_t); i++)
		require(memory[i] == random_next(&random));
	free(qps);
	return 0;
}
