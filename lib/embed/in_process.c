/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine for `uroce run --in-process`: one for the process, from first use until exit. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <rte_common.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "abi/message.h"
#include "abi/run/embed.h"
#include "abi/run/run.h"
#include "datapath/worker.h"
#include "embed/control_thread.h"
#include "embed/last_thread.h"

#define WORDS_MAX 1024
#define STATUS_USAGE 2
/* exit() may come from a signal handler that has interrupted a round, which then never ends. */
#define STOP_TIMEOUT_S 2

static struct control_thread thread;
static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static _Atomic pid_t owner_pid; /* the process that has tried to start it */
static int start_result;
static struct worker *_Atomic first_worker; /* once it runs */
/* A forked child can't use its parent's engine, and loads this one in its place. */
static const struct abi_embed *_Atomic successor;

static void report(const char *line)
{
	options_report("uroce: ", line);
}

/* The words stay where they are in the environment: setenv() frees no string. */
static int read_options(void)
{
	char *words[WORDS_MAX + 1] = {"--socket", getenv(ABI_EMBED_SOCKET_VARIABLE)};
	int count = 2;
	int result;

	for (unsigned int i = 0; words[count - 1]; i++) {
		char name[32];

		if (count > WORDS_MAX)
			return error_set(&thread.error, E2BIG, "there are too many options");
		snprintf(name, sizeof(name), ABI_EMBED_WORD_VARIABLE, i);
		words[count++] = getenv(name);
	}
	result = control_thread_parse(&thread, words);
	thread.options.engine.mode = ENGINE_IN_PROCESS;
	thread.options.engine.log = report;
	return result;
}

static int check(void)
{
	int status = read_options() ? STATUS_USAGE : EXIT_SUCCESS;

	if (!status && options_check(&thread.options, &thread.error))
		status = EXIT_FAILURE;
	if (status)
		report(thread.error.text);
	return status;
}

/* If anyone may write to the socket, only the secret name of its folder keeps others out. */
static int hide_folder(struct engine_config *config)
{
	static struct sockaddr_un address;
	int result;

	if (!(config->socket_mode & S_IWOTH))
		return 0;
	abi_socket_address(&address, config->socket_path);
	result = abi_hide_folder(&address, O_CLOEXEC);
	if (result)
		return error_set(&thread.error, -result, "can't open the folder of %s: %s",
				 config->socket_path, strerror(-result));
	config->socket_path = address.sun_path;
	return 0;
}

/* NULL once `uroce run` has returned, and has removed the file. */
static struct abi_run *map_run(void)
{
	char path[PATH_MAX];
	struct stat file;
	void *run = MAP_FAILED;
	int fd;

	snprintf(path, sizeof(path), "%s" ABI_RUN_SUFFIX, getenv(ABI_EMBED_SOCKET_VARIABLE));
	fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	if (fd < 0)
		return NULL;
	if (fstat(fd, &file) == 0 && file.st_size == sizeof(struct abi_run))
		run = mmap(NULL, sizeof(struct abi_run), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	return run == MAP_FAILED ? NULL : run;
}

/* DPDK can be started only once, so a failure is final. */
static void start_engine(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	owner_pid = getpid();
	start_result = read_options();
	if (!start_result) {
		thread.options.engine.run = map_run();
		start_result = hide_folder(&thread.options.engine);
	}
	if (!start_result)
		start_result = control_thread_start(&thread);
	if (start_result) {
		report(thread.error.text);
	} else {
		first_worker = thread.engine->control.workers[0];
		last_thread_watch();
	}
	pthread_setcancelstate(cancel_state, NULL);
}

/* DPDK starts once for each loaded object, so a forked child loads a copy of this file. */
static void load_successor(void)
{
	const char *original = getenv(ABI_EMBED_PATH_VARIABLE);
	const int from = original ? open(original, O_RDONLY | O_CLOEXEC) : -1;
	const int copy = memfd_create("uroce-engine", MFD_CLOEXEC);
	void *object = NULL;
	char path[64];
	ssize_t copied;

	do
		copied = sendfile(copy, from, NULL, INT_MAX);
	while (copied > 0);
	/* dlopen() reuses an object of the same name, so /proc/self would fail a grandchild. */
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", gettid(), copy);
	if (copied == 0)
		object = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
	if (object)
		successor = (const struct abi_embed *)dlsym(object, ABI_EMBED_TABLE);
	if (!successor)
		report("can't load the engine again for a forked child: fork before the first RDMA call, or leave out --in-process");
	close(from);
	close(copy);
}

/* A forked child has none of our threads, yet shares DPDK's heap with its parent. */
static bool is_inherited(void)
{
	return owner_pid && owner_pid != getpid();
}

static int start(void)
{
	static pthread_once_t successor_once = PTHREAD_ONCE_INIT;

	if (is_inherited()) {
		pthread_once(&successor_once, load_successor);
		return successor ? successor->start() : -ELIBACC;
	}
	pthread_once(&start_once, start_engine);
	return start_result;
}

static enum abi_assistance assist(enum abi_occasion occasion)
{
	return worker_assist(atomic_load_explicit(&first_worker, memory_order_relaxed), occasion);
}

static abi_assist_fn *find_assist(void)
{
	if (is_inherited())
		return successor ? successor->find_assist() : NULL;
	return first_worker && first_worker->mode == WORKER_ASSISTED ? assist : NULL;
}

static void stop(int status __rte_unused, void *arg __rte_unused)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += STOP_TIMEOUT_S;
	thread.process_exiting = true;
	control_thread_stop(&thread, &deadline);
}

/* Other destructors may still use the device. A handler that is added now runs after them all. */
__attribute__((destructor)) static void stop_last(void)
{
	if (first_worker && owner_pid == getpid())
		on_exit(stop, NULL);
}

const struct abi_embed uroce_embed = {ABI_VERSION, check, start, find_assist};
