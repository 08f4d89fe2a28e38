/* SPDX-License-Identifier: BSD-3-Clause */
#include "observe/sysfs_counters.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <rte_common.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define STANDARD "counters"
#define VENDOR "hw_counters"
#define TERMS_MAX 7

/*
 * The names that collectors know, each a sum of our counters: InfiniBand's, and those of mlx5. A
 * sum of none is of something that can't happen here.
 */
static const struct sum {
	const char *folder, *name;
	unsigned int unit;
	const char *terms[TERMS_MAX];
} sums[] = {
	{STANDARD, "port_rcv_data", 4, {"rx_bytes"}},
	{STANDARD, "port_xmit_data", 4, {"tx_bytes"}},
	{STANDARD, "port_rcv_packets", 1, {"rx_packets"}},
	{STANDARD, "port_xmit_packets", 1, {"tx_packets"}},
	{STANDARD,
	 "port_rcv_errors",
	 1,
	 {"rx_truncated", "rx_bad_ip", "rx_bad_ip_checksum", "rx_bad_version", "rx_bad_icrc",
	  "port_rx_missed", "port_rx_no_mbuf"}},
	{STANDARD,
	 "port_xmit_discards",
	 1,
	 {"tx_port_stalled", "port_tx_link_down", "port_tx_queue_full", "port_tx_firewall",
	  "port_tx_unreachable", "port_tx_too_big", "port_tx_errors"}},
	{STANDARD, "port_rcv_constraint_errors", 1, {"rx_bad_pkey"}},
	{STANDARD, "port_xmit_constraint_errors", 1, {0}},
	{STANDARD, "port_rcv_remote_physical_errors", 1, {0}},
	{STANDARD, "port_rcv_switch_relay_errors", 1, {0}},
	{STANDARD, "port_xmit_wait", 1, {0}},
	{STANDARD, "symbol_error", 1, {0}},
	{STANDARD, "link_error_recovery", 1, {0}},
	{STANDARD, "local_link_integrity_errors", 1, {0}},
	{STANDARD, "excessive_buffer_overrun_errors", 1, {0}},
	{STANDARD, "VL15_dropped", 1, {0}},
	{VENDOR, "duplicate_request", 1, {"rx_duplicate"}},
	{VENDOR, "out_of_sequence", 1, {"rx_out_of_sequence"}},
	{VENDOR, "out_of_buffer", 1, {"rx_no_receive"}},
	{VENDOR, "packet_seq_err", 1, {"rx_sequence_naks"}},
	{VENDOR, "implied_nak_seq_err", 1, {"rx_response_gap"}},
	{VENDOR, "local_ack_timeout_err", 1, {"timeouts"}},
	{VENDOR, "rnr_nak_retry_err", 1, {"rx_rnr_naks"}},
	{VENDOR, "resp_local_length_error", 1, {"rx_receive_too_short"}},
	{VENDOR, "resp_remote_access_errors", 1, {"rx_access_denied"}},
	{VENDOR, "np_ecn_marked_roce_packets", 1, {"rx_ce_marks"}},
	{VENDOR, "np_cnp_sent", 1, {"tx_cnp"}},
	{VENDOR, "rp_cnp_handled", 1, {"rx_cnp"}},
	{VENDOR, "rx_icrc_encapsulated", 1, {"rx_bad_icrc"}},
};

struct pass {
	struct sysfs_counters *counters;
	const char *port_path;
	unsigned int index;
	int error;
};

static uint64_t value_of(const struct stats *stats, const char *name)
{
	unsigned int i = 0;

	while (i < stats->count && strcmp(stats->list[i].name, name) != 0)
		i++;
	assert(i < stats->count);
	return stats->list[i].value;
}

static uint64_t add_up(const struct sum *sum, const struct stats *stats)
{
	uint64_t total = 0;

	for (unsigned int i = 0; i < TERMS_MAX && sum->terms[i]; i++)
		total += value_of(stats, sum->terms[i]);
	return total / sum->unit;
}

/* In place, for collectors that keep the file open. It is never empty meanwhile. */
static void put(struct pass *pass, const char *folder, const char *name, uint64_t value)
{
	uint64_t *held = &pass->counters->values[pass->index++];
	char path[PATH_MAX], text[32];

	assert(pass->index <= SYSFS_COUNTERS_MAX);
	if (pass->counters->written && *held == value)
		return;
	snprintf(path, sizeof(path), "%s/%s/%s", pass->port_path, folder, name);

	const int len = snprintf(text, sizeof(text), "%" PRIu64 "\n", value);
	const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	if (fd < 0 || write(fd, text, (size_t)len) < 0 || (value < *held && ftruncate(fd, len) < 0))
		pass->error = -errno;
	else
		*held = value;
	if (fd >= 0)
		close(fd);
}

int sysfs_counters_write(struct sysfs_counters *counters, struct device *device,
			 const char *port_path)
{
	struct pass pass = {.counters = counters, .port_path = port_path};
	struct stats stats;

	stats_peek_device(&stats, device);
	for (unsigned int i = 0; i < RTE_DIM(sums); i++)
		put(&pass, sums[i].folder, sums[i].name, add_up(&sums[i], &stats));
	put(&pass, STANDARD, "link_downed", counters->link_downed);
	put(&pass, VENDOR, "lifespan", SYSFS_COUNTERS_LIFESPAN_MS);
	for (unsigned int i = 0; i < stats.count; i++)
		put(&pass, VENDOR, stats.list[i].name, stats.list[i].value);
	counters->written = true;
	return pass.error;
}
