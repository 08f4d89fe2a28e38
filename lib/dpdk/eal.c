/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk/eal.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_mempool.h>

#include "dpdk/eal_log.h"
#include "dpdk/pci.h"

#define MIB ((size_t)1 << 20)
#define EAL_OWN_MEMORY (16 * MIB)
#define OWN_ARGUMENTS_MAX (16 + 2 * LIMIT_DEVICES)
#define DID_NOT_START "DPDK did not start (%s); "
#define CHECK_ARGUMENTS "check the EAL arguments after `--`"

struct command_line {
	char **words;
	int count;
	char lcores[32];
	char megabytes[32];
};

static void add(struct command_line *line, const char *word)
{
	/* EAL reorders the words but changes none. */
	line->words[line->count++] = (char *)word;
}

/* With any value. */
static bool user_gave(const struct eal_config *config, const char *option)
{
	for (unsigned int i = 0; i < config->argument_count; i++)
		if (strncmp(config->arguments[i], option, strcspn(option, "=")) == 0)
			return true;
	return false;
}

/* From 25.11 on, EAL refuses an option that is repeated. */
static void add_default(struct command_line *line, const struct eal_config *config,
			const char *word)
{
	if (!user_gave(config, word))
		add(line, word);
}

static size_t memory_needed(const struct eal_config *config)
{
	return RTE_ALIGN_CEIL(EAL_OWN_MEMORY + config->memory, 2 * MIB);
}

/* Only taking the pages shows that they are free and that our cgroup may have them. */
static bool huge_pages_usable(size_t bytes)
{
	const int fd = memfd_create("uroce-probe", MFD_CLOEXEC | MFD_HUGETLB);
	bool usable;

	if (fd < 0)
		return false;
	usable = fallocate(fd, 0, 0, (off_t)bytes) == 0;
	close(fd);
	return usable;
}

static bool user_sized_nodes(const struct eal_config *config)
{
	return user_gave(config, "--socket-mem") || user_gave(config, "--numa-mem");
}

static bool user_chose_pages(const struct eal_config *config)
{
	return user_sized_nodes(config) || user_gave(config, "--huge-dir");
}

int eal_check_memory(const struct eal_config *config, struct error *error)
{
	const size_t bytes = memory_needed(config);

	if (!config->nic_count || user_gave(config, "--no-huge") || user_chose_pages(config) ||
	    huge_pages_usable(bytes))
		return 0;
	return error_set(error, ENOMEM,
			 "a NIC's port needs %zu MiB of free huge pages; reserve them with "
			 "`dpdk-hugepages.py --setup %zuM`",
			 bytes / MIB, bytes / MIB);
}

/* With no device of its bus named, EAL would take every PCI device that it can. */
static void add_devices(struct command_line *line, const struct eal_config *config)
{
	bool names_pci = user_gave(config, "-a") || user_gave(config, "--allow");

	for (unsigned int i = 0; i < config->nic_count; i++) {
		add(line, "-a");
		add(line, config->nics[i]);
		names_pci |= pci_full_name(config->nics[i], (char[PCI_PRI_STR_SIZE]){0});
	}
	if (!config->nic_count || !names_pci)
		add_default(line, config, "--no-pci");
	if (!config->nic_count)
		add_default(line, config, "--iova-mode=va");
}

/* With a NIC, eal_check_memory() has already found the huge pages. */
static void add_memory(struct command_line *line, const struct eal_config *config)
{
	const size_t bytes = memory_needed(config);
	const bool huge =
		!user_gave(config, "--no-huge") &&
		(user_chose_pages(config) || config->nic_count || huge_pages_usable(bytes));

	if (!huge)
		add_default(line, config, "--no-huge");
	add_default(line, config,
		    huge && !user_chose_pages(config) ? "--in-memory" : "--no-shconf");
	/* EAL would take it on the node where we happen to run, and pools want their NIC's. */
	if (huge && config->nic_count && !user_gave(config, "--legacy-mem"))
		return;
	(void)snprintf(line->megabytes, sizeof(line->megabytes), "-m%zu", bytes / MIB);
	if (!user_sized_nodes(config) && !user_gave(config, "-m") &&
	    !user_gave(config, "--memory-size"))
		add(line, line->megabytes);
}

