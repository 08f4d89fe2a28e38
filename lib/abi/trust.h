/* SPDX-License-Identifier: BSD-3-Clause */
/* Which users' daemons may get a process's memory, and where their sockets are by default. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/socket.h>

#define ABI_SYSTEM_FOLDER "/run/uroce"
#define ABI_TRUSTED_UID_VARIABLE "UROCE_TRUSTED_UID"

/*
 * True for our own user, for root, for the service's user, to whom root has given the system's
 * folder, and for the user whose number is in UROCE_TRUSTED_UID.
 */
bool abi_trusts_user(uid_t uid);

/* Who holds the other end of a connected Unix socket. All members are -1 if that is unknown. */
struct ucred abi_peer(int socket);
bool abi_trusts_peer(int socket);

/*
 * This user's default folder, which may not exist: $XDG_RUNTIME_DIR/uroce, or /tmp/uroce-UID if
 * that variable names nothing that this user can use.
 */
void abi_user_folder(char path[PATH_MAX]);

/*
 * Anyone can create a name in /tmp first. Returns 0 if `path` is a folder of this user's that
 * nobody else can write, -EPERM if it is anything else, or another negative errno, such as -ENOENT.
 */
int abi_check_folder(const char *path);

/* The same, after creating the folder if it is missing. */
int abi_make_folder(const char *path);
