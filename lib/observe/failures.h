/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Carries the reasons why QPs fail or stall from the workers, which must never wait, to the control
 * thread. It logs them and keeps the last few failures, since a program soon destroys a failed QP.
 */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "abi/control.h"
#include "base/error.h"
#include "transport/qp/failure.h"
#include "wire/address.h"

#define FAILURES_KEPT 8

struct device;
struct control;

struct failure {
	const struct device *device;
	time_t time;
	pid_t pid;
	uid_t uid;
	uint64_t run;
	char name[16];
	uint32_t qpn;
	bool has_peer;
	uint32_t peer_qpn;
	struct ip_addr peer;
	char why[FAILURE_TEXT_MAX + ABI_REASON_MAX];
};

/* Returns 0 or a negative errno; call failures_close() either way, before the devices close. */
int failures_open(struct control *control, struct error *error);
void failures_close(struct control *control);

/* An age of 0 gives the latest failure. Returns NULL past the oldest that is kept. */
const struct failure *failures_recent(const struct control *control, unsigned int age);
