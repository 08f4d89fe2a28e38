/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce run: a program with our libraries in place of rdma-core's. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "in_process.h"
#include "keeper.h"
#include "mpi.h"
#include "program.h"
#include "settings.h"
#include "shared_daemon.h"
#include "uroce/commands.h"
#include "uroce/dropins.h"

static const char usage[] =
	"Usage: uroce run [--socket PATH] [--in-process] [UROCED OPTIONS] -- PROGRAM [ARGUMENTS]\n\n"
	"Runs an unmodified verbs program on uroce, and passes on its signals and exit status.\n\n"
	"With options for uroced, such as --port and --ip (see `uroced --help`), the program gets a\n"
	"private daemon, which ends with it and its descendants. Programs that name the same udp\n"
	"port share one. Without options, the program uses the daemon that is running; if there\n"
	"is none, all such programs share one on the loop port.\n\n"
	"  --socket PATH   The daemon's socket (default: $UROCE_SOCKET, then this user's daemon,\n"
	"                  then the system's)\n"
	"  --in-process    Run the engine inside the program instead of in a private daemon.\n"
	"                  This is the fastest way.\n\n"
	"Examples:\n"
	"  uroce run -- ibv_devinfo\n"
	"  uroce run --port udp -- ib_write_bw -x 1\n"
	"  mpirun uroce run --port udp:eth0 -- ./solver\n"
	"  uroce run --in-process --port memif:/tmp/link --ip 192.0.2.1/24 -- ib_send_lat -x 1\n";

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

/* Returns a wait status. */
static int run_under_lease(const struct run_options *options, struct lease *lease)
{
	struct daemon_paths *paths = &lease->hello.paths;
	const int status = options->in_process ? in_process_enable(paths, options->daemon) : 0;
	struct keeper keeper;

	if (status || !set_environment(paths->socket.sun_path) ||
	    !keeper_start(&keeper, options->program, lease)) {
		lease_end(lease);
		return W_EXITCODE(status ? status : EXIT_FAILURE, 0);
	}
	while (!keeper_wait(&keeper, -1, -1))
		;
	if (!keeper.outcome.has_survivors)
		lease_end(lease);
	return keeper.outcome.wait_status;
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
	program_exit_alike(run_under_lease(options, &lease));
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
