/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce run: a program with our libraries in place of rdma-core's. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "in_process.h"
#include "private_daemon.h"
#include "program.h"
#include "shared_daemon.h"
#include "uroce/commands.h"
#include "uroce/dropins.h"

static const char usage[] =
	"Usage: uroce run [--socket PATH] [--in-process] [UROCED OPTIONS] -- PROGRAM [ARGUMENTS]\n\n"
	"Runs an unmodified verbs program on uroce, and passes on its signals and exit status.\n\n"
	"With options for uroced, such as --port and --ip (see `uroced --help`), the program gets a\n"
	"private daemon that ends with it. Programs that name the same udp port share one, which\n"
	"ends with the last of them. Without options, the program uses the daemon that is running,\n"
	"or a private one on the loop port if there is none.\n\n"
	"  --socket PATH   The daemon's socket (default: $UROCE_SOCKET, then this user's daemon,\n"
	"                  then the system's)\n"
	"  --in-process    Run the engine inside the program instead of in a private daemon.\n"
	"                  This is the fastest way.\n\n"
	"Examples:\n"
	"  uroce run -- ibv_devinfo\n"
	"  uroce run --port udp -- ib_write_bw -x 1\n"
	"  mpirun uroce run --port udp:eth0 -- ./solver\n"
	"  uroce run --in-process --port memif:/tmp/link --ip 192.0.2.1/24 -- ib_send_lat -x 1\n";

struct options {
	bool help;
	bool in_process;
	const char *socket;
	char **daemon; /* ends in NULL */
	char **program;
};

/* Options that are not ours are for uroced. They are gathered at the front of `argv`. */
static int parse(char **argv, struct options *options)
{
	static const char socket_is[] = "--socket=";
	const bool has_options = argv[1] && argv[1][0] == '-';
	char **next = argv + 1;
	char **kept = argv;

	*options = (struct options){.daemon = argv};
	for (; has_options && *next && strcmp(*next, "--") != 0; next++) {
		if (strcmp(*next, "--help") == 0 || (next == argv + 1 && strcmp(*next, "-h") == 0))
			options->help = true;
		else if (strcmp(*next, "--in-process") == 0)
			options->in_process = true;
		else if (strncmp(*next, socket_is, strlen(socket_is)) == 0)
			options->socket = *next + strlen(socket_is);
		else if (strcmp(*next, "--socket") != 0)
			*kept++ = *next;
		else if (next[1] && strcmp(next[1], "--") != 0)
			options->socket = *++next;
		else
			return cli_fail(EXIT_USAGE, "--socket needs a path");
	}
	options->program = has_options && *next ? next + 1 : next;
	*kept = NULL;
	if (!options->program[0] && !options->help)
		return cli_fail(EXIT_USAGE, "name a program after `--`: see `uroce run --help`");
	return 0;
}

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
static int run_program(const struct options *options, const struct sockaddr_un *socket)
{
	return set_environment(socket->sun_path) ? program_run_as_child(options->program)
						 : W_EXITCODE(EXIT_FAILURE, 0);
}

static int run_on_shared_daemon(const struct options *options)
{
	struct shared_daemon daemon;
	int status;

	signal(SIGCHLD, SIG_DFL);
	status = shared_daemon_join(&daemon, options->socket, options->daemon);
	if (status)
		return status;
	status = run_program(options, &daemon.socket);
	shared_daemon_leave(&daemon);
	program_exit_alike(status);
}

static int run_on_private_daemon(const struct options *options)
{
	struct private_daemon daemon;
	int status;

	signal(SIGCHLD, SIG_DFL);
	status = private_daemon_start(&daemon, options->socket,
				      options->in_process ? NULL : options->daemon);
	if (status)
		return status;
	if (options->in_process)
		status = in_process_enable(&daemon.paths, options->daemon);
	status = status ? W_EXITCODE(status, 0) : run_program(options, &daemon.paths.socket);
	private_daemon_stop(&daemon);
	program_exit_alike(status);
}

static int run_on_any_daemon(const struct options *options)
{
	struct abi_request request = {.op = ABI_LIST_DEVICES};
	const char *variable = getenv("UROCE_SOCKET");
	const bool chosen = options->socket || (variable && *variable);
	struct sockaddr_un socket;
	struct abi_reply reply;
	int error;

	if (!cli_socket(options->socket, &socket))
		return EXIT_FAILURE;
	error = cli_call(socket.sun_path, &request, &reply, NULL);
	/* A daemon that the user named must be there: the loop port would reach no network. */
	if (cli_is_absent(error) && !chosen)
		return run_on_private_daemon(options);
	if (error)
		return cli_call_failed(socket.sun_path, error, &reply);
	return set_environment(socket.sun_path) ? program_execute(options->program) : EXIT_FAILURE;
}

int run_main(int argc __attribute__((unused)), char **argv)
{
	struct options options;
	const int status = parse(argv, &options);

	if (status)
		return status;
	if (options.help) {
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	}
	if (!options.in_process && shared_daemon_is_wanted(options.daemon))
		return run_on_shared_daemon(&options);
	return options.in_process || options.daemon[0] ? run_on_private_daemon(&options)
						       : run_on_any_daemon(&options);
}
