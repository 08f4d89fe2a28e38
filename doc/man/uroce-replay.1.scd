uroce-replay(1)

# NAME

uroce-replay - let uroce play the hosts of a capture, and compare what it sends

# SYNOPSIS

*uroce replay* _FILE_ [*--as* _ADDRESS_] [*-w* _OUT_]

# DESCRIPTION

Lets uroce's transport and connection manager take the place of a host in a
capture, on a virtual clock, and compares what they do with what that host did.
It shows each host's first difference: *expected* is the capture and *got* is
uroce. It needs no daemon, network or privileges.

_FILE_ is as for *uroce-inspect*(1): it may be wrapped, and a packet that is seen
twice counts once. It must hold all frames of both directions, whole and
with valid ICRCs: up to 1 GiB of them, 16,384 connections (8,192 without their CM
exchanges) and 1,024 hosts. A packet that is missing from the capture, or a wrong
ICRC among good ones, is a difference. Each host is played against the recorded
peer, so it may repeat a packet that the other answered at once.

# OPTIONS

*--as* _ADDRESS_
	Play only the host with this IP address. By default each is played in turn.

*-w*, *--write* _OUT_
	Write what uroce sent as a pcap file; with *--as*, also what it was given.

# EXIT STATUS

0 if something was compared and all of it agrees, 1 if something differs, and 2
if the file can't be replayed or the command line is wrong.

# EXAMPLES

```
uroce replay roce.pcap
uroce replay roce.pcap --as 192.0.2.2 -w replayed.pcap
```

# SEE ALSO

*uroce*(1), *uroce-capture*(1), *uroce-inspect*(1), and _captures.md_ in the manual,
which says what may differ
