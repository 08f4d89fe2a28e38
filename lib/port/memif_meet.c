/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/memif_meet.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "abi/trust.h"
#include "port/descriptors.h"

#define SEATS 2
#define SERVER_BYTE SEATS
#define SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

/* The driver wants an absolute path with a directory in it. */
static const char *directory_prefix(const char *path)
{
	if (path[0] != '/')
		return "/proc/self/cwd/";
	return strrchr(path, '/') == path ? "/." : "";
}

struct sockaddr_un meet_address(const struct meeting *meeting, const char *suffix)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s%.5s", meeting->path, suffix);
	return address;
}

/*
 * DPDK's driver gives our rings to whoever holds its socket's name. In a user namespace the
 * machine's root has another number, which is that of the root directory's owner.
 */
static bool is_safe(const char *directory)
{
	struct stat file, root;

	return stat(directory, &file) == 0 && stat("/", &root) == 0 &&
	       (abi_trusts_user(file.st_uid) || file.st_uid == root.st_uid) &&
	       (file.st_mode & (S_IWOTH | S_ISVTX)) != S_IWOTH;
}

int meet_check(const char *path, struct error *error)
{
	char copy[MEET_PATH_MAX + 1];
	const char *directory;
	struct stat file;

	if (strlen(directory_prefix(path)) + strlen(path) > MEET_PATH_MAX)
		return error_set(
			error, ENAMETOOLONG,
			"the memif path is too long for a socket; keep it within %zu bytes",
			MEET_PATH_MAX - strlen(directory_prefix(path)));
	if (strpbrk(path, ",=[]"))
		return error_set(error, EINVAL,
				 "DPDK can't take the path '%s'; choose one without any of ,=[]",
				 path);
	if (lstat(path, &file) == 0 && !S_ISSOCK(file.st_mode))
		return error_set(error, EEXIST,
				 "%s exists and is not a socket; choose another path", path);
	rte_strlcpy(copy, path, sizeof(copy));
	directory = dirname(copy);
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
static int take_seat(struct meeting *meeting)
{
	const struct sockaddr_un name = meet_address(meeting, ".lock");
	struct stat file;

	meeting->lock = open(name.sun_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0660);
	if (meeting->lock < 0)
		return -errno;
	if (fstat(meeting->lock, &file) < 0 || !abi_trusts_user(file.st_uid)) {
		descriptor_close(&meeting->lock);
		return -EPERM;
	}
	meeting->seat = 0;
	while (meeting->seat < SEATS && !lock_bytes(meeting->lock, meeting->seat, 1))
		meeting->seat++;
	if (fstat(meeting->lock, &file) == 0 && file.st_nlink > 0 && meeting->seat < SEATS)
		return 0;
	descriptor_close(&meeting->lock);
	return meeting->seat == SEATS ? -EBUSY : -ESTALE;
}

int meet_join(struct meeting *meeting, const char *path, struct error *error)
{
	int result;

	*meeting = (struct meeting){.lock = -1, .listener = -1};
	(void)snprintf(meeting->path, sizeof(meeting->path), "%s%s", directory_prefix(path), path);
	do
		result = take_seat(meeting);
	while (result == -ESTALE);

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

void meet_unlink(const struct meeting *meeting, const char *suffix)
{
	const struct sockaddr_un name = meet_address(meeting, suffix);
	struct stat file;

	if (lstat(name.sun_path, &file) == 0 && S_ISSOCK(file.st_mode))
		unlink(name.sun_path);
}

void meet_leave(struct meeting *meeting)
{
	const struct sockaddr_un name = meet_address(meeting, ".lock");

	if (meeting->listener >= 0)
		meet_unlink(meeting, "");
	descriptor_close(&meeting->listener);
	if (meeting->lock >= 0 && lock_bytes(meeting->lock, 0, SEATS))
		unlink(name.sun_path);
	descriptor_close(&meeting->lock);
}

static int open_socket(const struct meeting *meeting, const char *suffix, bool listening)
{
	const struct sockaddr_un name = meet_address(meeting, suffix);
	const struct sockaddr *address = (const struct sockaddr *)&name;
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
	int code;

	if (fd < 0)
		return -errno;
	if (listening ? bind(fd, address, sizeof(name)) == 0 && listen(fd, SOMAXCONN) == 0
		      : connect(fd, address, sizeof(name)) == 0)
		return fd;
	code = errno;
	close(fd);
	return -code;
}

int meet_listen(const struct meeting *meeting, const char *suffix)
{
	meet_unlink(meeting, suffix);
	return open_socket(meeting, suffix, true);
}

/* The two ends of a link share memory. Passes on `fd` if it is a negative errno. */
static int keep_if_trusted(int fd)
{
	if (fd < 0 || abi_trusts_peer(fd))
		return fd;
	close(fd);
	return -EPERM;
}

int meet_accept(int listener)
{
	const int fd = accept4(listener, NULL, NULL, SOCKET_FLAGS);

	return keep_if_trusted(fd < 0 ? -errno : fd);
}

int meet_connect(const struct meeting *meeting, const char *suffix)
{
	return keep_if_trusted(open_socket(meeting, suffix, false));
}

int meet_serve(struct meeting *meeting)
{
	if (meeting->listener >= 0)
		return 0;
	if (!lock_bytes(meeting->lock, SERVER_BYTE, 1))
		return -EAGAIN;
	meeting->listener = meet_listen(meeting, "");
	return RTE_MIN(meeting->listener, 0);
}

/* A message as the socket calls want it. */
struct envelope {
	struct msghdr header;
	struct iovec text;
	alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int) * (1 + PORT_QUEUES_MAX))];
};

static void wrap(struct envelope *envelope, enum meet_socket kind,
		 const struct meet_message *message, size_t fd_bytes)
{
	*envelope = (struct envelope){
		.header.msg_iov = &envelope->text,
		.header.msg_iovlen = 1,
		.header.msg_control = envelope->rights,
		.header.msg_controllen = CMSG_SPACE(fd_bytes),
		.text = {(void *)message, kind},
	};
}

int meet_send(int fd, enum meet_socket kind, const struct meet_message *message)
{
	const size_t fd_bytes = sizeof(int) * message->fd_count;
	struct envelope envelope;
	struct cmsghdr *rights = (struct cmsghdr *)envelope.rights;

	wrap(&envelope, kind, message, fd_bytes);
	*rights = (struct cmsghdr){CMSG_LEN(fd_bytes), SOL_SOCKET, SCM_RIGHTS};
	memcpy(CMSG_DATA(rights), message->fds, fd_bytes);
	return sendmsg(fd, &envelope.header, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int meet_receive(int fd, enum meet_socket kind, struct meet_message *message)
{
	const struct cmsghdr *rights;
	struct envelope envelope;
	ssize_t len;

	*message = (struct meet_message){.step = MEET_DRIVER};
	wrap(&envelope, kind, message, sizeof(message->fds));
	envelope.header.msg_controllen = CMSG_LEN(sizeof(message->fds));
	len = recvmsg(fd, &envelope.header, MSG_CMSG_CLOEXEC);
	if (len < 0)
		return -errno;
	rights = CMSG_FIRSTHDR(&envelope.header);
	if (rights && rights->cmsg_type == SCM_RIGHTS) {
		message->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(message->fds, CMSG_DATA(rights), sizeof(int) * message->fd_count);
	}
	if (len == kind && !(envelope.header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return 0;
	meet_close_fds(message);
	return len == 0 ? -ECONNRESET : -EPROTO;
}

void meet_close_fds(struct meet_message *message)
{
	while (message->fd_count > 0)
		descriptor_close(&message->fds[--message->fd_count]);
}
