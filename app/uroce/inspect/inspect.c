/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce inspect: what a capture holds, and what went wrong in it. */
#include "inspect.h"

#include <stdlib.h>

#include "cli/progress_line.h"
#include "trace/read/reader.h"
#include "uroce/commands.h"

#define PLOTS_MAX 100

static const char usage[] =
	"Usage: uroce inspect FILE [--json] [--html OUT]\n\n"
	"Shows the RoCE connections in a capture, and says what went wrong in them. FILE is pcap or\n"
	"pcapng, compressed or not, or - for standard input.\n\n"
	"  --json       Print one JSON object in place of the text\n"
	"  --html OUT   Also write a self-contained page, with a timeline and plots of PSNs\n\n"
	"Examples:\n"
	"  uroce inspect roce.pcap --html roce.html\n"
	"  uroce inspect roce.pcap --json | jq -r '.findings[].text'\n";

struct inspect_options {
	const char *path;
	const char *page_path;
	bool json;
};

static void read_frames(struct trace_reader *reader, struct analysis *analysis)
{
	struct progress_line progress = progress_line_start();
	struct trace_frame *frame;

	trace_watch(reader, &progress.watcher);
	while ((frame = trace_next(reader)))
		analysis_add(analysis, frame);
	analysis_finish(analysis);
	progress_line_clear(&progress);
	if (trace_warning(reader))
		cli_fail(EXIT_SUCCESS, "warning: %s", trace_warning(reader));
}

static int cannot_write(const char *path)
{
	return cli_fail(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
}

/* A failure to write shows when standard output is closed. */
static int print(const char *text, size_t len, void *out)
{
	fwrite_unlocked(text, 1, len, out);
	return 0;
}

static bool print_json(const struct analysis *analysis, json_t *report)
{
	const bool is_whole = report_dump(analysis, report, true, print, stdout);

	putchar('\n');
	return is_whole;
}

static int show(const struct inspect_options *options, struct trace_reader *reader, FILE *page)
{
	struct analysis *analysis = analysis_create(page != NULL);
	json_t *report = NULL, *plots = NULL;
	int status = EXIT_SUCCESS;

	if (analysis) {
		read_frames(reader, analysis);
		report = report_create(analysis, options->path, trace_warning(reader));
		plots = report_plots(analysis, page ? PLOTS_MAX : 0);
	}
	if (report && plots && page && !inspect_write_page(page, analysis, report, plots))
		status = cannot_write(options->page_path);
	else if (!report || !plots ||
		 !(options->json ? print_json(analysis, report)
				 : inspect_print_text(analysis, report)))
		status = cli_fail(EXIT_FAILURE, "out of memory");
	if (analysis)
		analysis_destroy(analysis);
	json_decref(report);
	json_decref(plots);
	return status;
}

/* The page is opened first, so that a wrong name does not cost a long read. */
static int show_with_page(const struct inspect_options *options, struct trace_reader *reader)
{
	FILE *page;
	int status;

	if (trace_would_overwrite(options->page_path, options->path))
		return cli_fail(EXIT_USAGE, "--html %s would overwrite the capture",
				options->page_path);
	page = fopen(options->page_path, "we");
	if (!page)
		return cannot_write(options->page_path);
	status = show(options, reader, page);
	if (fclose(page) != 0 && status == EXIT_SUCCESS)
		return cannot_write(options->page_path);
	return status;
}

static int inspect(const struct inspect_options *options)
{
	char error[TRACE_ERROR_MAX];
	struct trace_reader *reader = trace_open(options->path, error);
	int status;

	if (!reader)
		return cli_fail(EXIT_FAILURE, "cannot read %s: %s",
				strcmp(options->path, "-") ? options->path : "standard input",
				error);
	status = options->page_path ? show_with_page(options, reader) : show(options, reader, NULL);
	trace_close(reader);
	return status;
}

int inspect_main(int argc, char **argv)
{
	static const struct option known[] = {
		{"json", no_argument, NULL, 'j'},
		{"html", required_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	struct inspect_options options = {0};
	const struct option *option;

	while ((option = cli_next_option(argc, argv, ":h", known, usage))) {
		if (option->val == 'j')
			options.json = true;
		else
			options.page_path = optarg;
	}
	if (optind != argc - 1)
		return cli_fail(EXIT_USAGE, "name one capture: see `uroce inspect --help`");
	options.path = argv[optind];
	return inspect(&options);
}
