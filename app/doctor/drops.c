/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Explains a running device's drop counters. They count from the daemon's start, so a cause may be
 * long fixed: only a counter that rises during the check is a failure.
 */
#include "cli/cli.h"
#include "doctor.h"

static const struct cause {
	const char *counter;
	const char *check;
	const char *what;
	const char *cure;
	bool is_ordinary; /* it also happens where all is well: a peer ends, a window probes */
} causes[] = {
	{"port_tx_firewall", "firewall", "a firewall drops our packets",
	 "let UDP port 4791 pass, out and in", false},
	{"port_rx_firewall", "firewall in", "this host's firewall drops a peer's packets",
	 "let UDP port 4791 in", false},
	{"port_rx_nat", "NAT", "every packet of a peer fails its ICRC, as through NAT",
	 "RoCE can't cross NAT, so use a route or a tunnel without it", false},
	{"port_tx_too_big", "path MTU", "packets are too large for the path to a peer",
	 "give both ends the --mtu that the daemon's log names", false},
	{"port_tx_unreachable", "peer", "a peer can't be reached, or its UDP port 4791 is closed",
	 "run `uroce doctor PEER` for the one that the daemon's log names", true},
	{"port_rx_missed", "overflow", "the receive ring or socket buffer overflows",
	 "give the worker a core with --cores, and on udp raise net.core.rmem_max to 4194304",
	 true},
};

static json_int_t count_of(const json_t *device, const struct cause *cause)
{
	return member_number(json_object_get(device, "counters"), cause->counter);
}

bool has_drops(const json_t *device)
{
	for (size_t i = 0; i < COUNT_OF(causes); i++)
		if (count_of(device, &causes[i]))
			return true;
	return false;
}

void check_drops(const json_t *before, const json_t *now)
{
	if (has_drops(now))
		report_heading("Drops on %s", member_text(now, "name"));
	for (const struct cause *cause = causes; cause < causes + COUNT_OF(causes); cause++) {
		const json_int_t count = count_of(now, cause);
		const bool is_rising = count > count_of(before, cause);

		if (count)
			report(is_rising && !cause->is_ordinary ? VERDICT_FAIL : VERDICT_NOTE,
			       cause->check, "%s (%s is %" JSON_INTEGER_FORMAT " and %s); %s",
			       cause->what, cause->counter, count, is_rising ? "rising" : "steady",
			       cause->cure);
	}
}
