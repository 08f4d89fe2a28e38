/* SPDX-License-Identifier: BSD-3-Clause */
#include "verdict.h"

#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

/* Opens the file that execvp() has run. */
static int open_program(const char *name)
{
	const char *dirs = getenv("PATH");
	char path[PATH_MAX];

	if (strchr(name, '/'))
		return open(name, O_RDONLY | O_CLOEXEC);
	while (dirs && *dirs) {
		const size_t len = strcspn(dirs, ":");

		snprintf(path, sizeof(path), "%.*s%s%s", (int)len, dirs, len ? "/" : "", name);
		if (access(path, X_OK) == 0)
			return open(path, O_RDONLY | O_CLOEXEC);
		dirs += len + (dirs[len] == ':');
	}
	return -1;
}

static bool is_static(int fd)
{
	ElfW(Ehdr) file;
	ElfW(Phdr) segment;

	if (pread(fd, &file, sizeof(file), 0) != sizeof(file) ||
	    memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_phentsize != sizeof(segment))
		return false;
	for (size_t i = 0; i < file.e_phnum; i++) {
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(file.e_phoff + i * sizeof(segment))) != sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return false;
	}
	return true;
}

static bool changes_rights(int fd)
{
	struct stat file;

	return fstat(fd, &file) == 0 && (((file.st_mode & S_ISUID) && file.st_uid != getuid()) ||
					 ((file.st_mode & S_ISGID) && file.st_gid != getgid()));
}

static const char *why_no_call(const char *program)
{
	const int fd = open_program(program);
	const char *why =
		"it never asked for an RDMA device. If it should have, see that it is built with verbs, and that nothing on the way clears LD_PRELOAD, as sudo, ssh and env -i do";

	if (is_static(fd))
		why = "it is linked statically, so it can't load uroce's libraries";
	else if (changes_rights(fd))
		why = "it is setuid or setgid, so it ignores LD_PRELOAD. Put sudo before `uroce run`";
	close(fd);
	return why;
}

static const char *why_no_traffic(const char *program, uint32_t reached)
{
	static const char *const after[] = {
		[ABI_LISTED_DEVICES] = "it listed the devices, but opened none",
		[ABI_OPENED_DEVICE] =
			"it opened the device, but made no QP. Middleware may have chosen TCP or shared memory",
		[ABI_CREATED_QP] =
			"it made QPs, but moved none to RTR. Middleware may have chosen TCP or shared memory",
		[ABI_CONNECTED_QP] = "its QPs were ready, but none sent or received anything",
	};

	for (size_t i = COUNT_OF(after); i-- > 0;)
		if (reached & (1U << i))
			return after[i];
	return why_no_call(program);
}

/* One of them may be what the program could not do without. */
static void show_probes(const struct abi_run *run)
{
	const uint32_t count =
		run->probe_count < ABI_RUN_PROBES ? run->probe_count : ABI_RUN_PROBES;

	for (uint32_t i = run->probe_count - count; i != run->probe_count; i++)
		cli_fail(0, "note: %.*s", ABI_RUN_LINE_MAX, run->probes[i % ABI_RUN_PROBES]);
}

static bool has_failed_by_itself(int wait_status)
{
	return WIFEXITED(wait_status)
		       ? WEXITSTATUS(wait_status) != 0
		       : WTERMSIG(wait_status) == SIGABRT || WTERMSIG(wait_status) == SIGSEGV;
}

int verdict_give(const struct run_options *options, const struct abi_run *run, int wait_status)
{
	const bool falls_short = options->requires_rdma && !(run->reached & (1U << ABI_MOVED_DATA));

	if (falls_short || has_failed_by_itself(wait_status))
		show_probes(run);
	if (!falls_short)
		return wait_status;
	cli_fail(0, "--require-rdma: %s sent no RDMA traffic: %s", options->program[0],
		 why_no_traffic(options->program[0], run->reached));
	return wait_status ? wait_status : W_EXITCODE(EXIT_FAILURE, 0);
}
