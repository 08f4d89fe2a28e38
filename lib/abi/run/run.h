/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A run is a program that `uroce run` has started, with its descendants. Their environment holds a
 * random number, which their requests carry. `uroce run` names the same in ABI_FOLLOW_RUN, and
 * then gets the log's lines about them, and shares a struct abi_run with the engine.
 *
 * An engine inside a program has only the one run. It logs to the program's standard error, and
 * finds the struct in a file beside its socket.
 */
#pragma once

#include <stdint.h>

#define ABI_RUN_VARIABLE "UROCE_RUN"
#define ABI_RUN_SUFFIX ".run"
#define ABI_RUN_PROBES 8
#define ABI_RUN_LINE_MAX 384

/* How far a program has come towards using the device. */
enum abi_milestone {
	ABI_LISTED_DEVICES,
	ABI_OPENED_DEVICE,
	ABI_CREATED_QP,
	ABI_CONNECTED_QP,
	ABI_MOVED_DATA, /* a QP has sent a packet, or received a payload */
	ABI_MILESTONES,
};

/* Only the engine writes it. */
struct abi_run {
	_Atomic uint32_t reached; /* a bit for each enum abi_milestone */
	_Atomic uint32_t probe_count;
	/* The latest refusals that programs often provoke on purpose, as a ring of log lines. */
	char probes[ABI_RUN_PROBES][ABI_RUN_LINE_MAX];
};
