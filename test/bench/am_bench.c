/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Active messages to and fro: `am_bench PORT` echoes, `am_bench PORT HOST MS SIZE...` measures.
 *
 * With either protocol, a message has arrived when its payload is in the buffer that the receiver
 * chose. Each timed message is checked by a stamp at both ends, and the untimed ones before and
 * after by every byte. Prints "PROTOCOL SIZE MEAN MEDIAN", in microseconds one way, and the times
 * of setup and teardown apart.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <uroce/am.h>

#define LARGEST UROCE_AM_EAGER_MAX
#define STAMP sizeof(uint64_t)
#define SAMPLES 4096
#define WARM_UP_SHARE 0.2

/* The handler's id is the protocol, so that the echo can use the same. */
static const char *const protocols[] = {
	[UROCE_AM_BY_SIZE] = "by_size",
	[UROCE_AM_EAGER] = "eager",
	[UROCE_AM_RENDEZVOUS] = "rendezvous",
};

static struct uroce_am *am;
static struct uroce_am_peer *peer;
static struct uroce_region *region;
static uint8_t *inbox, *outbox;
static bool echoes, closed;
static unsigned int unfinished;
static struct uroce_am_message last;

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", strerror(-result));
}

static double now_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void on_sent(void *context, int status)
{
	(void)context;
	check(status);
	unfinished--;
}

static void send_payload(const void *payload, size_t length, enum uroce_am_protocol protocol)
{
	const bool copied = protocol != UROCE_AM_RENDEZVOUS && length <= UROCE_AM_COPY_MAX;
	const struct uroce_am_request request = {.id = protocol,
						 .protocol = protocol,
						 .payload = payload,
						 .length = length,
						 .region = region,
						 .done = copied ? NULL : on_sent};

	unfinished += !copied;
	check(uroce_am_send(peer, &request));
}

static void on_arrived(void *context, int status)
{
	(void)context;
	check(status);
	if (echoes)
		send_payload(inbox, last.length, last.id);
	else
		unfinished--;
}

static void on_message(void *context, const struct uroce_am_message *message)
{
	last = *message;
	if (message->offer) {
		check(uroce_am_receive(message->offer, inbox, LARGEST, region, on_arrived,
				       context));
		return;
	}
	memcpy(inbox, message->payload, message->length);
	on_arrived(context, 0);
}

static void on_connected(void *context, struct uroce_am_peer *connected)
{
	(void)context;
	peer = connected;
}

static void on_closed(void *context, struct uroce_am_peer *gone, int status)
{
	(void)context;
	(void)gone;
	check(echoes ? 0 : status);
	closed = true;
}

static void round_trip(size_t size, enum uroce_am_protocol protocol)
{
	static uint64_t stamp;

	stamp++;
	memcpy(outbox, &stamp, STAMP);
	memcpy(outbox + size - STAMP, &stamp, STAMP);
	unfinished++;
	send_payload(outbox, size, protocol);
	while (unfinished)
		check(uroce_am_progress(am, 0));
	if (memcmp(inbox, outbox, STAMP) || memcmp(inbox + size - STAMP, &stamp, STAMP))
		errx(1, "a message of %zu bytes came back with a wrong stamp", size);
}

static void verified_round_trip(size_t size, enum uroce_am_protocol protocol)
{
	static uint64_t noise = 1;

	for (size_t at = 0; at < size; at += sizeof(noise)) {
		noise = noise * 6364136223846793005 + 1;
		memcpy(outbox + at, &noise, sizeof(noise));
	}
	round_trip(size, protocol);
	if (memcmp(inbox, outbox, size))
		errx(1, "a message of %zu bytes came back changed", size);
}

static int compare(const void *a, const void *b)
{
	const double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

static void time_one_way(size_t size, enum uroce_am_protocol protocol, double duration_us)
{
	static double latest[SAMPLES];
	double start = now_us(), elapsed = 0;
	size_t count = 0, kept;

	do
		verified_round_trip(size, protocol);
	while (now_us() - start < duration_us * WARM_UP_SHARE);
	start = now_us();
	do {
		const double before = elapsed;

		round_trip(size, protocol);
		elapsed = now_us() - start;
		latest[count++ % SAMPLES] = elapsed - before;
	} while (elapsed < duration_us);
	verified_round_trip(size, protocol);

	kept = count < SAMPLES ? count : SAMPLES;
	qsort(latest, kept, sizeof(latest[0]), compare);
	printf("%s %zu %.2f %.2f\n", protocols[protocol], size, elapsed / 2 / (double)count,
	       latest[kept / 2] / 2);
}

static void measure(const char *host, uint16_t port, double duration_us, char **sizes)
{
	struct uroce_am_peer *calling;
	double start = now_us();

	check(uroce_am_connect(am, host, port, &calling));
	while (!peer)
		check(uroce_am_progress(am, -1));
	printf("connect 0 %.2f\n", now_us() - start);
	for (; *sizes; sizes++) {
		const size_t size = strtoul(*sizes, NULL, 10);

		if (size < STAMP || size > LARGEST)
			errx(2, "sizes go from 8 bytes to 4 MiB");
		for (unsigned int i = 0; i <= UROCE_AM_RENDEZVOUS; i++)
			time_one_way(size, i, duration_us);
	}
	uroce_am_disconnect(peer);
}

int main(int argc, char **argv)
{
	const struct uroce_am_options options = {.connected = on_connected, .closed = on_closed};
	struct uroce_listener *listener;
	double start;

	if (argc != 2 && argc < 5)
		errx(2, "usage: am_bench PORT [HOST MILLISECONDS SIZE...]");

	const uint16_t port = (uint16_t)strtoul(argv[1], NULL, 10);

	echoes = argc == 2;
	check(uroce_am_open(NULL, &options, &am));
	for (unsigned int i = 0; i <= UROCE_AM_RENDEZVOUS; i++)
		uroce_am_set_handler(am, i, on_message, NULL);
	inbox = uroce_alloc(uroce_am_device(am), 2 * LARGEST);
	start = now_us();
	check(uroce_register(uroce_am_device(am), inbox, 2 * LARGEST,
			     UROCE_LOCAL_WRITE | UROCE_REMOTE_READ, &region));
	printf("register 0 %.2f\n", now_us() - start);
	outbox = inbox + LARGEST;

	if (echoes) {
		check(uroce_listen(uroce_am_device(am), NULL, port, &listener));
		puts("listening");
		fflush(stdout);
	} else {
		measure(argv[2], port, strtod(argv[3], NULL) * 1000, argv + 4);
	}
	start = now_us();
	while (!closed)
		check(uroce_am_progress(am, peer ? 0 : -1));
	uroce_am_close(am);
	printf("close 0 %.2f\n", now_us() - start);
	return 0;
}
