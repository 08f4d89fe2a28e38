uroce-capture(1)

# NAME

uroce-capture - record a uroce device's frames in a pcap file

# SYNOPSIS

*uroce capture* *-w* _FILE_ [_OPTION_...] [_FILTER_]

# DESCRIPTION

Records the RoCE frames that a running daemon's device sends and receives, on
any kind of port. _FILTER_ is as in *pcap-filter*(7). It ends on SIGINT or
SIGTERM, or when the daemon or the reader of its output goes away.

The daemon never waits for a capture. Frames that do not fit in a worker's 16 MiB
ring are reported at the end as missed; *-s* helps with that, and a filter does not.

A capture shows every program's data, so only the daemon's own user or root may
take one, and only its owner may read a new file. A device has one at a time.

The frames of a burst share a timestamp. Traffic within the device appears, so a
multicast that it sends appears twice. What the port handles itself, such as ARP,
does not. Transmitted frames appear after their impairment, as do received ones.

# OPTIONS

*-w*, *--write* _FILE_
	The pcap file to write, or *-* for standard output.

*-c*, *--count* _N_
	Stop after writing _N_ frames.

*-s*, *--snap-length* _N_
	Keep only the first _N_ bytes of each frame. 128 holds all headers. By
	default frames are whole.

*--device* _NAME_
	The device. The default is the daemon's first.

*--socket* _PATH_
	The daemon's socket; *uroce*(1) gives the default.

# EXAMPLES

Explain the next 100,000 frames to and from one peer:

```
uroce capture -w - -s 128 -c 100000 host 192.0.2.2 | uroce inspect -
```

# SEE ALSO

*uroce*(1), *uroce-inspect*(1), *uroce-replay*(1), and _captures.md_ in the
manual
