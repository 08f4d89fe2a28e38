uroce-run(1)

# NAME

uroce-run - run a verbs program on a uroce device

# SYNOPSIS

*uroce run* [_OPTION_...] *--* _PROGRAM_ [_ARGUMENT_...]

# DESCRIPTION

Starts _PROGRAM_ with uroce's libibverbs and librdmacm in place of rdma-core's.
It needs no rebuilding, and sees uroce's devices and no others, as do its
children. Signals and standard streams are the program's.

With no options it uses the daemon that is running, or a private one on the
*loop* port if there is none. Two programs that are to meet therefore need a
running daemon, or a port each.

# OPTIONS

*--socket* _PATH_
	The daemon's socket; *uroce*(1) gives the default. It is an error if no
	daemon listens there. A private daemon listens there itself.

*--in-process*
	Run the engine inside the program instead of in a private daemon. This is
	the fastest way. The program must deregister memory before it unmaps it,
	and fork before it first uses the device.

*--port* _SPEC_, and any other option of *uroced*(8)
	Give the program a private daemon with these options, which ends with it.

# ENVIRONMENT

The program gets *LD_PRELOAD*, *LD_LIBRARY_PATH* and *UROCE_SOCKET*. Static and
setuid programs ignore them, and can't use uroce. *sudo*(8) removes them, so put
it before *uroce run*.

# EXIT STATUS

The program's: 127 if it is not found, and 126 if it can't be executed. Before
it starts, 1 if there is no daemon to be had and 2 for a wrong command line.

# EXAMPLES

List the devices:

```
uroce run -- ibv_devinfo
```

Serve one test on an Ethernet interface. GID 1 is its IPv4 address:

```
sudo uroce run --port af_packet:eth0 -- ib_write_bw -x 1
```

# SEE ALSO

*uroce*(1), *uroced*(8), and _verbs.md_ and _embedding.md_ in the manual
