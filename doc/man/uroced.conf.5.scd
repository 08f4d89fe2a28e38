uroced.conf(5)

# NAME

uroced.conf - the configuration of uroced

# DESCRIPTION

Each line is _key_ = _value_. Each key is also a flag of *uroced*(8), which
overrides it. *uroced --check* finds mistakes and names their lines.

A comment runs from a # or a ; to the end of the line. After an unquoted value, a
space must come before it. A value with spaces needs single or double quotes,
unless it is a size or a list of CPUs. A colon or a space may stand for the =.

Letter case matters only in names and paths, and in a key \_ stands for -. Tabs,
CRLF and a UTF-8 byte-order mark are accepted. A line has at most 1024 bytes, and
the file 64 KiB.

Only *port*, *ip* and *eal* may be repeated. Relative paths count from the
daemon's working directory, and ~ is the home folder of its user.

# DEVICES

Each *port* starts another device, up to 8. The other keys here belong to the
*port* above them.

*port* = _SPEC_
	What carries the packets:

	- *loop*: programs on this daemon only. This is the default.
	- *udp:*_IFACE_: other hosts, through ordinary sockets on UDP port 4791. It needs
	  no privileges. Plain *udp* takes the interface of the default route.
	  *udp:*_IFACE_*,checksum=0* sends no UDP checksums, and is much slower.
	- *af_packet:*_IFACE_: whole Ethernet frames, on an interface shared with the host.
	- *pci:*_ADDRESS_: a NIC that DPDK drives.
	- *vmbus:*_UUID_: the same on Hyper-V and Azure.
	- *memif:*_PATH_: another uroced on this machine.
	- *vdev:*_DEVARGS_: another of DPDK's virtual devices.

*ip* = _ADDRESS_/_LENGTH_
	An IPv4 or IPv6 address of the device, up to 16. On udp and af_packet it
	picks among the interface's addresses, which are all used by default.

*mtu* = _BYTES_
	The Ethernet MTU. 4180 or more gives the RoCE MTU of 4096. The default
	is the port's own, which on udp and af_packet can only be lowered.

*host-if* = _NAME_
	A TAP interface that holds the addresses and gets all traffic but RoCE.
	A pci or vmbus port always has one, except on mlx5; loop, udp and af_packet
	take none.

*pfc* = _PRIORITY_|off
	Turns on a pci port's priority flow control for this VLAN priority, from 0
	to 7. The daemon does not start if the driver has none. The default is off.

*device* = _NAME_
	The name that verbs programs see. The defaults are uroce0, uroce1 and so
	on.

*impair* = _SPEC_
	Faults to inject, as for *uroce-impair*(1). The default is off.

# THE ENGINE

*cores* = _LIST_
	A worker pinned to each of these CPUs, up to 16, as in 2,4-6. The default
	is one worker that is not pinned.

*busy-poll* = yes|no
	With yes, workers never sleep. The default is no. On, true and 1 also
	mean yes; off, false and 0 mean no.

*congestion* = dcqcn|none
	Whether to slow down on congestion notifications. The default is dcqcn.
	With none they are still sent, and the congestion window stays.

*cnp-interval* = _MICROSECONDS_
	The least time between the notifications that one QP sends. The default
	is 50.

*eal* = _WORD_
	One argument for DPDK, up to 128.

# PROGRAMS

*socket* = _PATH_
	Where programs connect. See *uroced*(8) for the default.

*socket-mode* = _OCTAL_
	Whoever can write to the socket can use the devices. The default is 660.

*socket-group* = _GROUP_
	The socket's group, by name or number. The default is the daemon's.
	Unless the daemon is root, it must be a member.

*client-qps* = _N_
	The most QPs that one process holds of one device. The default is 65536,
	a quarter of what the device has.

*client-regions* = _N_
	Likewise for memory regions. The default is 131072, also a quarter.

*client-registered* = _SIZE_
	Likewise for the bytes in those regions. A size is 4M or more, as in 64M,
	64MB or 1.5GiB, and its unit a power of 1024. There is no limit by default.

*client-memory* = _SIZE_
	Likewise for the memory shared with the daemon. The default is half of the
	machine's memory, up to 256G.

# MONITORING

*log-level* = error|warning|info|debug
	The least severe lines that are logged. The default is info, and warn means
	warning.

*metrics* = _ADDRESS_:_PORT_|off
	Serve OpenMetrics at /metrics there, to anyone who can reach it. Write
	127.0.0.1:9479, [::1]:9479 or localhost:9479. The default is off.

*telemetry* = yes|no
	With yes, the main counters are on DPDK's telemetry socket. The default
	is no.

# EXAMPLE

```
port = udp:eth0

port = pci:0000:3b:00.0
  ip = 192.0.2.1/24
  mtu = 4200

cores = 2,3       # a worker on each
busy-poll = yes
```

# SEE ALSO

*uroced*(8), *uroce*(1)
