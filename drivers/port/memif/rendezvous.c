/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/memif/rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/message.h"

#define ENDS 2
#define LISTENER_BYTE ENDS
#define SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

/* In a user namespace the machine's root has another number: that of the root directory's owner. */
static bool is_safe(const char *directory)
{
	struct stat file, root;

	return stat(directory, &file) == 0 && stat("/", &root) == 0 &&
	       (abi_trusts_user(file.st_uid) || file.st_uid == root.st_uid) &&
	       (file.st_mode & (S_IWOTH | S_ISVTX)) != S_IWOTH;
}

int rendezvous_check(const char *path, struct error *error)
{
	struct sockaddr_un address;
	const char *directory;
	struct stat file;

	if (abi_socket_address(&address, path) < 0)
		return error_set(
			error, ENAMETOOLONG,
			"the memif path is too long for a socket; keep it within %zu bytes",
			sizeof(address.sun_path) - 1);
	if (lstat(path, &file) == 0 && !S_ISSOCK(file.st_mode))
		return error_set(error, EEXIST,
				 "%s exists and is not a socket; choose another path", path);
	directory = dirname(address.sun_path);
	if (faccessat(AT_FDCWD, directory, R_OK | W_OK | X_OK, AT_EACCESS) < 0)
		return error_set(error, errno,
				 "can't make a memif socket in %s (%s); choose a directory that "
				 "you can write to",
				 directory, strerror(errno));
	if (!is_safe(directory))
		return error_set(error, EPERM,
				 "others can replace the memif files in %s; choose a directory of "
				 "your own, or a sticky one of root's",
				 directory);
	return 0;
}

static bool lock_bytes(int fd, off_t start, off_t len)
{
	struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = len};

	return fcntl(fd, F_OFD_SETLK, &range) == 0;
}

/* -ESTALE if the last end to leave was removing the file. */
static int claim_end(struct rendezvous *rendezvous, int lock)
{
	struct stat file;

	if (fstat(lock, &file) < 0 || !abi_trusts_user(file.st_uid))
		return -EPERM;
	rendezvous->end = 0;
	while (rendezvous->end < ENDS && !lock_bytes(lock, rendezvous->end, 1))
		rendezvous->end++;
	if (rendezvous->end == ENDS)
		return -EBUSY;
	if (fstat(lock, &file) < 0 || file.st_nlink == 0)
		return -ESTALE;
	rendezvous->lock = lock;
	return 0;
}

int rendezvous_join(struct rendezvous *rendezvous, const char *path, struct error *error)
{
	int result;

	*rendezvous = (struct rendezvous){.lock = -1, .listener = -1};
	abi_socket_address(&rendezvous->address, path);
	(void)snprintf(rendezvous->lock_path, sizeof(rendezvous->lock_path), "%s.lock", path);
	do {
		const int lock = open(rendezvous->lock_path,
				      O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0660);

		result = lock < 0 ? -errno : claim_end(rendezvous, lock);
		if (result && lock >= 0)
			close(lock);
	} while (result == -ESTALE);

	if (result == -EBUSY)
		return error_set(
			error, EBUSY,
			"memif:%s already has both its ends; stop one of their daemons, or "
			"choose another path",
			path);
	if (result == -EPERM)
		return error_set(error, EPERM,
				 "%s.lock belongs to another user; choose another path", path);
	if (result)
		return error_set(error, -result, "can't open %s.lock (%s); choose another path",
				 path, strerror(-result));
	return 0;
}

static void unlink_socket(const struct rendezvous *rendezvous)
{
	struct stat file;

	if (lstat(rendezvous->address.sun_path, &file) == 0 && S_ISSOCK(file.st_mode))
		unlink(rendezvous->address.sun_path);
}

void rendezvous_leave(struct rendezvous *rendezvous)
{
	if (rendezvous->listener >= 0) {
		unlink_socket(rendezvous);
		close(rendezvous->listener);
	}
	if (rendezvous->lock < 0)
		return;
	if (lock_bytes(rendezvous->lock, 0, ENDS))
		unlink(rendezvous->lock_path);
	close(rendezvous->lock);
}

/* Returns the socket, or -1 with errno set. */
static int open_socket(const struct rendezvous *rendezvous, bool listening)
{
	const struct sockaddr *name = (const struct sockaddr *)&rendezvous->address;
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);

	if (fd < 0 || (listening ? bind(fd, name, sizeof(rendezvous->address)) == 0 &&
					   listen(fd, SOMAXCONN) == 0
				 : connect(fd, name, sizeof(rendezvous->address)) == 0))
		return fd;
	close(fd);
	return -1;
}

static int explain(const struct rendezvous *rendezvous, int code, struct error *error)
{
	return error_set(error, code,
			 "can't use %s (%s); choose a path that both ends may write to",
			 rendezvous->address.sun_path, strerror(code));
}

int rendezvous_connect(struct rendezvous *rendezvous, int *peer, struct error *error)
{
	*peer = -1;
	if (rendezvous->listener < 0 && lock_bytes(rendezvous->lock, LISTENER_BYTE, 1)) {
		unlink_socket(rendezvous);
		rendezvous->listener = open_socket(rendezvous, true);
		if (rendezvous->listener < 0)
			return explain(rendezvous, errno, error);
	}
	*peer = rendezvous->listener >= 0 ? accept4(rendezvous->listener, NULL, NULL, SOCKET_FLAGS)
					  : open_socket(rendezvous, false);
	if (*peer < 0)
		return errno == EACCES ? explain(rendezvous, EACCES, error) : 0;
	/* The two ends of a link share memory. */
	if (abi_trusts_peer(*peer))
		return 0;
	close(*peer);
	*peer = -1;
	if (rendezvous->listener >= 0)
		return 0;
	return error_set(
		error, EPERM,
		"another user holds %s; choose another path, or set " ABI_TRUSTED_UID_VARIABLE
		" to that user's number",
		rendezvous->address.sun_path);
}
