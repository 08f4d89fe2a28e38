/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce top: a daemon's traffic, live on a terminal or as plain text. */
#include <curses.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#include "top_view.h"
#include "uroce/commands.h"

#define INTERVAL_MAX_MS 3600000
/* A terminal should not stay blank for a whole interval. */
#define FIRST_INTERVAL_MS 200
#define PLAIN_QPS 20

static const char usage[] =
	"Usage: uroce top [--interval MS] [--count N] [--pid PID] [--socket PATH]\n\n"
	"Shows a daemon's traffic, drops and busiest queue pairs as they change. Press q to quit.\n"
	"Into a pipe or a file it prints plain text: one report, unless --count asks for more.\n\n"
	"  --interval MS   Milliseconds between reports (default: 1000)\n"
	"  --count N       Print N reports as plain text, and end\n"
	"  --pid PID       Only this process's queue pairs\n"
	"  --socket PATH   The daemon's socket (default: as for `uroce status`)\n\n"
	"Examples:\n"
	"  uroce top --interval 250\n"
	"  uroce top --count 60 >one-minute.txt\n";

struct top {
	struct sockaddr_un socket;
	uint64_t interval_ms;
	uint64_t count;
	uint64_t pid;
	struct abi_reply reply; /* to the last call */
	struct snapshot before;
	struct snapshot now;
	double taken_at;
	double seconds; /* between the two */
};

/* This and the two loops return 0 or a negative errno. */
static int renew(struct top *top)
{
	const double time = cli_now();
	int error;

	snapshot_free(&top->before);
	top->before = top->now;
	top->seconds = time - top->taken_at;
	top->taken_at = time;
	error = snapshot_take(&top->now, top->socket.sun_path, &top->reply);
	if (!error)
		snapshot_keep_pid(&top->now, (pid_t)top->pid);
	return error;
}

static int run_plain(struct top *top)
{
	for (uint64_t i = 0; i < top->count && !ferror(stdout); i++) {
		int error;

		usleep((useconds_t)top->interval_ms * 1000);
		error = renew(top);
		if (error)
			return error;
		if (i)
			putchar('\n');
		top_view_print(stdout, &top->before, &top->now, top->seconds, PLAIN_QPS);
		fflush(stdout);
	}
	return 0;
}

/* Cuts between words, since part of a number would pass for a smaller one. */
static int fitting_length(const char *line)
{
	const char *space;

	if (strlen(line) <= (size_t)COLS)
		return COLS;
	space = memrchr(line, ' ', (size_t)COLS + 1);
	return space ? (int)(space - line) : 0;
}

/* Every table follows an empty line, and starts with headings. */
static void draw(const struct top *top)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	bool heading = true;
	char *rest;

	if (!out)
		return;
	top_view_print(out, &top->before, &top->now, top->seconds, (size_t)LINES);
	fclose(out);
	erase();
	rest = text;
	for (int row = 0; rest && row < LINES; row++) {
		const char *line = strsep(&rest, "\n");

		attrset(heading ? A_BOLD : A_NORMAL);
		mvaddnstr(row, 0, line, fitting_length(line));
		heading = !line[0];
	}
	refresh();
	free(text);
}

/* Returns false to quit. Any other key, or a new size of the window, ends the wait early. */
static bool await_next(uint64_t ms)
{
	timeout((int)ms);
	return getch() != 'q' && isatty(STDIN_FILENO);
}

static int run_live(struct top *top)
{
	uint64_t ms = top->interval_ms < FIRST_INTERVAL_MS ? top->interval_ms : FIRST_INTERVAL_MS;
	int error = 0;

	cbreak();
	noecho();
	curs_set(0);
	for (; await_next(ms) && !(error = renew(top)); ms = top->interval_ms)
		draw(top);
	return error;
}

/* NULL unless someone is there to watch, on a terminal that can move its cursor. */
static SCREEN *open_screen(void)
{
	const char *terminal = getenv("TERM");

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !terminal ||
	    strcmp(terminal, "dumb") == 0)
		return NULL;
	setlocale(LC_CTYPE, "");
	return newterm(terminal, stdout, stdin);
}

static int run(struct top *top)
{
	int error = renew(top);
	SCREEN *screen = error || top->count ? NULL : open_screen();

	if (screen) {
		error = run_live(top);
		endwin();
		delscreen(screen);
	} else if (!error) {
		top->count = top->count ? top->count : 1;
		error = run_plain(top);
	}
	snapshot_free(&top->before);
	snapshot_free(&top->now);
	return error ? cli_call_failed(top->socket.sun_path, error, &top->reply) : EXIT_SUCCESS;
}

int top_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"interval", required_argument, NULL, 'i'},
		{"count", required_argument, NULL, 'n'},
		{"pid", required_argument, NULL, 'p'},
		{"socket", required_argument, NULL, 's'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	struct top top = {.interval_ms = 1000, .pid = ANY_PID};
	const char *socket = NULL;
	const struct option *option;

	while ((option = cli_next_option(argc, argv, ":h", options, usage))) {
		if (option->val == 'i')
			top.interval_ms = cli_count(option, INTERVAL_MAX_MS);
		else if (option->val == 'n')
			top.count = cli_count(option, INT32_MAX);
		else if (option->val == 'p')
			top.pid = cli_count(option, INT32_MAX);
		else
			socket = optarg;
	}
	cli_limit_arguments(argc, argv, 0);
	return cli_socket(socket, &top.socket) ? run(&top) : EXIT_FAILURE;
}
