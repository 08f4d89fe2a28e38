/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/socket.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "wire/layout.h"

struct holder {
	unsigned long uid;
	unsigned long inode;
};

void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

socklen_t udp_socket_address(union socket_address *name, const struct ip_addr *addr,
			     uint16_t udp_port, unsigned int ifindex)
{
	if (ip_is_v4(addr)) {
		name->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(udp_port)};
		memcpy(&name->v4.sin_addr, &addr->bytes[12], sizeof(name->v4.sin_addr));
		return sizeof(name->v4);
	}
	name->v6 = (struct sockaddr_in6){AF_INET6, htons(udp_port), .sin6_scope_id = ifindex};
	memcpy(&name->v6.sin6_addr, addr->bytes, sizeof(name->v6.sin6_addr));
	return sizeof(name->v6);
}

int socket_join(int fd, unsigned int ifindex, const struct ip_addr *group)
{
	struct ip_mreqn v4 = {.imr_ifindex = (int)ifindex};
	struct ipv6_mreq v6 = {.ipv6mr_interface = ifindex};

	memcpy(&v4.imr_multiaddr, &group->bytes[12], sizeof(v4.imr_multiaddr));
	memcpy(&v6.ipv6mr_multiaddr, group->bytes, sizeof(v6.ipv6mr_multiaddr));
	if (ip_is_v4(group))
		return setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &v4, sizeof(v4));
	return setsockopt(fd, IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP, &v6, sizeof(v6));
}

/* /proc/net/udp prints an address as 32-bit words in the host's byte order. */
static bool covers(const char *hex, const struct ip_addr *addr)
{
	const size_t count = strlen(hex) / 8;
	uint32_t words[4] = {0};
	struct ip_addr bound;

	for (size_t i = 0; i < count; i++) {
		char word[9] = {0};

		words[i] = (uint32_t)strtoul(memcpy(word, &hex[8 * i], 8), NULL, 16);
	}
	bound = count == 1 ? ip_from_v4(words) : ip_from_gid(words);
	return ip_equal(&bound, addr) ||
	       (ip_is_unspecified(&bound) && (count > 1 || ip_is_v4(addr)));
}

static bool find_socket(const char *table, const struct ip_addr *addr, struct holder *holder)
{
	FILE *file = fopen(table, "re");
	char line[256], hex[33], port[5], uid[16], inode[24];
	bool found = false;

	while (file && !found && fgets(line, sizeof(line), file))
		found = sscanf(line, "%*s %32[0-9A-F]:%4s %*s %*s %*s %*s %*s %15s %*s %23s", hex,
			       port, uid, inode) == 4 &&
			strtoul(port, NULL, 16) == ROCE_UDP_PORT && covers(hex, addr);
	if (found)
		*holder = (struct holder){strtoul(uid, NULL, 10), strtoul(inode, NULL, 10)};
	if (file)
		(void)fclose(file);
	return found;
}

/* Only the processes whose descriptors we may see. Returns 0 if none has it. */
static long find_process(unsigned long inode)
{
	glob_t links = {0};
	struct stat status;
	long pid = 0;

	(void)glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; !pid && i < links.gl_pathc; i++)
		if (stat(links.gl_pathv[i], &status) == 0 && S_ISSOCK(status.st_mode) &&
		    status.st_ino == inode)
			pid = strtol(links.gl_pathv[i] + strlen("/proc/"), NULL, 10);
	globfree(&links);
	return pid;
}

static void name_process(long pid, char owner[UDP_OWNER_MAX])
{
	char path[32], name[17] = "";
	FILE *file;

	(void)snprintf(path, sizeof(path), "/proc/%ld/comm", pid);
	file = fopen(path, "re");
	if (file) {
		name[fread(name, 1, sizeof(name) - 1, file)] = '\0';
		(void)fclose(file);
	}
	name[strcspn(name, "\n")] = '\0';
	text_clean_name(name);
	(void)snprintf(owner, UDP_OWNER_MAX, "%s (process %ld)", name, pid);
}

bool udp_owner(const struct ip_addr *addr, char owner[UDP_OWNER_MAX])
{
	struct holder holder;
	const bool found = find_socket("/proc/net/udp", addr, &holder) ||
			   find_socket("/proc/net/udp6", addr, &holder);
	const long pid = found ? find_process(holder.inode) : 0;

	if (pid)
		name_process(pid, owner);
	else if (!found)
		(void)snprintf(owner, UDP_OWNER_MAX, "another program");
	else if (holder.uid)
		(void)snprintf(owner, UDP_OWNER_MAX, "a program of user %lu", holder.uid);
	else
		(void)snprintf(owner, UDP_OWNER_MAX,
			       "a program of root's, or by Soft-RoCE (see `rdma link`)");
	return found;
}

int udp_error_in_use(const struct ip_addr *addr, struct error *error)
{
	char text[IP_TEXT_MAX], owner[UDP_OWNER_MAX];

	udp_owner(addr, owner);
	return error_set(
		error, EADDRINUSE,
		"UDP port %u of %s is taken by %s; stop that, or give --ip another address",
		ROCE_UDP_PORT, ip_format(addr, text), owner);
}
