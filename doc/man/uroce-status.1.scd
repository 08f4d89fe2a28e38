uroce-status(1)

# NAME

uroce-status - show a daemon's devices, clients, queue pairs and counters

# SYNOPSIS

*uroce status* [*--json*] [*--all*] [*--pid* _PID_] [*--socket* _PATH_]

# DESCRIPTION

Shows the workers, clients and listeners of *uroced*(8). For each device it shows
the port, its addresses and queues, and the counters that are not 0 with their
meanings, then a NIC's own. Last come the reasons for the latest eight failures
of QPs.

Root and the daemon's user see all QPs and failures. Others see only their own.

A worker is *busy* in rounds that have work, and *idle* while it sleeps or polls in
vain. If the engine runs inside a program, the program's time until its next round
counts with the round before. *loans* counts how often a program that waits for a
completion has lent the worker its CPU.

# OPTIONS

*--json*
	Print everything as one JSON object, with every row and every counter.

*--all*
	Print every row of a table, rather than the first 40.

*--pid* _PID_
	Show only this process among the clients, and only its queues, listeners and
	failures.

*--socket* _PATH_
	The daemon's socket. The default is *$UROCE_SOCKET*, then this user's daemon,
	then the system's.

# QUEUE PAIRS

The busiest come first, then those that have failed. A column that is empty for
all of them is left out. The names in brackets are those in JSON. An XRC target
is listed once, under the process that has had it open longest.

*tx psn*, *rx psn* (send_psn, receive_psn)
	The next PSN to send, and the next that is expected.

*replay* (replay_entries)
	Packets that await acknowledgement, and READ responses that are expected. There
	are at most 16384 (replay_size).

*recvs* (receives_available)
	Receive requests that are posted and not yet taken, whatever their sizes. With
	an *srq*, those of the shared queue. An XRC target has none of its own: the
	table of SRQs shows the number that a peer names each by (xrc_srqn).

*window*, *rtt ns* (window_bytes, round_trip_ns)
	The congestion window, which a worker's RC QPs to one peer share, and their
	smoothed round trip.

*resent* (retransmits)
	Packets sent again.

*rnr in*, *rnr out* (rnr_waits, rnr_refusals)
	Times that the peer had no receive request for this QP's message, and that this
	QP had none for the peer's.

*tx b/s*, *rx b/s* (tx_bits_per_second, rx_bits_per_second)
	Payload, with packets that were sent again, over about the last second.

*paced* (paced_bits_per_second)
	The rate that DCQCN allows, while it holds the QP back.

# EXIT STATUS

0 on success, 1 if the daemon can't be asked, 2 for a wrong command line.

# EXAMPLES

List the QPs that are in the error state:

	uroce status --json | jq '.devices[].qps[] | select(.state == "ERR")'

# SEE ALSO

*uroce*(1), *uroce-top*(1), *uroced*(8)
