/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/socket.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct holder {
	unsigned long uid;
	unsigned long inode;
};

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

static bool find_socket(const char *table, const struct ip_addr *addr, uint16_t udp_port,
			struct holder *holder)
{
	FILE *file = fopen(table, "re");
	char line[256], hex[33], port[5], uid[16], inode[24];
	bool found = false;

	while (file && !found && fgets(line, sizeof(line), file))
		found = sscanf(line, "%*s %32[0-9A-F]:%4s %*s %*s %*s %*s %*s %15s %*s %23s", hex,
			       port, uid, inode) == 4 &&
			strtoul(port, NULL, 16) == udp_port && covers(hex, addr);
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
	for (char *each = name; *each; each++)
		*each = isascii(*each) && isprint(*each) ? *each : '?';
	(void)snprintf(owner, UDP_OWNER_MAX, "%s (process %ld)", name, pid);
}

bool udp_owner(const struct ip_addr *addr, uint16_t udp_port, char owner[UDP_OWNER_MAX])
{
	struct holder holder;
	const bool found = find_socket("/proc/net/udp", addr, udp_port, &holder) ||
			   find_socket("/proc/net/udp6", addr, udp_port, &holder);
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
