/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce run: a program with our libraries in place of rdma-core's. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "follower.h"
#include "in_process.h"
#include "keeper.h"
#include "mpi.h"
#include "program.h"
#include "settings.h"
#include "shared_daemon.h"
#include "uroce/commands.h"
#include "uroce/dropins.h"
#include "verdict.h"

static const char usage[] =
	"Usage: uroce run [OPTIONS] [UROCED OPTIONS] -- PROGRAM [ARGUMENTS]\n\n"
	"Runs an unmodified verbs program on uroce, and passes on its signals and exit status.\n\n"
	"With options for uroced, such as --port and --ip (see `uroced --help`), the program gets a\n"
	"private daemon, which ends with it and its descendants. Programs that name the same udp\n"
	"port share one. Without options, the program uses the daemon that is running; if there\n"
	"is none, all such programs share one on the loop port.\n\n"
	"  --socket PATH   The daemon's socket (default: $UROCE_SOCKET, then this user's daemon,\n"
	"                  then the system's)\n"
	"  --in-process    Run the engine inside the program instead of in a private daemon.\n"
	"                  This is the fastest way.\n"
	"  --require-rdma  Fail, and say why, if the program and its descendants have no RDMA\n"
	"                  traffic, as when middleware falls back on TCP\n\n"
	"Examples:\n"
	"  uroce run -- ibv_devinfo\n"
	"  uroce run --require-rdma -- make test\n"
	"  uroce run --port udp -- ib_write_bw -x 1\n"
	"  mpirun uroce run --port udp:eth0 -- ./solver\n"
	"  uroce run --in-process --port memif:/tmp/link --ip 192.0.2.1/24 -- ib_send_lat -x 1\n";

/* The variables of a `uroce run` that has started this one. Either may be NULL. */
struct outer_run {
	const char *socket;
	const char *number;
};

/* The program may change its directory, so it is told the socket's full path. */
static bool set_environment(const char *socket)
{
	struct sockaddr_un address;
	char full[PATH_MAX];

	if (socket[0] != '/' && realpath(socket, full) && abi_socket_address(&address, full) == 0)
		socket = full;
	if (setenv("UROCE_SOCKET", socket, 1) < 0)
		return cli_fail(false, "cannot set the environment: %s", strerror(errno));
	return dropins_enable();
}

/* What this run has reached counts for a `uroce run` round it too, whichever daemon that has. */
static void credit_outer_run(const struct outer_run *outer, uint32_t reached)
{
	struct abi_request request = {.op = ABI_ADD_TO_RUN, .reached = reached};
	struct abi_reply reply;

	if (outer->socket && outer->number && reached &&
	    setenv(ABI_RUN_VARIABLE, outer->number, 1) == 0)
		cli_call(outer->socket, &request, &reply, NULL);
}

static int prepare(const struct run_options *options, struct lease *lease,
		   struct follower *follower)
{
	struct daemon_paths *paths = &lease->hello.paths;
	const int status = options->in_process ? in_process_enable(paths, options->daemon) : 0;
	bool follows;

	if (status)
		return status;
	follows = options->in_process
			  ? follower_start_in_process(follower, paths)
			  : follower_start(follower, paths->socket.sun_path, lease->fd >= 0);
	return follows && set_environment(paths->socket.sun_path) ? 0 : EXIT_FAILURE;
}

static _Noreturn void run_as_child(const struct run_options *options, struct lease *lease)
{
	/* glibc's setenv() frees no string. */
	const struct outer_run outer = {getenv("UROCE_SOCKET"), getenv(ABI_RUN_VARIABLE)};
	struct follower follower;
	struct keeper keeper;
	struct abi_run run;
	int status = prepare(options, lease, &follower);

	if (status || !keeper_start(&keeper, options->program, lease)) {
		lease_end(lease);
		exit(status ? status : EXIT_FAILURE);
	}
	while (!keeper_wait(&keeper, follower.socket, FOLLOWER_CHECK_MS))
		follower_serve(&follower);
	follower_finish(&follower, &run);
	if (!keeper.outcome.has_survivors)
		lease_end(lease);
	credit_outer_run(&outer, run.reached);
	status = verdict_give(options, &run, keeper.outcome.wait_status);
	program_exit_alike(status);
}

static int run_on_own_daemon(const struct run_options *options)
{
	struct lease lease = {.fd = -1};
	char **settings;
	int status;

	signal(SIGCHLD, SIG_DFL);
	settings = options->in_process ? NULL : settings_expand(options->daemon);
	if (settings && (!*settings || shared_daemon_is_wanted(settings)))
		status = shared_daemon_join(&lease, options, settings);
	else
		status = lease_start_private(&lease, options);
	if (status)
		return status;
	run_as_child(options, &lease);
}

static bool is_socket_chosen(void)
{
	const char *variable = getenv("UROCE_SOCKET");

	return variable && *variable;
}

static int run_on_any_daemon(const struct run_options *options)
{
	struct abi_request request = {.op = ABI_LIST_DEVICES};
	struct sockaddr_un socket;
	struct abi_reply reply;
	int error;

	if (!cli_socket(options->socket, &socket))
		return EXIT_FAILURE;
	error = cli_call(socket.sun_path, &request, &reply, NULL);
	/* A daemon that the user named must be there: the loop port would reach no network. */
	if (cli_is_absent(error) && !options->socket && !is_socket_chosen())
		return run_on_own_daemon(options);
	if (error)
		return cli_call_failed(socket.sun_path, error, &reply);
	if (options->requires_rdma)
		run_as_child(options, &(struct lease){.fd = -1, .hello.paths.socket = socket});
	/* Under another `uroce run` and on its daemon, the program is part of that run. */
	if (options->socket || !getenv(ABI_RUN_VARIABLE))
		follower_start_aside(socket.sun_path);
	return set_environment(socket.sun_path) ? program_execute(options->program) : EXIT_FAILURE;
}

void run_default_to_shared_loop(void)
{
	struct sockaddr_un socket;

	if (!is_socket_chosen() && client_find_socket(&socket) == 0 &&
	    !daemon_is_listening(&socket) && shared_daemon_find_loop(&socket))
		setenv("UROCE_SOCKET", socket.sun_path, 1);
}

int run_main(int argc __attribute__((unused)), char **argv)
{
	struct run_options options;
	const int status = options_read(argv, &options);

	if (status)
		return status;
	if (options.help) {
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	}
	if (!mpi_prefer_rdma(&options))
		return EXIT_FAILURE;
	return options.in_process || options.daemon[0] ? run_on_own_daemon(&options)
						       : run_on_any_daemon(&options);
}
