/* SPDX-License-Identifier: BSD-3-Clause */
/* Two RC QPs of one device, connected to each other, for tests of the library's own behaviour. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "support/unit.h"

#define RIG_DEPTH 8
#define RIG_BYTES 4096
#define RIG_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

#define assert_refused(pointer, error)          \
	do {                                    \
		errno = 0;                      \
		assert_null(pointer);           \
		assert_int_equal(errno, error); \
	} while (0)

/* `sender` completes on `sent`, and `receiver` on `received`, which has a channel. */
extern struct rig {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *sent, *received;
	struct ibv_qp *sender, *receiver;
	struct ibv_mr *mr; /* all of `memory` */
	_Alignas(8) struct {
		char source[RIG_BYTES];
		char target[RIG_BYTES];
	} memory;
} rig;

/* A test may destroy a QP or CQ of the rig, if it stores NULL or another in its place. */
int rig_open(void **state);
int rig_close(void **state);
#define rig_test(function) cmocka_unit_test_setup_teardown(function, rig_open, rig_close)

void skip_if_in_process(void);

struct ibv_context *open_device(void);
struct ibv_ah_attr own_address(uint8_t gid_index);
struct ibv_qp_init_attr qp_attributes(struct ibv_cq *cq);
struct ibv_qp *create_qp(struct ibv_cq *cq);
void connect_to_peer(struct ibv_qp *qp, struct ibv_ah_attr address, uint32_t qpn, enum ibv_mtu mtu);
void connect_qps(struct ibv_qp *a, struct ibv_qp *b);
void move_to(struct ibv_qp *qp, enum ibv_qp_state state);

/* Bytes of the rig's memory. */
struct ibv_sge span(const void *first, uint32_t length);

int post_send(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge, unsigned int flags);
int post_recv(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge);

/* Wait for the next completion. */
struct ibv_wc next_completion(struct ibv_cq *cq);
struct ibv_wc expect(struct ibv_cq *cq, uint64_t id);
void expect_none(struct ibv_cq *cq);

/* Sends a few bytes, and leaves the receive's completion in its CQ. */
void deliver(struct ibv_qp *sender, struct ibv_qp *receiver, uint64_t id);

/* Fails unless a child can open the device and create one object of each kind. */
void assert_room_for_another_process(void);

/* Each runs a group of tests, and returns how many failed. */
int test_queues(void);
int test_memory(void);
int test_events(void);
int test_extended(void);
int test_newer(void);
int test_transfers(void);
int test_srq_resize(void);
int test_staging(void);
int test_xrc(void);
int test_largest(void);
int test_limits(void);
int test_crowd(void);
int test_in_process(void);
int test_stalled_port(void);
int test_daemon_gone(void);
int test_quota(void);
int test_sharing(void);
int test_numbers(void);
int test_scribbling(void);
int test_being_killed(void);
