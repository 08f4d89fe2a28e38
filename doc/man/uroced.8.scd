uroced(8)

# NAME

uroced - an RDMA NIC in software

# SYNOPSIS

*uroced* [*--config* _FILE_] [*--check*] [*--*_KEY_ _VALUE_]... [*--* _EAL ARGUMENTS_]

# DESCRIPTION

uroced serves RoCEv2 devices to the programs that *uroce-run*(1) starts. It
stays in the foreground and logs to standard error. Where that is the journal,
each line's level becomes its priority. The socket appears once the daemon is
ready, and it then notifies *systemd*(1).

# OPTIONS

Each key of *uroced.conf*(5) is a flag, as in *--mtu 4200* or *--mtu=4200*. A
key that takes yes or no is *--busy-poll* or *--busy-poll=no*. Each word after
*--* is an *--eal*.

A flag replaces all of the file's lines for its key. *--port* replaces all of
the file's ports, with their keys. Without it, a device's flags apply to the
file's one port, and are refused if it has several.

These are flags only:

*--config* _FILE_
	Read _FILE_ instead of the default. _/dev/null_ stands for none.

*--check*
	Check the file and the flags, print the settings in force, and exit.
	This needs no privileges and changes nothing. An interface or a device
	that is missing just now gets a warning. It does not start DPDK, so *eal*
	words, a vdev's arguments, rights and CPUs go unchecked.

*--help*
	List the options and name the default file.

*--version*
	Print the version.

# SIGNALS

On SIGTERM, SIGINT or SIGHUP, the daemon disconnects its rdma_cm peers, leaves
its multicast groups, removes its host interfaces and its socket, and exits.
Its programs get IBV_EVENT_DEVICE_FATAL. A new configuration needs a restart.

# ENVIRONMENT

*UROCE_SOCKET*
	The socket, unless the file or a flag names one.

*UROCE_TRUSTED_UID*
	The number of a user who may be the other end of a memif link. The daemon's
	own user, root and the service always may.

*XDG_RUNTIME_DIR*
	Holds the default socket of users other than root.

# FILES

_/etc/uroce/uroced.conf_
	The default configuration, which need not exist. With a prefix other
	than _/usr_, it is under the prefix.

_/run/uroce/uroced.sock_
	The socket of the service, or of root's daemon. Another user's is
	_$XDG_RUNTIME_DIR/uroce/uroced.sock_, or _/tmp/uroce-UID/uroced.sock_.
	One that a dead daemon left is replaced. Anything else there is an error.

# EXIT STATUS

0 after a signal or a good check, 1 if the daemon could not start, and 2 for a
mistake in the flags or the file.

# EXAMPLES

Serve an interface that the host goes on using:

```
uroced --port udp:eth0
```

Join two daemons on one machine, without root:

```
uroced --port memif:/tmp/link --ip 192.0.2.1/24 --socket /tmp/a &
uroced --port memif:/tmp/link --ip 192.0.2.2/24 --socket /tmp/b &
```

# SEE ALSO

*uroced.conf*(5), *uroce*(1), *uroce-run*(1), and _configuration.md_ in the manual,
which describes the systemd service
