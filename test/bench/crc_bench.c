/* SPDX-License-Identifier: BSD-3-Clause */
/* crc_bench CONTENDER BYTES: prints the nanoseconds that one sum takes, with the data in cache. */
#include <isa-l/crc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "crc/crc32.h"
#include "wire/icrc.h"

#define BATCH 1000
#define DURATION_NS 1e8

static _Alignas(64) uint8_t source[FRAME_MAX];
static _Alignas(64) uint8_t target[FRAME_MAX];
static struct packet packet;

static uint32_t isal(size_t len)
{
	return crc32_gzip_refl(0, source, len);
}

static uint32_t isal_copy(size_t len)
{
	return crc32_gzip_refl(0, memcpy(target, source, len), len);
}

static uint32_t update(size_t len)
{
	return crc32_update(0, source, len);
}

static uint32_t copy(size_t len)
{
	return crc32_copy(0, target, source, len);
}

/* The whole check of a frame with a payload of that length, masked headers included. */
static uint32_t icrc(size_t len)
{
	(void)len;
	return icrc_is_valid(&packet);
}

static const struct {
	const char *name;
	uint32_t (*sum)(size_t len);
} contenders[] = {
	{"isal", isal}, {"isal_copy", isal_copy}, {"update", update},
	{"copy", copy}, {"icrc", icrc},
};

static bool make_packet(uint32_t payload_len)
{
	const struct ip_addr localhost = ip_from_v4((uint8_t[]){127, 0, 0, 1});
	const struct headers headers = {.opcode = OP_WRITE_MIDDLE};
	struct underlay underlay;
	size_t len;

	underlay_init(&underlay, &(struct route){.src = localhost, .dst = localhost});
	len = packet_build(target, &underlay, &headers, source, payload_len);
	return packet_parse(&packet, target, len, false) == PARSE_OK && icrc_is_valid(&packet);
}

static double cpu_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double measure(uint32_t (*sum)(size_t), size_t len)
{
	const double start = cpu_time_ns();
	double elapsed;
	size_t calls = 0;

	do {
		for (size_t i = 0; i < BATCH + 10 * (ROCE_MTU_MAX - len); i++, calls++)
			sum(len);
		elapsed = cpu_time_ns() - start;
	} while (elapsed < DURATION_NS);
	return elapsed / (double)calls;
}

int main(int argc, char **argv)
{
	const size_t len = argc == 3 ? strtoul(argv[2], NULL, 0) : 0;

	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = (uint8_t)lrand48();
	if (len && len <= ROCE_MTU_MAX && make_packet((uint32_t)len)) {
		for (size_t i = 0; i < sizeof(contenders) / sizeof(contenders[0]); i++) {
			if (strcmp(argv[1], contenders[i].name) == 0)
				return printf("%.2f\n", measure(contenders[i].sum, len)) < 0;
		}
	}
	fprintf(stderr, "usage: crc_bench isal|isal_copy|update|copy|icrc BYTES (1 to 4096)\n");
	return 2;
}
