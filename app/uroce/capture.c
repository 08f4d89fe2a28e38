/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce capture: writes the frames of a running daemon's device to a pcap file. */
#include <fcntl.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/capture.h"
#include "abi/shared_memory.h"
#include "client/connection/connection.h"
#include "uroce/commands.h"

/* Workers never wake the reader, so it polls. A ring holds this long at over 100 Gb/s. */
#define IDLE_MS 1
#define BATCH_FRAMES 4096
#define FILTER_MAX 8192

static const char usage[] =
	"Usage: uroce capture -w FILE [OPTIONS] [FILTER]\n\n"
	"Records the RoCE frames that a daemon's device sends and receives, until interrupted.\n"
	"FILTER is an expression as for tcpdump.\n\n"
	"  -w, --write FILE       The pcap file to write, or - for standard output\n"
	"  -c, --count N          Stop after writing N frames\n"
	"  -s, --snap-length N    Keep only the first N bytes of each frame; 128 holds all headers\n"
	"  --device NAME          The device (default: the daemon's first)\n"
	"  --socket PATH          The daemon's socket (default: as for `uroce status`)\n\n"
	"Examples:\n"
	"  uroce capture -w roce.pcap\n"
	"  uroce capture -w - -s 128 -c 100000 host 192.0.2.2 | uroce inspect -\n";

struct recorder {
	const char *path;
	const char *socket;
	uint64_t limit;
	struct abi_capture wanted;

	pcap_t *pcap;
	struct bpf_program filter;
	pcap_dumper_t *dumper;
	struct client_connection connection;
	struct abi_capture_ring *rings;
	size_t ring_count;
	uint64_t written;
	int write_error;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
	interrupted = number;
}

/* A write in progress goes on, so the file stays whole. A second signal ends one that is stuck. */
static void catch_signals(void)
{
	const struct sigaction action = {.sa_handler = interrupt,
					 .sa_flags = SA_RESTART | SA_RESETHAND};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
}

static const struct abi_capture_record *first_record(struct abi_capture_ring *ring)
{
	const uint64_t read = atomic_load_explicit(&ring->read, memory_order_relaxed);

	if (read == atomic_load_explicit(&ring->written, memory_order_acquire))
		return NULL;
	return abi_capture_record_at(ring, read);
}

/* A second pass catches an earlier frame that reached another ring during the first. */
static struct abi_capture_ring *earliest_ring(const struct recorder *recorder)
{
	struct abi_capture_ring *earliest = NULL;
	uint64_t earliest_ns = UINT64_MAX;

	for (int pass = 0; pass < 2 && (earliest || !pass); pass++) {
		for (size_t i = 0; i < recorder->ring_count; i++) {
			const struct abi_capture_record *record = first_record(&recorder->rings[i]);

			if (record && record->time_ns < earliest_ns) {
				earliest = &recorder->rings[i];
				earliest_ns = record->time_ns;
			}
		}
	}
	return earliest;
}

static bool wants_more(const struct recorder *recorder)
{
	return recorder->written < recorder->limit && !recorder->write_error;
}

static void take_record(struct recorder *recorder, struct abi_capture_ring *ring)
{
	const struct abi_capture_record *record = first_record(ring);
	const struct pcap_pkthdr header = {
		.ts = {(time_t)(record->time_ns / 1000000000),
		       (long)(record->time_ns % 1000000000)},
		.caplen = record->captured_len,
		.len = record->wire_len,
	};

	if (pcap_offline_filter(&recorder->filter, &header, record->bytes)) {
		pcap_dump((u_char *)recorder->dumper, &header, record->bytes);
		if (ferror(pcap_dump_file(recorder->dumper)))
			recorder->write_error = errno;
		recorder->written++;
	}
	atomic_fetch_add_explicit(&ring->read, abi_capture_record_len(header.caplen),
				  memory_order_release);
}

/* Returns true if it stopped only because it had taken `most` frames. */
static bool drain(struct recorder *recorder, uint64_t most)
{
	struct abi_capture_ring *ring;

	for (; most && wants_more(recorder) && (ring = earliest_ring(recorder)); most--)
		take_record(recorder, ring);
	if (!recorder->write_error && pcap_dump_flush(recorder->dumper) != 0)
		recorder->write_error = errno;
	return !most;
}

/* Returns false if the daemon went away. */
static bool follow(struct recorder *recorder)
{
	/* With no events asked for, these report only that their other end has closed. */
	struct pollfd ends[] = {{.fd = recorder->connection.fd},
				{.fd = fileno(pcap_dump_file(recorder->dumper))}};

	while (!interrupted && wants_more(recorder) && !ends[0].revents) {
		poll(ends, COUNT_OF(ends), drain(recorder, BATCH_FRAMES) ? 0 : IDLE_MS);
		if (ends[1].revents)
			recorder->write_error = EPIPE;
	}
	client_hang_up(&recorder->connection);
	drain(recorder, UINT64_MAX);
	return !ends[0].revents;
}

static int cannot_write(const struct recorder *recorder, int error)
{
	return cli_fail(EXIT_FAILURE, "cannot write %s: %s", recorder->path, strerror(error));
}

