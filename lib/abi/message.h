/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages with descriptors attached, and where the daemon listens for them. */
#pragma once

#include <stddef.h>
#include <sys/types.h>
#include <sys/un.h>

#include "abi/limits.h"
#include "abi/trust.h"

#define ABI_FDS_MAX (2 + LIMIT_WORKERS)
#define ABI_SOCKET_NAME "uroced.sock"
#define ABI_SYSTEM_SOCKET ABI_SYSTEM_FOLDER "/" ABI_SOCKET_NAME

struct abi_fds {
	unsigned int count;
	int list[ABI_FDS_MAX];
};

/* `fds` may be NULL. Returns 0 or a negative errno, and never raises SIGPIPE. */
int abi_message_send(int socket, const void *message, size_t len, const struct abi_fds *fds);

/*
 * Returns the message's full length, which may exceed `size`; 0 when the peer has gone; or a
 * negative errno. The caller owns the descriptors, which close on exec.
 */
ssize_t abi_message_receive(int socket, void *message, size_t size, struct abi_fds *fds);

void abi_fds_close(struct abi_fds *fds);

/*
 * Fills those of descriptors 0 to 2 that are closed, so that none of ours gets the program's
 * output. Reading and writing them still fails with EBADF, and exec closes them again.
 */
void abi_reserve_standard_fds(void);

/*
 * The socket that this user's daemon listens on unless told otherwise: UROCE_SOCKET, else the
 * system's for root, else one in abi_user_folder(). Returns 0 or a negative errno.
 */
int abi_default_socket(struct sockaddr_un *address);

/*
 * Names the same socket through a descriptor for its folder, which is opened with `flags` and stays
 * open. Others can read the name that a socket is bound to, and this one tells them nothing.
 * Returns 0 or a negative errno.
 */
int abi_hide_folder(struct sockaddr_un *address, int flags);

/* Expands a leading ~, and returns as abi_expand_home() does. */
int abi_socket_address(struct sockaddr_un *address, const char *path);
