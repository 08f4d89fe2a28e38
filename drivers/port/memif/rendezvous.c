/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/memif/rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/message.h"

#define SEATS 2
#define LISTENER_BYTE SEATS
#define SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

/* In a user namespace the machine's root has another number: that of the root directory's owner. */
static bool is_safe(const char *directory)
{
	struct stat file, root;

	return stat(directory, &file) == 0 && stat("/", &root) == 0 &&
	       (abi_trusts_user(file.st_uid) || file.st_uid == root.st_uid) &&
	       (file.st_mode & (S_IWOTH | S_ISVTX)) != S_IWOTH;
}

int meet_check(const char *path, struct error *error)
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
static int take_seat(struct meeting *meeting, int lock)
{
	struct stat file;

	if (fstat(lock, &file) < 0 || !abi_trusts_user(file.st_uid))
		return -EPERM;
	meeting->seat = 0;
	while (meeting->seat < SEATS && !lock_bytes(lock, meeting->seat, 1))
		meeting->seat++;
	if (meeting->seat == SEATS)
		return -EBUSY;
	if (fstat(lock, &file) < 0 || file.st_nlink == 0)
		return -ESTALE;
	meeting->lock = lock;
	return 0;
}

int meet_join(struct meeting *meeting, const char *path, struct error *error)
{
	int result;

	*meeting = (struct meeting){.lock = -1, .listener = -1};
	abi_socket_address(&meeting->address, path);
	(void)snprintf(meeting->lock_path, sizeof(meeting->lock_path), "%s.lock", path);
	do {
		const int lock =
			open(meeting->lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0660);

		result = lock < 0 ? -errno : take_seat(meeting, lock);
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

static void unlink_socket(const struct meeting *meeting)
{
	struct stat file;

	if (lstat(meeting->address.sun_path, &file) == 0 && S_ISSOCK(file.st_mode))
		unlink(meeting->address.sun_path);
}

void meet_leave(struct meeting *meeting)
{
	if (meeting->listener >= 0) {
		unlink_socket(meeting);
		close(meeting->listener);
	}
	if (meeting->lock < 0)
		return;
	if (lock_bytes(meeting->lock, 0, SEATS))
		unlink(meeting->lock_path);
	close(meeting->lock);
}

/* Returns the socket, or -1 with errno set. */
static int open_socket(const struct meeting *meeting, bool listening)
{
	const struct sockaddr *name = (const struct sockaddr *)&meeting->address;
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);

	if (fd < 0 ||
	    (listening ? bind(fd, name, sizeof(meeting->address)) == 0 && listen(fd, SOMAXCONN) == 0
		       : connect(fd, name, sizeof(meeting->address)) == 0))
		return fd;
	close(fd);
	return -1;
}

static int explain(const struct meeting *meeting, int code, struct error *error)
{
	return error_set(error, code,
			 "can't use %s (%s); choose a path that both ends may write to",
			 meeting->address.sun_path, strerror(code));
}

int meet_peer(struct meeting *meeting, int *peer, struct error *error)
{
	*peer = -1;
	if (meeting->listener < 0 && lock_bytes(meeting->lock, LISTENER_BYTE, 1)) {
		unlink_socket(meeting);
		meeting->listener = open_socket(meeting, true);
		if (meeting->listener < 0)
			return explain(meeting, errno, error);
	}
	*peer = meeting->listener >= 0 ? accept4(meeting->listener, NULL, NULL, SOCKET_FLAGS)
				       : open_socket(meeting, false);
	if (*peer < 0)
		return errno == EACCES ? explain(meeting, EACCES, error) : 0;
	/* The two ends of a link share memory. */
	if (abi_trusts_peer(*peer))
		return 0;
	close(*peer);
	*peer = -1;
	if (meeting->listener >= 0)
		return 0;
	return error_set(
		error, EPERM,
		"another user holds %s; choose another path, or set " ABI_TRUSTED_UID_VARIABLE
		" to that user's number",
		meeting->address.sun_path);
}
