/* SPDX-License-Identifier: BSD-3-Clause */
/* What `uroce replay` runs. It is a program of its own because it needs DPDK. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/progress_line.h"
#include "playback/playback.h"

enum outcome {
	AGREES,
	DIFFERS,
	UNPLAYABLE,
};

static const char usage[] =
	"Usage: uroce replay FILE [--as ADDRESS] [-w OUT]\n"
	"\n"
	"Lets uroce take the place of a host in a capture, and compares what it does with what\n"
	"that host did. FILE is pcap or pcapng, perhaps compressed; - is standard input.\n"
	"\n"
	"  --as ADDRESS     Play only the host with this IP address (default: each in turn)\n"
	"  -w, --write OUT  Write what uroce sent as a pcap file; with --as, also what it was given\n"
	"\n"
	"Exit status: 0 if all agrees, 1 if something differs, 2 if FILE can't be replayed.\n"
	"\n"
	"Examples:\n"
	"  uroce replay roce.pcap\n"
	"  uroce replay roce.pcap --as 192.0.2.2 -w replayed.pcap\n";

struct options {
	const char *file;
	const char *out;
	const char *as;
	struct ip_addr host;
};

struct summary {
	bool differs;
	uint64_t compared;
	const struct conversation *blocked;
};

static struct progress_line progress;

#define fail(...) \
	(progress_line_clear(&progress), fflush(stdout), cli_fail(UNPLAYABLE, __VA_ARGS__))

static void parse(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{"as", required_argument, NULL, 'a'},
		{"write", required_argument, NULL, 'w'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	int option;

	while ((option = getopt_long(argc, argv, ":w:h", known, NULL)) != -1) {
		if (option == 'a')
			options->as = optarg;
		else if (option == 'w')
			options->out = optarg;
		else if (option == 'h')
			exit(fputs(usage, stdout) < 0);
		else
			exit(fail("%s '%s': see `uroce replay --help`",
				  option == ':' ? "a value must follow" : "unknown option",
				  argv[optind - 1]));
	}
	if (argc - optind != 1)
		exit(fail("name one capture: see `uroce replay --help`"));
	if (options->as && !ip_parse(options->as, &options->host))
		exit(fail("--as takes an IP address, not '%s'", options->as));
	if (options->out && strcmp(options->out, "-") == 0)
		exit(fail("-w takes a file: the report goes to standard output"));
	options->file = argv[optind];
	if (options->out && trace_would_overwrite(options->out, options->file))
		exit(fail("-w %s would overwrite the capture", options->out));
}

static void note(const char *what, uint64_t count)
{
	if (count)
		printf("  %s: %" PRIu64 "\n", what, count);
}

static void report(const char *host, const struct verdict *verdict,
		   const struct omissions *omissions)
{
	const struct difference *difference = &verdict->difference;

	if (verdict_differs(verdict)) {
		printf("%s: differs at frame %" PRIu64 ", as %s\n  expected: %s\n  got:      %s\n",
		       host, difference->frame, difference->role, difference->expected.text,
		       difference->got.text);
		return;
	}
	if (verdict->frames + verdict->completions)
		printf("%s: agrees (frames: %" PRIu64 ", completions: %" PRIu64 ")\n", host,
		       verdict->frames, verdict->completions);
	else
		printf("%s: nothing to compare\n", host);
	note("frames that never reached it", verdict->lost);
	note("frames left out, of messages that began before the capture", omissions->stale);
	note("messages that the capture leaves unacknowledged", omissions->unanswered);
	if (omissions->msn)
		puts("  its MSN is not compared: it gives no credits and counts no messages");
}

static int play_hosts(struct playback *playback, const struct options *options,
		      struct summary *summary, struct error *error)
{
	bool found = false;

	for (const struct ip_addr *host = playback->hosts;
	     host < playback->hosts + playback->host_count; host++) {
		struct omissions omissions;
		struct verdict verdict;
		char name[IP_TEXT_MAX];

		if (options->as && !ip_equal(host, &options->host))
			continue;
		if (playback_play(playback, host, &verdict, &omissions, error))
			return -1;
		progress_line_clear(&progress);
		report(ip_format(host, name), &verdict, &omissions);
		found = true;
		summary->differs |= verdict_differs(&verdict);
		summary->compared += verdict.frames + verdict.completions;
		summary->blocked = summary->blocked ? summary->blocked : omissions.blocked;
	}
	return found ? 0
		     : error_set(error, ENOENT, "no RoCEv2 frame in it is from or to %s",
				 options->as);
}

static void tell_left_out(uint64_t frames, const char *which)
{
	if (frames)
		printf("Left out: %s %s\n", phrase_count(frames, "frame").text, which);
}

static void report_capture(const struct playback *playback, const char *file)
{
	const struct recording *recording = &playback->recording;

	if (recording->warning[0])
		fprintf(stderr, "uroce: warning: %s: %s\n", file, recording->warning);
	tell_left_out(recording->roce_v1, "of RoCEv1");
	for (unsigned int opcode = 0; opcode <= UINT8_MAX; opcode++)
		tell_left_out(recording->unknown_opcodes[opcode],
			      phrase("with opcode %s", phrase_opcode(opcode).text).text);
	tell_left_out(recording->other_mads, "to QP 1 that the connection manager does not take");
	tell_left_out(playback->conversations.orphans,
		      "of CM exchanges that began before the capture");
	if (recording->damaged.count)
		printf("The capture differs at frame %" PRIu64 "\n"
		       "  expected: this frame to be taken\n"
		       "  got:      a frame dropped as malformed or for its ICRC, one of %" PRIu64
		       "\n",
		       recording->damaged.first_frame, recording->damaged.count);
}

static enum outcome replay(struct playback *playback, const struct options *options)
{
	struct summary summary = {0};
	struct error error;

	progress = progress_line_start();
	playback->watcher = &progress.watcher;
	playback->transcribes = options->out;
	playback->transcribes_arrivals = options->as;
	if (playback_open(playback, options->file, &error))
		return fail("cannot replay %s: %s", options->file, error.text);
	progress_line_clear(&progress);
	report_capture(playback, options->file);
	if (play_hosts(playback, options, &summary, &error))
		return fail("cannot replay %s: %s", options->file, error.text);
	if (options->out && playback_write(playback, options->out, &error))
		return fail("%s", error.text);

	if (summary.differs || playback->recording.damaged.count)
		return DIFFERS;
	if (summary.blocked)
		return fail("cannot replay %s: in the conversation that starts at frame %" PRIu64
			    ", %s",
			    options->file, summary.blocked->opening->number,
			    summary.blocked->obstacle);
	return summary.compared
		       ? AGREES
		       : fail("cannot replay %s: there was nothing to compare", options->file);
}

int main(int argc, char **argv)
{
	static struct playback playback;
	struct options options = {0};
	enum outcome outcome;

	parse(argc, argv, &options);
	outcome = replay(&playback, &options);
	playback_close(&playback);
	if (fflush(stdout) != 0 || ferror(stdout))
		return fail("cannot write the output: %s", strerror(errno));
	return outcome;
}