/* One lcore, the caller. By default EAL would start a thread for every CPU. */
static void add_lcore(struct command_line *line, const struct eal_config *config)
{
	if (user_gave(config, "-l") || user_gave(config, "-c") || user_gave(config, "--lcores") ||
	    user_gave(config, "--coremask"))
		return;
	(void)snprintf(line->lcores, sizeof(line->lcores), "--lcores=0@%d", sched_getcpu());
	add(line, line->lcores);
}

static bool initialising;

/* From 25.11 on, EAL calls exit() over an option that it does not know, so no error can return. */
static void explain_exit(int status, void *unused __rte_unused)
{
	if (!initialising || status == EXIT_SUCCESS)
		return;
	dprintf(STDERR_FILENO, "%s: " DID_NOT_START CHECK_ARGUMENTS "\n",
		program_invocation_short_name, eal_log_cause(EINVAL));
	_exit(EXIT_FAILURE);
}

/* Returns 0 or an errno. EAL's threads inherit a mask that leaves all signals to the caller. */
static int initialise(struct command_line *line)
{
	sigset_t all, signals;
	cpu_set_t cpus;
	int code = pthread_getaffinity_np(pthread_self(), sizeof(cpus), &cpus);

	if (code)
		return code;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &signals);
	if (rte_eal_init(line->count, line->words) < 0)
		code = rte_errno ? rte_errno : EINVAL;
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
	pthread_setaffinity_np(pthread_self(), sizeof(cpus), &cpus);
	return code;
}

int eal_start(const struct eal_config *config, struct error *error)
{
	struct command_line line = {0};
	int code = eal_check_memory(config, error);

	if (code)
		return code;
	if (eal_log_capture(user_gave(config, "--log-level")) == 0)
		line.words = calloc(OWN_ARGUMENTS_MAX + config->argument_count, sizeof(char *));
	if (!line.words)
		return error_set(error, ENOMEM, "out of memory");

	add(&line, "dpdk");
	if (!config->telemetry)
		add_default(&line, config, "--no-telemetry");
	else
		add_default(&line, config, "--file-prefix=uroce");
	add_lcore(&line, config);
	add_devices(&line, config);
	add_memory(&line, config);
	for (unsigned int i = 0; i < config->argument_count; i++)
		add(&line, config->arguments[i]);

	initialising = config->argument_count && on_exit(explain_exit, NULL) == 0;
	code = initialise(&line);
	initialising = false;
	free(line.words);
	if (code)
		return error_set(error, code, DID_NOT_START "%s", eal_log_cause(code),
				 config->argument_count ? CHECK_ARGUMENTS : SEE_DPDK_LOG);
	return 0;
}

static pthread_key_t registration;

static void unregister_thread(void *unused __rte_unused)
{
	rte_thread_unregister();
}

static void create_registration(void)
{
	pthread_key_create(&registration, unregister_thread);
}

static void flush_cache(struct rte_mempool *pool, void *lcore)
{
	struct rte_mempool_cache *cache = rte_mempool_default_cache(pool, *(unsigned int *)lcore);

	if (cache)
		rte_mempool_cache_flush(cache, pool);
}

void eal_attach_thread(unsigned int *last_lcore)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, create_registration);
	/* A thread that gets no lcore works without caches, only slower. */
	if (!pthread_getspecific(registration) && pthread_setspecific(registration, &once) == 0)
		rte_thread_register();
	if (rte_lcore_id() == *last_lcore)
		return;
	rte_mempool_walk(flush_cache, last_lcore);
	*last_lcore = rte_lcore_id();
}
