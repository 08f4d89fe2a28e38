uroce-doctor(1)

# NAME

uroce-doctor - find what keeps a uroce device from working, and print the cure

# SYNOPSIS

*uroce doctor* [_PEER_] [*--socket* _PATH_] [_UROCED OPTIONS_]

# DESCRIPTION

Checks the devices of the running daemon. With *--port*, or if no daemon runs, checks
those that *uroced*(8) would start with the same options, for the same user. It needs
no root, changes no setting, and skips what a kind of port does not need.

Each line is *ok*, *FAIL*, or a *note* about something that is worth knowing or can't
be told. The cure follows *->*.

# CHECKS

*socket*
	The daemon answers, admits this user and is of this version. To have no daemon
	is no failure.

*huge pages*, *driver*, *IOMMU*
	A *pci* or *vmbus* port has the pages that it needs, and a driver that lends
	it to DPDK.

*port*, *rights*
	The port exists, an ice NIC has its firmware, and an mlx5 NIC's own RoCE is
	off. This user, or the file of *uroced*, has the capabilities for
	it, and this user may open its VFIO group.

*link*, *address*, *MTU*
	The link is up, and the interface has an address and room for RoCE packets.

*UDP 4791*
	No Soft-RoCE device, RoCE in hardware or other uroce device is on the interface.
	No program has the port on an address that a *udp* port would bind.

*impairment*
	A note, if *uroce-impair*(1) is in force.

*firewall*, *firewall in*, *NAT*, *path MTU*, *peer*, *overflow*
	What a running device's counters say has dropped its packets. Each is a note,
	but the first four fail if their counter rises during the examination.

## With a PEER

*route*, *neighbour*
	The route leaves by a device's interface or one of its VLANs, and the next hop
	has a known MAC.

*path MTU*
	The device's largest packet arrives. This sends a few UDP packets to the peer's
	port 33434, and needs its ICMP errors to come back. The way back is not tested:
	run *uroce doctor* at the peer too.

*RoCE*
	The peer's connection manager answers a call to its port 9. If it does not, or
	no daemon runs here, a few empty packets to UDP port 4791 show whether that port
	is closed, or a firewall is in the way.

A port with no kernel interface gets only the last of these.

# EXIT STATUS

0 if no check failed, 1 if one did, and 2 for bad options.

# EXAMPLES

```
uroce doctor
uroce doctor 192.0.2.2
uroce run --port udp -- uroce doctor 192.0.2.2
uroce doctor --port udp:eth0
uroce doctor --port pci:0000:3b:00.0 --ip 192.0.2.1/24 --cores 2,3
```

# SEE ALSO

*uroce*(1), *uroce-bench*(1), *uroce-status*(1), *uroced*(8), and _troubleshooting.md_
in the manual
