uroce-inspect(1)

# NAME

uroce-inspect - show the RoCE connections in a capture, and what went wrong

# SYNOPSIS

*uroce inspect* _FILE_ [*--json*] [*--html* _OUT_]

# DESCRIPTION

Lists each RoCEv2 connection in a capture from any source, with its operations,
goodput, retransmissions and NAKs. Findings follow in plain words: losses,
timeouts, refusals, congestion, pauses and bad ICRCs. Frames are numbered as in
Wireshark. It needs no daemon.

_FILE_ is pcap or pcapng, or *-* for standard input. It may be compressed with
gzip, zstd, xz, bzip2 or lz4. It may hold Ethernet, raw IP or either form of
*tcpdump -i any*, mixed with other traffic. Reading stops with a warning where the
file is damaged or ends in mid-frame.

Packets may be cut short, seen at several points, or joined in UDP trains. They
may lie in any of these, nested, and in fragments of the outermost IP packet:

*Mirrors*
	ERSPAN I, II and III, NVIDIA Spectrum's GRE type 0x8949, TZSP and sFlow 5.

*Overlays*
	VXLAN on any port, VXLAN-GPE, Geneve, NVGRE, GRE, MPLS, NSH, 802.1ah, and IP
	or Ethernet in IP or SRv6.

*Tags*
	Any number of VLAN tags, VN-Tag, 802.1BR, Cisco metadata, Arista timestamps,
	and MACsec that does not encrypt. Padding, an FCS and trailers are ignored.

RoCEv1 and vendor opcodes are only counted and named.

# OPTIONS

*--json*
	Print one JSON object in place of the text.

*--html* _OUT_
	Also write a self-contained page, with a timeline, and a plot of PSN against
	time for up to 100 of the first 2,048 connections.

# EXIT STATUS

0 whatever was found, 1 if a file can't be read or written, and 2 for a wrong
command line.

# EXAMPLES

```
uroce inspect roce.pcap --html roce.html
mergecap -I none -w - client.pcap server.pcap | uroce inspect -
uroce inspect roce.pcap --json | jq -r '.findings[].text'
```

# SEE ALSO

*uroce*(1), *uroce-capture*(1), *uroce-replay*(1), and _captures.md_ in the
manual, which describes the JSON
