uroce(1)

# NAME

uroce - run programs on a software RDMA NIC, and see what it does

# SYNOPSIS

*uroce* _COMMAND_ [_ARGUMENT_...]

*uroce* *--help* | *--version*

# DESCRIPTION

uroce is a RoCEv2 stack on DPDK. Its daemon, *uroced*(8), is the NIC. *uroce*
starts unmodified verbs programs on it, watches it, and reads captures of RoCE
traffic from any source.

# COMMANDS

Each takes *--help*.

*uroce-run*(1)
	Run a verbs program on a uroce device.

*uroce-status*(1)
	Show a daemon's devices, clients, queue pairs and counters.

*uroce-top*(1)
	Show them live.

*uroce-doctor*(1)
	Check this machine and the path to a peer, and print the cure for each
	fault.

*uroce-bench*(1)
	Measure latency, bandwidth and message rate between two hosts.

*uroce-capture*(1)
	Record a daemon's frames in a pcap file.

*uroce-impair*(1)
	Lose, delay or damage a running daemon's frames on purpose.

*uroce-inspect*(1)
	Show the connections in a capture, and what went wrong in them.

*uroce-replay*(1)
	Let uroce play the hosts of a capture, and compare what it sends.

# ENVIRONMENT

*UROCE_SOCKET*
	The daemon's socket, unless *--socket* names one. With neither, commands use
	this user's daemon if it has a socket, and otherwise the system's. If neither
	runs, *status*, *top*, *capture* and *impair* use the one that plain
	*uroce run* has started.

*UROCE_TRUSTED_UID*
	The number of a user whose daemon may have a program's memory. Those of the
	program's own user, of root and of the service always may.

# FILES

_/run/uroce/uroced.sock_
	The socket of the system's daemon, which is also root's.

_$XDG_RUNTIME_DIR/uroce/uroced.sock_
	The socket of a user's daemon. If that variable is unset or another
	user's, it is in _/tmp/uroce-UID_.
	Nobody else may own or be able to write the folder.

_/usr/share/doc/uroce_
	The manual. Begin with _getting-started.md_.

# EXIT STATUS

0 for success, 1 for a failure and 2 for a wrong command line, unless the
command's page says otherwise.

# SEE ALSO

*uroced*(8), *uroced.conf*(5)
