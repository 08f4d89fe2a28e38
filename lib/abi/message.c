/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/message.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "abi/home.h"

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(ABI_FDS_MAX * sizeof(int))];
};

int abi_message_send(int socket, const void *message, size_t len, const struct abi_fds *fds)
{
	struct iovec iov = {.iov_base = (void *)message, .iov_len = len};
	struct msghdr msg = {.msg_iov = &iov, .msg_iovlen = 1};
	union rights rights = {.space = {0}};

	if (fds && fds->count) {
		const size_t size = fds->count * sizeof(int);

		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		rights.header.cmsg_len = CMSG_LEN(size);
		memcpy(CMSG_DATA(&rights.header), fds->list, size);
		msg.msg_control = &rights;
		msg.msg_controllen = CMSG_SPACE(size);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &msg, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

ssize_t abi_message_receive(int socket, void *message, size_t size, struct abi_fds *fds)
{
	union rights rights;
	struct iovec iov = {.iov_base = message, .iov_len = size};
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_LEN(sizeof(fds->list)),
	};
	const ssize_t len = TEMP_FAILURE_RETRY(recvmsg(socket, &msg, MSG_CMSG_CLOEXEC | MSG_TRUNC));

	fds->count = 0;
	if (len < 0)
		return -errno;
	if (CMSG_FIRSTHDR(&msg) && rights.header.cmsg_type == SCM_RIGHTS) {
		fds->count = (unsigned int)((rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
		memcpy(fds->list, CMSG_DATA(&rights.header), fds->count * sizeof(int));
	}
	return len;
}

void abi_fds_close(struct abi_fds *fds)
{
	while (fds->count)
		close(fds->list[--fds->count]);
}

void abi_reserve_standard_fds(void)
{
	int fd;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

int abi_socket_address(struct sockaddr_un *address, const char *path)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	return abi_expand_home(path, address->sun_path, sizeof(address->sun_path));
}

int abi_hide_folder(struct sockaddr_un *address, int flags)
{
	struct sockaddr_un copy = *address;
	const int folder = open(dirname(copy.sun_path), O_PATH | O_DIRECTORY | flags);
	char path[PATH_MAX];

	if (folder < 0)
		return -errno;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d/%s", folder,
		 basename(address->sun_path));
	return abi_socket_address(address, path);
}

int abi_default_socket(struct sockaddr_un *address)
{
	const char *chosen = secure_getenv("UROCE_SOCKET");
	char path[PATH_MAX + sizeof(ABI_SOCKET_NAME)];
	char folder[PATH_MAX];

	if (chosen && *chosen)
		return abi_socket_address(address, chosen);
	if (geteuid() == 0)
		return abi_socket_address(address, ABI_SYSTEM_SOCKET);
	abi_user_folder(folder);
	snprintf(path, sizeof(path), "%s/" ABI_SOCKET_NAME, folder);
	return abi_socket_address(address, path);
}