/* The file holds other people's data, so only its owner may read it. */
static bool open_output(struct recorder *recorder)
{
	const int fd =
		strcmp(recorder->path, "-") == 0
			? dup(STDOUT_FILENO)
			: open(recorder->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	static char buffer[256 * 1024];

	if (file) {
		setvbuf(file, buffer, _IOFBF, sizeof(buffer));
		recorder->dumper = pcap_dump_fopen(recorder->pcap, file);
	}
	return recorder->dumper != NULL;
}

static int record(struct recorder *recorder, const char *device)
{
	uint64_t missed = 0;
	bool daemon_lives;

	if (!open_output(recorder))
		return cannot_write(recorder, errno);
	catch_signals();
	cli_fail(0, "capturing on %.*s", ABI_NAME_MAX, device);
	daemon_lives = follow(recorder);
	pcap_dump_close(recorder->dumper);
	if (recorder->write_error && recorder->write_error != EPIPE)
		return cannot_write(recorder, recorder->write_error);

	for (size_t i = 0; i < recorder->ring_count; i++)
		missed += recorder->rings[i].missed;
	fprintf(stderr, "uroce: %s%" PRIu64 " frames written, %" PRIu64 " missed%s\n",
		daemon_lives ? "" : "the daemon has gone: ", recorder->written, missed,
		missed ? " because they came too fast (try -s 128)" : "");
	return EXIT_SUCCESS;
}

static int attach(struct recorder *recorder, const char *socket)
{
	struct abi_request request = {.op = ABI_CAPTURE, .capture = recorder->wanted};
	struct abi_reply reply = {0};
	struct abi_fds fds;
	void *rings = NULL;
	size_t size = 0;
	int status, error = cli_connect(&recorder->connection, socket);

	if (error)
		return cli_call_failed(socket, error, &reply);
	error = client_call_fds(&recorder->connection, &request, NULL, &reply, &fds);
	if (!error) {
		error = fds.count == 1 ? abi_memory_map(fds.list[0], &rings, &size) : -EBADMSG;
		abi_fds_close(&fds);
	}
	if (error) {
		status = cli_call_failed(socket, error, &reply);
	} else {
		recorder->rings = rings;
		recorder->ring_count = size / sizeof(*recorder->rings);
		status = record(recorder, reply.devices.list[0].name);
		munmap(rings, size);
	}
	client_disconnect(&recorder->connection);
	return status;
}

static int capture(struct recorder *recorder, const char *filter)
{
	struct sockaddr_un address;
	int status;

	if (!cli_socket(recorder->socket, &address))
		return EXIT_FAILURE;
	recorder->pcap = pcap_open_dead_with_tstamp_precision(
		DLT_EN10MB, (int)recorder->wanted.snap_len, PCAP_TSTAMP_PRECISION_NANO);
	if (!recorder->pcap)
		return cli_fail(EXIT_FAILURE, "out of memory");
	if (pcap_compile(recorder->pcap, &recorder->filter, filter, 1, PCAP_NETMASK_UNKNOWN) == 0) {
		status = attach(recorder, address.sun_path);
		pcap_freecode(&recorder->filter);
	} else {
		status = cli_fail(EXIT_USAGE, "bad filter '%s': %s", filter,
				  pcap_geterr(recorder->pcap));
	}
	pcap_close(recorder->pcap);
	return status;
}

/* As with tcpdump, a filter need not be quoted. */
static int capture_with_words(struct recorder *recorder, char **words)
{
	char filter[FILTER_MAX] = "";
	size_t len = 0;

	for (; *words && len < sizeof(filter); words++)
		len += (size_t)snprintf(filter + len, sizeof(filter) - len, "%s%s", len ? " " : "",
					*words);
	if (len >= sizeof(filter))
		return cli_fail(EXIT_USAGE, "the filter is longer than %d bytes", FILTER_MAX - 1);
	return capture(recorder, filter);
}

static void set_option(struct recorder *recorder, int letter)
{
	uint64_t number;

	switch (letter) {
	case 'w':
		recorder->path = optarg;
		break;
	case 'S':
		recorder->socket = optarg;
		break;
	case 'd':
		snprintf(recorder->wanted.device, ABI_NAME_MAX, "%s", optarg);
		break;
	case 'c':
		if (!cli_number(optarg, &recorder->limit) || !recorder->limit)
			exit(cli_fail(EXIT_USAGE, "the count '%s' is no number above 0", optarg));
		break;
	case 's':
		if (!cli_number(optarg, &number))
			exit(cli_fail(EXIT_USAGE, "the snap length '%s' is no number", optarg));
		if (number && number < ABI_CAPTURE_SNAP_MAX)
			recorder->wanted.snap_len = (uint32_t)number;
	}
}

int capture_main(int argc, char **argv)
{
	static const struct option known[] = {
		{"write", required_argument, NULL, 'w'},
		{"count", required_argument, NULL, 'c'},
		{"snap-length", required_argument, NULL, 's'},
		{"device", required_argument, NULL, 'd'},
		{"socket", required_argument, NULL, 'S'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	struct recorder recorder = {.limit = UINT64_MAX, .wanted.snap_len = ABI_CAPTURE_SNAP_MAX};
	const struct option *option;

	while ((option = cli_next_option(argc, argv, ":w:c:s:h", known, usage)))
		set_option(&recorder, option->val);
	if (!recorder.path)
		return cli_fail(EXIT_USAGE, "name a file with -w: see `uroce capture --help`");
	if (strcmp(recorder.path, "-") == 0 && isatty(STDOUT_FILENO))
		return cli_fail(EXIT_USAGE,
				"standard output is a terminal: redirect it, or name a file");
	return capture_with_words(&recorder, argv + optind);
}
