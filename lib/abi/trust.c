/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/trust.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool abi_trusts_user(uid_t uid)
{
	const char *chosen = secure_getenv(ABI_TRUSTED_UID_VARIABLE);
	struct stat folder;
	char number[16];

	snprintf(number, sizeof(number), "%u", uid);
	return uid == geteuid() || uid == 0 || (chosen && strcmp(chosen, number) == 0) ||
	       (stat(ABI_SYSTEM_FOLDER, &folder) == 0 && folder.st_uid == uid);
}

struct ucred abi_peer(int socket)
{
	struct ucred peer = {-1, -1, -1};

	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	return peer;
}

bool abi_trusts_peer(int socket)
{
	const uid_t uid = abi_peer(socket).uid;

	return uid != (uid_t)-1 && abi_trusts_user(uid);
}

/* su, and sudo -E, leave the first user's XDG_RUNTIME_DIR in the environment. */
static bool is_ours_to_use(const char *path)
{
	struct stat folder;

	if (geteuid() != 0)
		return eaccess(path, W_OK | X_OK) == 0;
	return stat(path, &folder) == 0 && folder.st_uid == 0;
}

void abi_user_folder(char path[PATH_MAX])
{
	const char *runtime = secure_getenv("XDG_RUNTIME_DIR");

	if (runtime && is_ours_to_use(runtime))
		snprintf(path, PATH_MAX, "%s/uroce", runtime);
	else
		snprintf(path, PATH_MAX, "/tmp/uroce-%u", geteuid());
}

int abi_check_folder(const char *path)
{
	struct stat folder;

	if (lstat(path, &folder) < 0)
		return -errno;
	if (!S_ISDIR(folder.st_mode) || folder.st_uid != geteuid() ||
	    (folder.st_mode & (S_IWGRP | S_IWOTH)))
		return -EPERM;
	return 0;
}

int abi_make_folder(const char *path)
{
	return mkdir(path, 0755) < 0 && errno != EEXIST ? -errno : abi_check_folder(path);
}
