/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The engine as an object that a program loads. It exports one table, and once started it serves
 * the control protocol on a socket, just as the daemon does.
 *
 * `uroce run --in-process` leaves the object's path in UROCE_ENGINE, the socket's in
 * UROCE_ENGINE_SOCKET, and uroced's options, a word each, in UROCE_ENGINE_0, UROCE_ENGINE_1, ...
 */
#pragma once

#define ABI_EMBED_TABLE "uroce_embed"
#define ABI_EMBED_PATH_VARIABLE "UROCE_ENGINE"
#define ABI_EMBED_SOCKET_VARIABLE "UROCE_ENGINE_SOCKET"
#define ABI_EMBED_WORD_VARIABLE "UROCE_ENGINE_%u"

enum abi_assistance {
	ABI_ASSIST_REFUSED, /* no round was run: another thread is in one */
	ABI_ASSIST_IDLE,    /* there has been no work for a while */
	ABI_ASSIST_BUSY,
};

/* What the program is doing. */
enum abi_occasion {
	ABI_OCCASION_POLL,
	ABI_OCCASION_POST,
	ABI_OCCASION_POST_ARMED, /* it will wait for an event, and run no rounds meanwhile */
};

/* Runs the engine on the calling thread, for one round unless a poll lingers. Never blocks. */
typedef enum abi_assistance abi_assist_fn(enum abi_occasion occasion);

/* Each function reports its own failures on stderr, in the name of `uroce run`. */
struct abi_embed {
	unsigned int version; /* ABI_VERSION */
	/* Checks the options in the environment. Returns 0, or uroced's exit status. */
	int (*check)(void);
	/*
	 * Starts the engine, unless this process has done or tried that. It stops when the process
	 * exits. Returns 0 or a negative errno.
	 */
	int (*start)(void);
	/* NULL unless the engine runs here and the program's threads may run its rounds. */
	abi_assist_fn *(*find_assist)(void);
};
