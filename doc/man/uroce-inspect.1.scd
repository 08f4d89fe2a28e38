uroce-inspect(1)

# NAME

uroce-inspect - show the RoCE connections in a capture, and what went wrong

# SYNOPSIS

*uroce inspect* _FILE_ [*--json*] [*--html* _OUT_]

# DESCRIPTION

Lists each RoCEv2 connection in a capture from any source, with its operations,
goodput, retransmissions and NAKs. Findings follow in plain words: losses,
timeouts, refusals, congestion and bad ICRCs. Frames are numbered as in
Wireshark. It needs no daemon.

_FILE_ is pcap or pcapng, gzipped or not, or *-* for standard input. It may hold
Ethernet (with VLAN or QinQ tags, padding or an FCS), raw IP or either form of
*tcpdump -i any*, mixed with other traffic. With a snap length of 128, only ICRCs
and the connection manager's messages go unread. RoCEv1 and vendor opcodes
are only counted and named.

Reading stops with a warning where the file ends in mid-frame, or at a pcapng
interface whose link type or snap length differs from the first one's.

# OPTIONS

*--json*
	Print one JSON object in place of the text.

*--html* _OUT_
	Also write a self-contained page, with a plot of PSN against time for up to
	100 connections.

# EXIT STATUS

0 whatever was found, 1 if a file can't be read or written, and 2 for a wrong
command line.

# EXAMPLES

```
uroce inspect roce.pcap --html roce.html
uroce inspect roce.pcap --json | jq -r '.findings[].text'
```

# SEE ALSO

*uroce*(1), *uroce-capture*(1), *uroce-replay*(1), and _captures.md_ in the
manual, which describes the JSON
