/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rule for waiting, for workers and clients alike:
 *
 *     Poll while work is about to arrive. Otherwise give up the CPU: sleep if whatever brings the
 *     work will signal, and nap if it will not.
 *
 * Programs and workers often share CPUs, so needless polling keeps the awaited thread from running.
 *
 * A worker (datapath/wait.c) takes work to be about to arrive
 *   - for WAIT_POLL_NS after its last work, if it is pinned, and always with --busy-poll;
 *   - for WAIT_POLL_NS after each burst of a stream;
 *   - for WAIT_REPLY_NS after its last work on a CPU that a client has lent it.
 * It never yields, because a yield to a program that spins on memory loses a whole tick. Inside a
 * program, its thread stands by until the program has run no round for WAIT_REPLY_NS, unless
 * the program waits for events. A poll may linger for a WRITE: see datapath/linger.h.
 *
 * A client whose poll finds nothing (client_cq_idle()) does the first of these that applies:
 *   - it returns at once, if it has armed the CQ and so will wait for the event or has other work;
 *   - it keeps the CPU, if it runs the engine itself and that had work within WAIT_WAKEUP_NS;
 *   - it naps, if a daemon has WAIT_BACKLOG_BYTES still to send for it;
 *   - it lends its CPU to the worker, if it has asked for a completion behind
 *     WAIT_BACKLOG_REQUESTS others, or if it has just posted and such loans have paid;
 *   - it yields.
 * A call that may block, such as uroce_poll(), does so for WAIT_REPLY_NS and then sleeps.
 *
 * In a dialogue an ACK waits to leave with the reply, which spares the peer's worker a wake-up: see
 * ack_delay_holds().
 */
#pragma once

#include <stdint.h>

/* About what a sleep and its wake-up cost, and so the shortest nap. */
#define WAIT_WAKEUP_NS 20000ULL
/* A peer that is running replies within this time. */
#define WAIT_REPLY_NS 50000ULL
/* The same for a peer that must be woken first. */
#define WAIT_POLL_NS 100000ULL
/* A silence this long ends a stream or a dialogue. */
#define WAIT_PAUSE_NS 500000ULL
/* What has had no work for this long is idle. It is also the longest nap. */
#define WAIT_IDLE_NS 1000000ULL

/* So many requests in a row, each soon replied to, are a dialogue. */
#define WAIT_DIALOGUE_REPLIES 16
/* So many frames received with no pause and no post are a stream. */
#define WAIT_STREAM_FRAMES 512
/* After so many empty polls, a program spins although it has armed its CQ. */
#define WAIT_ARMED_POLLS 16
#define WAIT_BACKLOG_REQUESTS 16
#define WAIT_BACKLOG_BYTES (1U << 20)
/* A loan or a delayed ACK that does not pay is tried again about once in so many messages. */
#define WAIT_BACKOFF_MAX 1024

/* A nap is a small part of the whole wait, so that it adds little to it. */
static inline uint64_t wait_nap_ns(uint64_t wait_ns)
{
	const uint64_t nap = wait_ns / 16;

	if (nap < WAIT_WAKEUP_NS)
		return WAIT_WAKEUP_NS;
	return nap < WAIT_IDLE_NS ? nap : WAIT_IDLE_NS;
}
